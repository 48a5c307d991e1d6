"""The corpus's slices are found, and the documents and tokens of each are counted."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallyvec.config.keys import SlicesConfig
from tallyvec.corpus.fields.date_survey import DateSurvey
from tallyvec.corpus.slicing.rule import SliceRule, examples
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Node, Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError
from tallyvec.schema.facts import SliceFacts
from tallyvec.schema.parts import Part, TokenizeFacts
from tallyvec.sizes import MB
from tallyvec.stages.slices.membership import Membership, slicing_values
from tallyvec.stages.tokenize.origins import read_origins
from tallyvec.stages.tokenize.parts import read_part
from tallyvec.stages.tokenize.source import TokenSource
from tallyvec.store.folder import Store

_TASK_MEMORY = 130 * MB  # for a part's ids and origins, in the worst case that each document is one token
_PARTS_PER_TASK = 8
_EXAMPLES_KEPT = 3
_LIKELY_SLICES = 10  # for a forecast, where no edges say how many there are
_UNSLICED = ""  # no slice has this name


@dataclass(frozen=True)
class SliceSizes:
    """These are the numbers of documents and tokens, by the slice's name."""

    documents: dict[str, int]
    tokens: dict[str, int]
    strays: list[str]  # examples of values that are in no slice


class Slices(Node[Plan, SliceFacts]):
    stage = "slices"
    version = 2

    def __init__(self, source: TokenSource[Any, TokenizeFacts], settings: SlicesConfig) -> None:
        self.reads = f"field:{settings.field}" if settings.field else "paths"
        super().__init__(source, settings=settings.model_dump(mode="json", exclude={"unit"}))
        self.source = source
        self.rule = SliceRule(settings)

    def membership(self, work: Work) -> Membership:
        """Return what a later node's tasks need to find each token's slice."""
        facts = work.facts(self)
        return Membership(replace(self.rule, dates=facts.dates), facts.names)

    def likely_tokens(self, known: Known) -> list[int]:
        """Return each slice's number of tokens. Until the corpus is read, the slices are taken to be equally large."""
        if facts := known.facts(self):
            return list(facts.tokens)
        slices = len(self.rule.bins) or _LIKELY_SLICES
        return [math.ceil(self.source.likely_tokens(known) / slices)] * slices

    def min_task_memory(self, known: Known) -> int:
        return _TASK_MEMORY

    def forecast(self, forecaster: Forecaster) -> Forecast:
        rounds = 2 if self.rule.reads_dates else 1
        return Forecast(rounds * math.ceil(self.source.likely_parts(forecaster) / _PARTS_PER_TASK))

    def plan(self, work: Work) -> Plan:
        return Plan(_TASK_MEMORY)

    def execute(self, work: Work, plan: Plan) -> SliceFacts:
        edition = work.known.result(self.source).edition  # another edition may number its parts differently
        parts = work.facts(self.source).parts
        groups = {at: tuple(parts[at : at + _PARTS_PER_TASK]) for at in range(0, len(parts), _PARTS_PER_TASK)}
        rule = self.rule
        if rule.reads_dates:
            surveys = [SurveyDates(f"{work.scratch}/dates-{at}-{edition}", own, rule) for at, own in groups.items()]
            rule = rule.settled(DateSurvey.merged(work.run(surveys)))
        tasks = [
            MeasureSlices(f"{work.scratch}/parts-{at}-{edition}", own, at > 0 and parts[at - 1].ends_open, rule)
            for at, own in groups.items()
        ]
        sizes = _summed(work.run(tasks), rule)
        spellings = rule.commonest_spellings(sizes.documents)
        documents: Counter[str] = Counter()
        tokens: Counter[str] = Counter()
        for spelling, name in spellings.items():
            documents[name] += sizes.documents[spelling]
            tokens[name] += sizes.tokens[spelling]
        names = tuple(self.rule.in_order(documents.keys() - {_UNSLICED}))
        facts = SliceFacts(
            names,
            documents=tuple(documents[name] for name in names),
            tokens=tuple(tokens[name] for name in names),
            unsliced_documents=documents[_UNSLICED],
            unsliced_tokens=tokens[_UNSLICED],
            dates=rule.dates,
        )
        work.warnings.extend(self._warnings(facts, sizes.strays))
        if joined := sorted(spelling for spelling, name in spellings.items() if spelling != name):
            work.warnings.append(
                f"{len(joined):,} value(s) of {rule.settings.by} differ from another only in case or spacing, and "
                f"share its slice: {joined[0]!r} counts as {spellings[joined[0]]!r}."
            )
        return facts

    def _warnings(self, facts: SliceFacts, strays: list[str]) -> list[str]:
        by = self.rule.settings.by
        cause = f"{by} is missing or empty"
        if strays:
            cause = f"{by} is empty, or has a value that the settings of slices leave out, such as {examples(strays)}"
        if not any(facts.documents):
            raise ConfigError(f"No document is in a slice: {cause}. Check slices with `tallyvec preview`.")
        warnings = []
        if facts.unsliced_documents:
            size = f"{facts.unsliced_documents:,} document(s) with {facts.unsliced_tokens:,} tokens"
            warnings.append(f"{size} are in no slice, and count only in the whole: {cause}.")
        if empty := [name for name, size in zip(facts.names, facts.documents, strict=True) if not size]:
            warnings.append(f"{len(empty):,} bin(s) of slices.edges hold no document: {examples(empty)}.")
        return warnings


@dataclass(frozen=True)
class SurveyDates:
    path: str
    parts: tuple[Part, ...]
    rule: SliceRule

    def run(self, context: Context) -> DateSurvey:
        origins = (read_origins(context.store, part) for part in self.parts)
        return self.rule.survey(value for each in origins for value in slicing_values(self.rule, each)[0])


@dataclass(frozen=True)
class MeasureSlices:
    path: str
    parts: tuple[Part, ...]
    continues: bool  # a document runs on from the part before
    rule: SliceRule

    def run(self, context: Context) -> SliceSizes:
        continuing = [self.continues, *(part.ends_open for part in self.parts)]
        found = [self._of_part(context.store, *each) for each in zip(self.parts, continuing, strict=False)]
        return _summed(found, self.rule)

    def _of_part(self, store: Store, part: Part, continues: bool) -> SliceSizes:
        is_token = read_part(store, part)[1] != 0
        is_first = is_token > np.insert(is_token, 0, continues)[:-1]
        origins = read_origins(store, part)
        values, places = slicing_values(self.rule, origins)
        place_of_id = np.repeat(places.astype(np.int32), np.diff(origins.stops, prepend=0))
        firsts, tokens = (np.bincount(place_of_id[each], minlength=len(values)) for each in (is_first, is_token))

        sizes = SliceSizes(Counter(), Counter(), [])
        for place in np.flatnonzero(tokens).tolist():
            name = self.rule.checked_name_of(values[place]) or _UNSLICED
            sizes.documents[name] += int(firsts[place])
            sizes.tokens[name] += int(tokens[place])
            if name == _UNSLICED and values[place].strip():
                sizes.strays.append(values[place])
        return _summed([sizes], self.rule)


def _summed(found: Sequence[SliceSizes], rule: SliceRule) -> SliceSizes:
    documents: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for sizes in found:
        documents.update(sizes.documents)
        tokens.update(sizes.tokens)
        rule.refuse_too_many(documents.keys() - {_UNSLICED})
    strays = sorted({value for sizes in found for value in sizes.strays})
    return SliceSizes(dict(documents), dict(tokens), strays[:_EXAMPLES_KEPT])
