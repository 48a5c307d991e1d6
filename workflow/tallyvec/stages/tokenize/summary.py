"""These functions sum the tasks' outcomes into the corpus's figures and warnings."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tallyvec.config.keys import Config
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.context import EXAMPLES, Notes
from tallyvec.corpus.tokenizers.text_checks import PROBLEM_WARNINGS, find_problems
from tallyvec.errors import ConfigError, InputError
from tallyvec.schema.facts import CorpusFigures
from tallyvec.schema.parts import TokenizeFacts
from tallyvec.stages.tokenize.field_summary import field_mistakes, field_types, unmatched_values
from tallyvec.stages.tokenize.tasks import ShardOutcome
from tallyvec.store.layout import FIT_TEXTS


def summarise(
    files: Sequence[SourceFile], outcomes: Sequence[ShardOutcome], config: Config
) -> tuple[TokenizeFacts, list[str]]:
    """Return the stage's facts and warnings, given its outcomes in the order of the text."""
    notes = [outcome.notes for outcome in outcomes]
    types = field_types(config, notes)
    parts = [replace(part, field_types=types) for outcome in outcomes for part in outcome.parts]
    continued = sum(before.ends_open and after.starts_open for before, after in itertools.pairwise(parts))
    corpus = CorpusFigures(
        files=len(files),
        bytes=sum(file.size for file in files),
        documents=sum(part.documents for part in parts) - continued,
        tokens=sum(part.tokens for part in parts),
        skipped_records=sum(outcome.notes.skips.count for outcome in outcomes),
        skipped_tokens=sum(outcome.overlong for outcome in outcomes),
    )
    problems = find_problems([outcome.spacing for outcome in outcomes], corpus.tokens)
    warnings = reading_warnings(outcomes) + [PROBLEM_WARNINGS[problem] for problem in problems]
    has_records = corpus.tokens or any(each.unmatched for each in notes)
    if has_records and (mistake := next(field_mistakes(config, notes), None)):
        raise ConfigError(" ".join([mistake, *warnings]))
    warnings += unmatched_values(config, notes)
    if not corpus.tokens:
        raise InputError(" ".join([_no_token_in(files), *warnings]))
    return TokenizeFacts(corpus, parts, text_problems=tuple(problems)), warnings


def _no_token_in(files: Sequence[SourceFile]) -> str:
    if FIT_TEXTS.search(files[0].name):
        return "texts gave no token. Check that they hold words, and that the settings of tokenize keep them."
    others = f" and {len(files) - 1:,} more files" if len(files) > 1 else ""
    return f"The corpus is empty: {files[0].name}{others} gave no token. Check corpus.paths and corpus.text_field."


def reading_warnings(outcomes: Sequence[ShardOutcome]) -> list[str]:
    """Return the readers' warnings, and those about skipped records and tokens."""
    warnings = list(_merged_warnings([outcome.notes for outcome in outcomes]))
    if skipped := sum(outcome.notes.skips.count for outcome in outcomes):
        examples = [example for outcome in outcomes for example in outcome.notes.skips.examples][:EXAMPLES]
        warnings.append("\n  ".join([f"Skipped {skipped:,} bad record(s). The first:", *examples]))
    if overlong := sum(outcome.overlong for outcome in outcomes):
        warnings.append(f"Skipped {overlong:,} tokens of over {MAX_TOKEN_BYTES:,} bytes.")
    return warnings


def _merged_warnings(notes: Sequence[Notes]) -> Iterator[str]:
    """Yield each wording once, after the first file that it is about and the number of others."""
    for words in dict.fromkeys(words for each in notes for words in each.warnings):
        shards = [each.warnings[words] for each in notes if words in each.warnings]
        repeats = len(shards) - len({shard.first_file for shard in shards})  # further shards of a file
        others = sum(shard.files for shard in shards) - repeats - 1
        yield f"{shards[0].first_file} (and {others:,} more) {words}" if others else f"{shards[0].first_file} {words}"
