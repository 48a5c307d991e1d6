"""With `examples`, the page has typical lines for the words of its tables. Nothing else in it quotes the corpus."""

import collections
import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tallyvec.errors import warn
from tallyvec.model.concordance.excerpts import Excerpts
from tallyvec.model.concordance.matching import PartSearch, WordQuery
from tallyvec.model.concordance.scope import Scope
from tallyvec.model.concordance.terms import AnyToken
from tallyvec.model.progress import ShowProgress
from tallyvec.model.report.lexicon import PageWords
from tallyvec.model.saving.redaction import file_name
from tallyvec.model.stored.corpus_files import CorpusFiles, is_fitted
from tallyvec.model.stored.run import StoredRun
from tallyvec.model.stored.side import StoredSide
from tallyvec.model.stored.text import StoredText
from tallyvec.model.usages.typical import typical_occurrences
from tallyvec.store.documents import Json

LINES = 3  # for a word in a side
MOST_LISTS = 1500  # of a word's lines in a side, at about 1 kB each
WIDTH = 12  # tokens on each side of the word
_LONGEST_CONTEXT = 160  # characters on each side
_LONGEST_VALUE = 60  # characters of a field

Occurrences = Mapping[tuple[int, int], int]  # by a word's row and a document, the ordinal of the chosen occurrence


def examples_data(
    text: StoredText,
    run: StoredRun,
    sides: Mapping[int, StoredSide],
    wanted: Sequence[tuple[int, int]],
    page_words: PageWords,
    show: ShowProgress,
) -> Json:
    """Return the lines of the first `wanted` pairs of a word's row and a side's number.

    The corpus's files are read again, so `run` must not be redacted.
    """
    show("choosing examples", 0)
    occurring = ((row, number) for row, number in dict.fromkeys(wanted) if sides[number].vocabulary.counts[row])
    chosen = list(itertools.islice(occurring, MOST_LISTS))
    requests = np.array([(row, list(sides).index(number)) for row, number in chosen], np.int64).reshape(-1, 2)
    found = typical_occurrences(list(sides.values()), requests, LINES).tolist()
    occurrences = {(chosen[request][0], document): ordinal for request, document, ordinal, _ in found}
    scope = Scope(run, text, None)
    lines = dict(_lines(run, text, scope, occurrences, show))

    lists = collections.defaultdict(list)
    for request, document, *_ in found:
        row, number = chosen[request]
        lists[f"{page_words.place(row)},{number}"].append(lines[row, document])
    if not is_fitted(run) and (unwritten := sum(not line["is_written"] for line in lines.values())):
        warn(
            f"{unwritten:,} of the {len(lines):,} examples are shown as tokens. Their files are remote, gone or "
            "changed since the run, or their records are too long to read again."
        )
    return {"fields": scope.fields, "lines": lists}


def _lines(
    run: StoredRun, text: StoredText, scope: Scope, occurrences: Occurrences, show: ShowProgress
) -> Iterator[tuple[tuple[int, int], Json]]:
    has_files = not is_fitted(run)
    with contextlib.closing(Excerpts(run, text, CorpusFiles(run))) as excerpts:
        for key, part, position in _located(run, text, scope, occurrences, show):
            positions = np.array([position])
            [passage] = part.passages(positions)
            source, number = part.origins.sources[part.origins.source[passage]], part.origins.numbers[passage]
            before, own, after = part.context(position, 0)  # one token more than is shown, to tell whether it goes on
            left, right = before[-WIDTH:], after[:WIDTH]
            written = has_files and excerpts.line(source.file, part.number, position, (len(left), 1, len(right)))
            start, word, end = written or (" ".join([*left, ""]), *own, " ".join(["", *right]))
            start = "…" * (len(before) > WIDTH or len(start) > _LONGEST_CONTEXT) + start[-_LONGEST_CONTEXT:]
            end = end[:_LONGEST_CONTEXT] + "…" * (len(after) > WIDTH or len(end) > _LONGEST_CONTEXT)
            [values] = scope.values(positions, part.number, part.segments)
            line = {
                "text": [start, word, end],
                "is_written": bool(written),
                "fields": list(map(_shown, values)),
                "place": f"{file_name(source.name)}, {source.unit} {number:,}" if has_files else None,
            }
            yield key, line


def _located(
    run: StoredRun, text: StoredText, scope: Scope, occurrences: Occurrences, show: ShowProgress
) -> Iterator[tuple[tuple[int, int], PartSearch, int]]:
    """Yield each occurrence's key, part and position there, from one pass over the tokens."""
    rows = {run.vocabulary[row]: row for row, _ in occurrences}
    wanted = np.array([document for _, document in occurrences])
    query = WordQuery([AnyToken(rows)], None, run.window, run.vocabulary, WIDTH + 1)
    passed: collections.Counter[tuple[int, int]] = collections.Counter()  # a document may span several parts
    for number in range(len(text.parts)):
        show("reading examples", number / len(text.parts))
        if not np.isin(scope.documents_of(number), wanted).any():
            continue
        word_list = text.word_list(number)
        part = PartSearch(text, number, word_list, query)
        documents = scope.documents_of(number)[part.segments(part.positions)]
        is_wanted = np.isin(documents, wanted)
        positions, words = part.positions[is_wanted], word_list.words()
        ids = text.ids(number)[positions]
        for position, word, document in zip(positions.tolist(), ids, documents[is_wanted].tolist(), strict=True):
            if (key := (rows[words[word]], document)) in occurrences:
                if passed[key] == occurrences[key]:
                    yield key, part, position
                passed[key] += 1


def _shown(value: Any) -> str | None:
    if value is None:
        return None
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return text[:_LONGEST_VALUE] + "…" * (len(text) > _LONGEST_VALUE)
