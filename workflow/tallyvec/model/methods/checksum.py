"""The SHA-256 of a run's tokens identifies its corpus, whatever the files' format and however they were read.

It is the hash of a UTF-8 text with one document a line, in the corpus's order, and a space between tokens. That takes
one sequential pass, which no cluster can share, so a run leaves it to `methods`, `save` and `clean`.
"""

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tallyvec.errors import TallyvecError
from tallyvec.kernels.arrays import Array
from tallyvec.kernels.words import Words
from tallyvec.model.stored.reading import reading_of
from tallyvec.model.stored.run import StoredRun, once_per_run
from tallyvec.model.stored.text import BOUNDARY, StoredText
from tallyvec.store.documents import seal, to_json
from tallyvec.store.folder import FileSizes

MOST_TOKENS_UNASKED = 2 * 10**9  # a longer pass would hold up `save` and `clean` for minutes
_IDS_AT_ONCE = 1 << 16
_SPACE, _LINE_FEED = b" \n"


class _Span(NamedTuple):
    """A span is the ids that one part has of one file. Spans sort into the corpus's order."""

    file: str
    part: int
    start: int
    stop: int


@once_per_run
def tokens_sha256(run: StoredRun) -> str:
    """Return the recorded hash, or else compute it. That raises `InputError` if the tokens are not stored."""
    if "vocab" in run.stages and (recorded := _recorded(run)):
        return recorded
    blocks = _spelled(StoredText(run))
    sha256 = hashlib.sha256(next(blocks)[1:].data)  # nothing stands before the first token
    for block in blocks:
        sha256.update(block.data)
    sha256.update(b"\n")
    return sha256.hexdigest()


def sha256_to_keep(run: StoredRun) -> str | None:
    """Return the hash for a folder that will lack the tokens, or None if they are gone, damaged or too many."""
    with contextlib.suppress(TallyvecError):
        facts = run.vocab_files.facts
        return tokens_sha256(run) if facts.corpus.tokens <= MOST_TOKENS_UNASKED else _recorded(run)
    return None


def record_sha256(run: StoredRun) -> FileSizes:
    """Add the hash to the vocabulary's result, and return the file if it changed. The caller must hold the lock."""
    if (sha256 := sha256_to_keep(run)) and not _recorded(run):
        result, key = run.result("vocab"), run.record.folder("vocab").result
        content = seal(key, to_json(replace(result, facts=result.facts | {_fact_name(run): sha256})))
        with contextlib.suppress(TallyvecError):  # `clean` must be able to free a full disk
            run.store.write_durably(key, content)
            return {key: len(content)}
    return {}


def _fact_name(run: StoredRun) -> str:
    """Return the hash's name among the vocabulary's facts, which runs with the files in another order share."""
    reading = reading_of(run)
    return f"tokens_sha256_{reading.content['order']}" if reading else "tokens_sha256"


def _recorded(run: StoredRun) -> str | None:
    recorded = run.result("vocab").facts.get(_fact_name(run))
    return recorded if isinstance(recorded, str) else None


def _spelled(text: StoredText) -> Iterator[Array]:
    """Yield the tokens as bytes. Before each is a line feed if it starts a document, and otherwise a space."""

    @functools.lru_cache(1)
    def read(number: int) -> tuple[Words, Array, Array]:
        words = Words.parse(np.frombuffer(bytearray(text.word_list(number).text[1:]), np.uint8))
        ids = text.ids(number)
        starts_anew = not (number and text.parts[number - 1].ends_open)
        return words, ids, np.append(starts_anew, ids[:-1] == BOUNDARY)

    for span in sorted(_spans(text)):
        words, ids, is_first = read(span.part)
        for start in range(span.start, span.stop, _IDS_AT_ONCE):
            positions = start + np.flatnonzero(ids[start : min(start + _IDS_AT_ONCE, span.stop)] != BOUNDARY)
            if len(positions):
                tokens = words.take(ids[positions].astype(np.int64))
                spelled = np.roll(tokens.text, 1)  # each token's line feed moves in front of it
                spelled[tokens.starts[:-1]] = np.where(is_first[positions], _LINE_FEED, _SPACE)
                yield spelled


def _spans(text: StoredText) -> Iterator[_Span]:
    for number, part in enumerate(text.parts):
        if text.corpus.files == 1:
            yield _Span("", number, 0, part.length)
        elif part.tokens:
            origins = text.origins(number)
            lasts = np.flatnonzero(np.diff(origins.source, append=-1))  # each source's last passage
            edges = itertools.pairwise([0, *origins.stops[lasts].tolist()])
            for source, (start, stop) in zip(origins.source[lasts].tolist(), edges, strict=True):
                yield _Span(origins.sources[source].file, number, start, stop)
