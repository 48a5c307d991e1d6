"""The paragraph has a few sentences for each stage that a run has, and then for the tests. It names no path."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tallyvec.corpus.tokenizers.normalize import case_of
from tallyvec.errors import InputError, warn
from tallyvec.model.arguments import choose, listed
from tallyvec.model.change.units import MOST_UNITS, UNITS, unit_field
from tallyvec.model.methods.checksum import tokens_sha256
from tallyvec.model.methods.works import WORKS
from tallyvec.model.stored.run import StoredRun

_SOFTWARE = ("tallyvec", "python", "numpy", "scipy", "numba", "dask", "numcodecs")  # other versions are the tokenizer's
_BUILT_IN_TOKENIZERS = ("words", "whitespace")
_LANGUAGE_RULES = {
    "fr": "French elided words, such as l' and qu', were split off as tokens.",
    "it": "Italian elided words, such as l' and dell', were split off as tokens.",
    "ca": "Catalan elided articles and pronouns, such as l' and 'ls, were split off as tokens.",
    "fa": "The Arabic letters kaf, yeh and alef maksura were replaced by the Persian kaf and yeh.",
}
_WEIGHTINGS = {
    "flat": "all with the same weight",
    "harmonic": "weighted by 1/distance",
    "linear": "with weights that fall linearly with distance",
}
_KEYWORD_RANKING = "Keywords were ranked by log-likelihood (Rayson and Garside 2000)"
_TESTS = {
    "keywords": f"{_KEYWORD_RANKING}, with two-sided p-values from permuting the units.",
    "changes": (
        "A change in a word's use was measured by the cosine distance between its two mean context vectors, corrected "
        "for sampling noise, with p-values from permuting the units and q-values for the false discovery rate "
        "(Benjamini and Hochberg 1995)."
    ),
    "trend": (
        "In trends, 95% intervals are a bootstrap-t over the units for rates, and a jackknife on Fisher's z "
        "for cosines."
    ),
    "regress": (
        "A word's context vectors in the documents were regressed on their fields, after Rodriguez, Spirling and "
        "Stewart (2023). A term's size is its coefficient's squared length less its variance clustered by unit, with "
        "a p-value from flipping the units' signs."
    ),
    "axis": (
        "A word's score on an axis is its cosine with the difference between two word sets' mean unit vectors "
        "(compare Kozlowski, Taddy and Evans 2019), with a 95% jackknife interval over the units, which for the "
        "whole corpus also allows for the SVD's truncation."
    ),
    "weat": (
        "Associations were tested by WEAT (Caliskan, Bryson and Narayanan 2017), with a one-sided p-value from "
        "permuting the target words."
    ),
}


def methods(run: StoredRun, tests: str | Sequence[str] | None, unit: str | None, *, is_for_report: bool = False) -> str:
    """Return the paragraph, and below it the works that it cites.

    A report's lacks the values in `corpus.where`, and the hash, which would take a pass over the tokens.
    Its keywords have no p-values.
    """
    if tests is None:
        tests = list(_TESTS) if run.is_sliced or run.settings("corpus").get("fields") else []
    chosen = {choose("tests", test, _TESTS) for test in listed(tests)}
    field = unit_field(run, unit) if unit is not None and run.has_documents else unit
    field = field or (run.config()["slices"] or {}).get("unit")
    source = _imported(run) if run.is_imported else _corpus(run, is_for_report)
    untested = {"keywords"} & chosen if is_for_report else set()
    ranking = [f"{_KEYWORD_RANKING}."] if untested else []
    parts = source, _vectors(run), _slices(run), ranking, _tests(chosen - untested, field)
    version = run.record.versions["tallyvec"]
    paragraph = " ".join([f"The analysis used tallyvec {version}.", *(s for part in parts for s in part)])
    plain = paragraph.replace("(", "")
    works = [work for citation, work in WORKS.items() if citation in plain]
    works.append(f"The tallyvec authors. tallyvec (version {version}) [Computer software].")
    return "\n".join([paragraph, "", "References", *works])


def _imported(run: StoredRun) -> Iterator[str]:
    yield f"The input was a matrix of co-occurrence counts, of which {_count(run.vocabulary_size, 'word')} were kept."


def _corpus(run: StoredRun, is_for_report: bool) -> Iterator[str]:
    summary, corpus = run.summary(), run.settings("corpus")
    yield f"The corpus has {_count(summary['tokens'], 'token')} in {_count(summary['documents'], 'document')}."
    where = corpus.get("where", {})
    if where and (is_for_report or "…" in where.values()):  # as `save` leaves them
        if not is_for_report:
            warn("The paragraph lacks the values in corpus.where, which this copy leaves out. Ask the original run.")
        yield f"The records were chosen by their {_all(where)}."
    elif where:
        yield f"Only the records with {_all(f'{field} {_condition(each)}' for field, each in where.items())} were read."
    if skipped := summary["skipped_records"]:
        yield f"Unreadable records were skipped, {skipped:,} in all."
    if corpus.get("strip"):
        yield f"{_all({'html': 'HTML tags', 'urls': 'URLs'}[each] for each in corpus['strip'])} were removed."
    yield from _tokenizing(run)
    if not is_for_report:
        yield from _hash(run)
    if "vocab" in run.stages:
        yield _vocabulary(run)
    if "reduce" in run.stages:
        left, right, weighting, deletes = run.window
        sides = f"{_count(left, 'token')} " + ("on each side" if left == right else f"before and {right:,} after")
        others = "were deleted first" if deletes else "kept their places"
        yield (
            f"Co-occurrences were counted within documents, in a window of {sides}, {_WEIGHTINGS[weighting]}; words "
            f"outside the vocabulary {others}."
        )


def _hash(run: StoredRun) -> Iterator[str]:
    try:
        yield f"The SHA-256 of the tokens (one document a line, with a space between tokens) is {tokens_sha256(run)}."
    except InputError as error:
        warn(f"The paragraph lacks the SHA-256 of the tokens. {error}")


def _condition(condition: Any) -> str:
    if isinstance(condition, dict):
        edges = (("at least", condition.get("from")), ("below", condition.get("to")))
        return " and ".join(f"{words} {edge}" for words, edge in edges if edge is not None)
    values = condition if isinstance(condition, list) else [condition]
    return "equal to " + " or ".join(json.dumps(value, ensure_ascii=False) for value in values)


def _tokenizing(run: StoredRun) -> Iterator[str]:
    settings, versions = run.settings("tokenize"), run.record.versions
    name = settings["tokenizer"]
    own = {package: version for package, version in versions.items() if package not in _SOFTWARE}
    if name in _BUILT_IN_TOKENIZERS:
        version = f"of tallyvec {versions['tallyvec']}, on Python {versions['python']}"
    elif name in own:
        version = f"a custom function whose code has the hash {own[name]}"
    else:
        version = _all(map(" ".join, own.items())) if own else "its version was not recorded"
    steps = [f"normalized to {settings['normalize'].upper()}"]
    if case := case_of(settings):
        steps.append("lower-cased by the Turkish rules" if case == "turkish" else "lower-cased")
    steps.append(f'split by the "{name}" tokenizer ({version})')
    punctuation = "" if name == "whitespace" else "with" if settings["punctuation"] == "keep" else "without"
    yield f"The text was {_all(steps)}{f', {punctuation} punctuation' if punctuation else ''}."
    if settings["language"] in _LANGUAGE_RULES:
        yield _LANGUAGE_RULES[settings["language"]]
    if settings["user_words"] is not None:  # a saved model lacks the rare ones, so their number is not given
        yield "The words of a fixed list were added to the tokenizer's dictionary."
    if name == "korean":
        kept = f"the parts of speech {_all(settings['pos'])}" if settings["pos"] else "content words and negations"
        yield f"Only {kept} were kept."
    if settings["line_end_token"]:
        yield f"The token {settings['line_end_token']} was added after every line."
    if "duplicates" in run.stages:
        documents, tokens = run.corpus.duplicate_documents, run.corpus.duplicate_tokens
        yield (
            "Of documents with the same tokens, only the first was kept; the corpus's size is given without "
            f"{_count(documents, 'duplicate')} of {_count(tokens, 'token')} in all."
        )
    if "phrases" in run.stages:
        phrases = run.settings("phrases")
        if phrases.get("list") is not None or phrases.get("file"):
            yield "The phrases of a fixed list were joined into single tokens."
        else:
            passes = _count(phrases["passes"], "pass", "es")
            yield (
                f"Pairs of tokens that occur at least {_count(phrases['min_count'], 'time')} with an NPMI (Bouma 2009) "
                f"above {phrases['threshold']:g} were joined into phrases, in {passes}."
            )


def _vocabulary(run: StoredRun) -> str:
    settings, summary = run.settings("vocab"), run.summary()
    if settings.get("words") is not None:
        return (
            f"The vocabulary is a fixed list of {_count(summary['words'], 'word')}, "
            f"which covers {summary['coverage']:.1%} of the tokens."
        )
    most = " most frequent" if summary["words"] == settings["max_size"] else ""
    stopped = " and are not on a list of stop words" if settings["stopwords"] else ""
    return (
        f"The vocabulary has the {summary['words']:,}{most} words that occur at least "
        f"{_count(settings['min_count'], 'time')}{stopped}, which cover {summary['coverage']:.1%} of the tokens."
    )


def _vectors(run: StoredRun) -> Iterator[str]:
    if run.has_ppmi:
        yield _weighting(run)
    if "svd" in run.stages:
        summary = run.summary()
        yield (
            f"The matrix was reduced to {_count(summary['dims'], 'dimension')} by a truncated SVD (randomized block "
            f"Lanczos; compare Musco and Musco 2015) with the seed {run.settings('svd')['seed']}, to an accuracy that "
            f"bounds each singular value's relative error by {summary['accuracy']:.2g}."
        )
    if "vectors" in run.stages:
        settings = run.settings("vectors")
        power = f"{settings['power']:g}"
        yield f"The word vectors are the left singular vectors times the singular values to the power {power}."
        if settings["subwords"]:
            how = "fitted by ridge regression" if settings["subword_method"] == "ridge" else "averaged over their words"
            yield f"Vectors of character 4- to 6-grams, {how}, were added with the weight {settings['subwords']:g}."
        if settings["align_to"] and (shared := run.result("vectors").facts["shared_words"]):
            yield (
                "The vectors were rotated onto those of another run by orthogonal Procrustes (Schönemann 1966), over "
                f"the unit vectors of the {shared:,} most frequent words that both have."
            )


def _weighting(run: StoredRun) -> str:
    settings = run.settings("ppmi")
    measure = "positive pointwise mutual information (Church and Hanks 1990; Levy, Goldberg and Dagan 2015)"
    threshold = settings["downsample"]
    details = [
        f"marginals from the {'matrix' if settings['marginals'] == 'matrix' else 'counts of tokens'}",
        f"context smoothing of {settings['smoothing']:g}" if settings["smoothing"] != 1 else "no context smoothing",
        f"words above a share of {threshold:g} weighted down" if threshold else "no downsampling",
    ]
    if run.transform == "root":
        measure = "the square-root transform (Stratos, Collins and Hsu 2015)"
    else:
        details.append(f"a shift of log2({settings['shift']:g})" if settings["shift"] != 1 else "no shift")
    return f"The counts were weighted by {measure}, with {_all(details)}."


def _slices(run: StoredRun) -> Iterator[str]:
    if not run.has_slices:
        return
    settings, facts = run.settings("slices"), run.slices
    rule = "their files' names" if settings["by"] == "path" else f'the field "{settings["by"]}"'
    if settings["pattern"]:
        rule = f"a pattern in {rule}"
    if settings["edges"]:
        rule += f", with the edges {_all(map(str, settings['edges']))}"
    elif settings["every"]:
        rule += f", one for each {settings['every']}"
    left = f"; {_count(facts.unsliced_documents, 'document')} fell in none" if facts.unsliced_documents else ""
    yield f"The documents were divided into {_count(len(facts.names), 'slice')} by {rule}{left}."


def _tests(chosen: set[str], field: str | None) -> Iterator[str]:
    if chosen - {"keywords"}:
        yield (
            "A word's vector in a subset of the documents is the mean, over those documents, of its contexts' vectors "
            "from the whole corpus, less the subset's mean over all words."
        )
    if chosen - {"weat"}:
        yield "Tests and intervals resampled whole units of documents."
        if field:
            yield (
                f'The documents with one value of "{field}" form a unit; any beyond {MOST_UNITS} units in a set of '
                "documents (10,000 in a regression) were merged with others."
            )
        else:
            yield f"Each set of documents was cut, in the corpus's order, into up to {UNITS} units of similar size."
    yield from (sentence for test, sentence in _TESTS.items() if test in chosen)


def _count(number: int, noun: str, ending: str = "s") -> str:
    return f"{number:,} {noun}{'' if number == 1 else ending}"


def _all(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
