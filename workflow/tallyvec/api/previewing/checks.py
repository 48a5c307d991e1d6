"""These functions give the warnings and errors that a run would give for a sample."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tallyvec.api.planning import plan
from tallyvec.api.previewing.findings import Preview
from tallyvec.api.previewing.sample import Sample
from tallyvec.api.previewing.tokens import SHOWN_CHARACTERS
from tallyvec.config.keys import Config
from tallyvec.corpus.fields.date_survey import AmbiguousDatesError
from tallyvec.corpus.files.list_corpus import Corpus
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.phrase_list import read_phrases, split_phrases
from tallyvec.corpus.slicing.rule import SliceRule, examples
from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.corpus.tokenizers.stopwords import read_stopwords, split_differently, unmatched_warnings
from tallyvec.corpus.tokenizers.text_checks import PROBLEM_WARNINGS, check_problems, find_problems
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.errors import TallyvecWarning
from tallyvec.stages.tokenize.field_summary import field_mistakes, field_types, unmatched_values
from tallyvec.stages.tokenize.sampling import check_fields_possible
from tallyvec.stages.tokenize.summary import reading_warnings
from tallyvec.stages.tokenize.tasks import ShardOutcome


def check_text(config: Config, corpus: Corpus, sample: Sample, outcomes: list[ShardOutcome], found: Preview) -> None:
    found.warnings += reading_warnings(outcomes)
    for problem in find_problems([outcome.spacing for outcome in outcomes], found.sampled_tokens):
        with found.noting_errors():
            check_problems([problem], config)
            found.warnings.append(PROBLEM_WARNINGS[problem])
    if sample.is_whole:  # else a pattern may match further into an archive
        matched = (pattern for outcome in outcomes for pattern in outcome.notes.excluding)
        found.warnings += corpus.warnings_once_read(matched)
    if outcomes and not found.sampled_tokens and not config.corpus.where:
        found.warnings.append("The sample has no token. Check corpus.paths and corpus.text_field.")


def check_word_lists(config: Config, tokenizer: Tokenizer, words: Counter[str], found: Preview) -> None:
    entries = read_stopwords(config)
    splits = split_differently(entries, tokenizer)
    has_phrases = config.phrases is not None
    found.warnings += unmatched_warnings(entries, splits, words.keys(), tokenizer, has_phrases)
    if listed := read_phrases(config):
        phrases, unusable = split_phrases(listed, tokenizer)
        found.warnings += unusable
        found.phrases = f"A run joins the listed phrases ({len(listed):,}), such as {JOINER.join(phrases[0])}."
    elif config.phrases:
        found.phrases = "A run finds them from the counts of the whole corpus."


def check_fields(config: Config, files: Sequence[SourceFile], sample: Sample, found: Preview) -> None:
    check_fields_possible(config, files, sample.reader)
    notes = [start.notes for start in sample.starts]
    if not notes:
        return
    found.fields = {name: str(kind) for name, kind in field_types(config, notes).items()}
    found.matching_records = sum(each.matching for each in notes)
    found.unmatched_records = sum(each.unmatched for each in notes)
    mistakes = list(field_mistakes(config, notes))
    if sample.is_whole and not found.errors:
        found.errors += mistakes[:1]
        found.warnings += () if mistakes else unmatched_values(config, notes)
    else:
        found.warnings += [f"Unless records outside the sample differ, a run stops: {each}" for each in mistakes]


def check_slices(rule: SliceRule, sample: Sample, found: Preview) -> None:
    counts = Counter(labels.of_slice for start in sample.starts for _, labels in start.records())
    found.slices_by = rule.settings.by
    values = [value for value in counts if value is not None]
    try:
        rule = rule.settled(rule.survey(values))
    except AmbiguousDatesError as error:
        found.warnings.append(f"Unless a date outside the sample settles it, a run stops: {error}")
        return
    names = {value: rule.checked_name_of(value) for value in values}
    shown = {value[:SHOWN_CHARACTERS]: name for value, name in names.items()}
    found.documents = [replace(each, slice=shown.get(each.value or "")) for each in found.documents]
    rule.refuse_too_many(set(filter(None, names.values())))
    outside = [value for value, name in names.items() if name is None]
    of_all = f"of the {counts.total():,} records and plain files in the sample"
    if outside:
        found.warnings.append(
            f"Values such as {examples(outside)} fall in no slice: {sum(map(counts.__getitem__, outside)):,} "
            f"{of_all}. They still count in the whole. If that is not meant, check the settings of slices."
        )
    if missing := counts[None]:
        found.warnings.append(
            f"The field {rule.settings.by} has no value in {missing:,} {of_all}. "
            "They are in no slice, and still count in the whole."
        )


def warnings_of_planning(config: Config) -> list[str]:
    """Return the plan's warnings about disk and memory. No cluster is started or contacted for them."""
    if config.compute.scheduler not in ("auto", "threads", "processes"):
        return []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TallyvecWarning)
        plan(config, None)
    return [str(each.message) for each in caught if issubclass(each.category, TallyvecWarning)]
