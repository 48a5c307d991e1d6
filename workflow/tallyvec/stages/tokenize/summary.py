"""The tasks' readings as the corpus's figures, and the warnings that they call for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.bad_records import EXAMPLES, doubt_warnings
from tallyvec.corpus.tokenizers.spacing import spacing_warnings
from tallyvec.errors import InputError
from tallyvec.stages.shared.facts import CorpusFigures
from tallyvec.stages.tokenize.parts import TokenizeFacts
from tallyvec.stages.tokenize.tasks import Reading
from tallyvec.store.layout import SPOOL


def summarise(files: Sequence[SourceFile], readings: Sequence[Reading]) -> tuple[TokenizeFacts, list[str]]:
    parts = [part for reading in readings for part in reading.parts]
    continued = sum(before.ends_open and after.starts_open for before, after in itertools.pairwise(parts))
    corpus = CorpusFigures(
        files=len(files),
        bytes=sum(file.size for file in files),
        documents=sum(part.documents for part in parts) - continued,
        tokens=sum(part.tokens for part in parts),
        skipped_records=sum(reading.notes.skips.count for reading in readings),
        skipped_tokens=sum(reading.overlong for reading in readings),
    )
    warnings = warnings_about(readings)
    if not corpus.tokens:
        raise InputError(" ".join([_no_token_in(files), *warnings]))
    return TokenizeFacts(corpus, parts), warnings


def _no_token_in(files: Sequence[SourceFile]) -> str:
    if SPOOL.search(files[0].name):
        return "texts gave no token. Check that they hold words, and that the settings of tokenize keep them."
    others = f" and {len(files) - 1:,} more files" if len(files) > 1 else ""
    return f"The corpus is empty: {files[0].name}{others} gave no token. Check corpus.paths and corpus.text_field."


def numbered_through(spans: Sequence[Reading]) -> Iterator[Reading]:
    """The readings of one file's spans, with the lines before each. After an uncounted span, no origin is known."""
    before: int | None = 0
    for reading in spans:
        if before is None:
            parts = [replace(part, passages=0) for part in reading.parts]
        else:
            parts = [replace(part, lines_before=before) for part in reading.parts]
        yield replace(reading, parts=parts)
        before = None if before is None or reading.lines is None else before + reading.lines


def warnings_about(readings: Sequence[Reading]) -> list[str]:
    warnings = doubt_warnings(reading.notes for reading in readings)
    if skipped := sum(reading.notes.skips.count for reading in readings):
        examples = [example for reading in readings for example in reading.notes.skips.examples][:EXAMPLES]
        warnings.append("\n  ".join([f"Skipped {skipped:,} bad record(s). The first:", *examples]))
    if overlong := sum(reading.overlong for reading in readings):
        warnings.append(f"Skipped {overlong:,} tokens of over {MAX_TOKEN_BYTES:,} bytes.")
    tokens = sum(reading.tokens for reading in readings)
    return warnings + spacing_warnings([reading.spacing for reading in readings], tokens)
