"""`changes`: its agreement with people, the planted changes that it finds, its false alarms, and its cost."""

import csv
import json
import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.stats import rankdata, spearmanr

import tallyvec
from corpora import wikipedia_texts
from measure import TALLYVEC, WORKERS, Bench, Measurement, measure
from tallyvec.kernels.arrays import unit_rows

MEMORY = 10**9
SIDES = ("a", "b")
_DIMS = 100
_MIN_DOCUMENTS = 10
_COMMON = 100  # occurrences on each side
_PLANTED_SHARE = 0.1  # of the common words, and of the rarer ones, take part in a pair
_TAKEN_SHARES = (0.25, 0.5, 1.0)
_LEAST_AUC = {"Wikipedia": 0.86, "State of the Union": 0.94}  # over all tested words
_LEAST_RHO = 0.53
_LEVEL = 0.05
_MOST_FALSE_ALARMS = 0.07
_COST_NOISE = 1.05  # two measurements of one program differ by this much
_PASSAGE = 100  # tokens
_SWAPPED_PAIRS = 3
_EARLY_BEFORE, _LATE_FROM = 1900, 1946
_WORD = re.compile("[a-z]+")

Documents = list[tuple[str | None, list[str]]]  # a side, and tokens


class Planting(NamedTuple):
    changed: dict[str, float]  # each with the share of its partner's uses that it got
    unchanged: set[str]


def wikipedia_articles(folder: Path) -> Documents:
    """In random halves."""
    texts = wikipedia_texts(folder)
    spellings: dict[str, str] = {}  # one string for each word
    articles = [[spellings.setdefault(word, word) for word in _WORD.findall(text.lower())] for text in texts]
    halves = np.random.default_rng(0).permutation(len(articles)) % 2
    return [(SIDES[half], article) for half, article in zip(halves, articles, strict=True)]


def addresses(path: Path) -> Documents:
    records = map(json.loads, path.read_text("utf-8").splitlines())
    return [(_period(int(record["year"])), _WORD.findall(record["text"].lower())) for record in records]


def _period(year: int) -> str | None:
    return "a" if year < _EARLY_BEFORE else "b" if year >= _LATE_FROM else None


def _testable(documents: Documents) -> dict[str, list[str]]:
    """The words that are in enough documents of each side, most frequent first, as common ones and rarer ones."""
    counts = {side: Counter() for side in SIDES}
    holders = {side: Counter() for side in SIDES}
    for side, tokens in documents:
        if side:
            counts[side].update(tokens)
            holders[side].update(set(tokens))
    least = counts["a"] & counts["b"]
    words = [word for word, count in (holders["a"] & holders["b"]).items() if count >= _MIN_DOCUMENTS]
    words.sort(key=lambda word: (-counts["b"][word], word))
    return {"common": [w for w in words if least[w] >= _COMMON], "rarer": [w for w in words if least[w] < _COMMON]}


def plant(documents: Documents, swap: bool, seed: int) -> tuple[Documents, dict[str, Planting]]:
    """On side b, a word takes over some of its partner's uses, or the two swap places.

    The words are drawn at random, and each is paired with the next in frequency among those drawn.
    """
    draw = np.random.default_rng(seed)
    becomes: dict[str, tuple[str, float]] = {}
    plantings = {}
    for band, words in _testable(documents).items():
        pairs = int(_PLANTED_SHARE * len(words) / 2)
        drawn = [words[at] for at in np.sort(draw.choice(len(words), 2 * pairs, replace=False))]
        changed = {}
        for number in range(pairs):
            taker, giver = drawn[2 * number : 2 * number + 2][:: draw.choice([1, -1])]
            changed[taker] = 1.0 if swap else _TAKEN_SHARES[number % len(_TAKEN_SHARES)]
            becomes[giver] = taker, changed[taker]
            if swap:
                changed[giver] = 1.0
                becomes[taker] = giver, 1.0
        plantings[band] = Planting(changed, set(words) - set(drawn))

    def rewritten(token: str) -> str:
        return becomes[token][0] if token in becomes and draw.random() < becomes[token][1] else token

    return [(side, list(map(rewritten, tokens)) if side == "b" else tokens) for side, tokens in documents], plantings


def _config(bench: Bench, documents: Documents, name: str, sliced: bool = True, dims: int = _DIMS) -> Path:
    corpus = bench.work / f"{name}.jsonl"
    with corpus.open("w") as file:
        file.writelines(json.dumps({"side": side, "text": " ".join(tokens)}) + "\n" for side, tokens in documents)
    sections = {"svd": {"dims": dims}, "compute": {"workers": WORKERS, "memory": "1GB"}}
    if sliced:
        sections["slices"] = {"by": "side"}
    return bench.config(corpus, name, **sections)


def run_on(bench: Bench, documents: Documents, name: str, sliced: bool = True, dims: int = _DIMS) -> Measurement:
    return measure(*TALLYVEC, "run", _config(bench, documents, name, sliced, dims), "--json", watch_memory=True)


def _changes(bench: Bench, name: str, program: list[str] = TALLYVEC) -> Measurement:
    return measure(
        *program, "changes", bench.work / name, *SIDES, "--all", "--neighbors=0", "--json", watch_memory=True
    )


def _procrustes(bench: Bench, documents: Documents, words: list[str]) -> dict[str, float]:
    """An SVD for each side, aligned on the tested words. A word's score is its cosine distance."""
    units = []
    for side in SIDES:
        run_on(bench, [document for document in documents if document[0] == side], "side", sliced=False)
        units.append(unit_rows(tallyvec.open(bench.work / "side")[words]))
    rotation, _ = orthogonal_procrustes(*units)
    return dict(zip(words, 1 - (units[0] @ rotation * units[1]).sum(axis=1), strict=True))


def _auc(scores: dict[str, float], changed: set[str], unchanged: set[str]) -> float:
    """The chance that a changed word scores above an unchanged one."""
    above, below = ([scores[word] for word in words if word in scores] for words in (changed, unchanged))
    ranks = rankdata(above + below)[: len(above)]
    return float((ranks.mean() - (len(above) + 1) / 2) / len(below))


def _planted(bench: Bench, corpus: str, documents: Documents, swap: bool) -> list[float]:
    """Reports the AUCs, and returns the unchanged words' p."""
    planted, bands = plant(documents, swap, seed=0)
    run = run_on(bench, planted, "planted")
    changes = _changes(bench, "planted")
    peak = max(run.peak, changes.peak)
    bench.report(f"{corpus}, planted: peak of the run and of changes", f"{peak / 1e6:.0f} MB", peak <= MEMORY)
    excess = {row["word"]: row["excess"] for row in changes.json}
    baseline = _procrustes(bench, planted, list(excess))

    def report(what: str, changed: set[str], unchanged: set[str], least: float | None = None) -> None:
        own, theirs = (_auc(scores, changed, unchanged) for scores in (excess, baseline))
        figures = f"AUC {own:.3f}, Procrustes {theirs:.3f} ({len(changed):,} planted, {len(unchanged):,} not)"
        bench.report(f"{corpus}, {what}", figures, None if least is None else own >= least)

    common, rarer = bands["common"], bands["rarer"]
    report(f"words with {_COMMON} uses a side", set(common.changed), common.unchanged)
    for share in () if swap else _TAKEN_SHARES:
        takers = {word for word, taken in common.changed.items() if taken == share}
        report(f"of those, with {share:.0%} of another's uses", takers, common.unchanged)
    report("rarer words", set(rarer.changed), rarer.unchanged)
    unchanged = common.unchanged | rarer.unchanged
    report("all tested words", {*common.changed, *rarer.changed}, unchanged, _LEAST_AUC[corpus])
    return [row["p"] for row in changes.json if row["word"] in unchanged]


def _alarms(bench: Bench, what: str, p: list[float], has_target: bool) -> None:
    share = float(np.mean(np.array(p) <= _LEVEL))
    holds = share <= _MOST_FALSE_ALARMS
    bench.report(what, f"{share:.1%} of {len(p):,} at p ≤ {_LEVEL}", holds if has_target else None)


def _with_cpu_seconds(work, *arguments) -> tuple[Measurement, float]:
    """CPU time depends less on what else the machine is doing."""
    before = sum(os.times()[2:4])
    return work(*arguments), sum(os.times()[2:4]) - before


def change(bench: Bench) -> None:
    if folder := bench.needs("wikipedia"):
        p = _planted(bench, "Wikipedia", wikipedia_articles(folder), swap=False)
        _alarms(bench, "Wikipedia, unchanged words", p, has_target=True)
    if path := bench.needs("sotu"):
        p = _planted(bench, "State of the Union", addresses(path), swap=True)
        _alarms(bench, "State of the Union, words not planted", p, has_target=False)


def change_judged(bench: Bench) -> None:
    """Against the graded change of DWUG EN (Schlechtweg et al. 2021). The corpus, in no slice, gives the vectors."""
    if not (folder := bench.needs("dwug")):
        return
    uses = [row for path in sorted(folder.glob("data/*/uses.csv")) for row in _table(path)]
    documents: Documents = []
    for use in sorted(uses, key=lambda use: int(use["date"])):
        tokens = use["context_tokenized"].split(" ")
        tokens[int(use["indexes_target_token_tokenized"])] = use["lemma"]
        documents.append((SIDES[int(use["grouping"]) - 1], tokens))
    documents += [(None, [line]) for line in bench.corpus.read_text("utf-8").splitlines()]
    run_on(bench, documents, "dwug", dims=300)
    found = {row["word"]: row for row in _changes(bench, "dwug").json}
    judged = {row["lemma"]: float(row["change_graded"]) for row in _table(folder / "stats/opt/stats_groupings.csv")}
    for column in ("excess", "distance"):
        rho = float(spearmanr([found[word][column] for word in judged], list(judged.values())).statistic)
        holds = rho >= _LEAST_RHO if column == "excess" else None
        bench.report(f"DWUG EN, {column}", f"Spearman's rho {rho:.3f} over {len(judged)} words", holds)


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def _random_halves(path: Path) -> Documents:
    speeches = [tokens for _, tokens in addresses(path)]
    halves = np.random.default_rng(0).permutation(len(speeches)) % 2
    return [(SIDES[half], tokens) for half, tokens in zip(halves, speeches, strict=True)]


def _passages(documents: Documents) -> Documents:
    return [(side, tokens[at : at + _PASSAGE]) for side, tokens in documents for at in range(0, len(tokens), _PASSAGE)]


def change_alarms(bench: Bench) -> None:
    """Random halves of the addresses, where nothing changed. Then a few pairs of like frequency swap places."""
    if not (path := bench.needs("sotu")):
        return
    whole = _random_halves(path)
    passages = _passages(whole)
    for what, documents in {"whole addresses": whole, "passages": passages, "every address twice": whole * 2}.items():
        run_on(bench, documents, "halves")
        _alarms(bench, f"random halves, {what}", [row["p"] for row in _changes(bench, "halves").json], has_target=True)

    common = _testable(passages)["common"]
    pairs = np.random.default_rng(0).choice(len(common) // 2, _SWAPPED_PAIRS, replace=False)
    swaps = {common[2 * pair + at]: common[2 * pair + 1 - at] for pair in pairs for at in (0, 1)}
    swapped = [
        (side, [swaps.get(each, each) for each in tokens] if side == "b" else tokens) for side, tokens in passages
    ]
    run_on(bench, swapped, "halves")
    rows = _changes(bench, "halves").json
    found = {row["word"] for row in rows if row["q"] <= _LEVEL}
    figures = f"{len(found & swaps.keys())} of them at q ≤ {_LEVEL}, and {len(found - swaps.keys())} others"
    bench.report(f"{len(swaps)} swapped words among {len(rows):,}", figures, found >= swaps.keys())


def change_cost(bench: Bench) -> None:
    """Against another checkout, on the run folders that it writes."""
    if not (baseline := bench.needs("baseline")):
        return
    theirs = ["env", f"PYTHONPATH={baseline / 'workflow'}", *TALLYVEC]
    corpora = {}
    if path := bench.needs("sotu"):
        whole = _random_halves(path)
        corpora |= {"two periods": addresses(path), "passages": _passages(whole), "every address twice": whole * 2}
    if folder := bench.needs("wikipedia"):
        corpora["Wikipedia"] = wikipedia_articles(folder)
    for number, (what, documents) in enumerate(corpora.items()):
        measure(*theirs, "run", _config(bench, documents, "cost"))
        for program in (TALLYVEC, theirs) if not number else ():
            _changes(bench, "cost", program)  # compiles the kernels
        (own, own_cpu), (other, other_cpu) = (
            _with_cpu_seconds(_changes, bench, "cost", each) for each in (TALLYVEC, theirs)
        )
        seconds = f"{own_cpu:.1f} s of CPU, {own_cpu / other_cpu:.2f} times the baseline's"
        bench.report(f"changes, {what}: time", seconds, own_cpu <= _COST_NOISE * other_cpu)
        memory = f"{own.peak / 1e6:.0f} MB, {own.peak / other.peak:.2f} times the baseline's"
        bench.report(f"changes, {what}: memory", memory, own.peak <= _COST_NOISE * other.peak)


def change_growth(bench: Bench) -> None:
    """A tenth of Wikipedia against all of it, with nothing planted."""
    if not (folder := bench.needs("wikipedia")):
        return
    articles = wikipedia_articles(folder)
    costs = []
    for documents in (articles[::10], articles):
        tokens = sum(len(article) for _, article in documents)
        steps = {"run": _with_cpu_seconds(run_on, bench, documents, "halves")}
        steps["changes"] = _with_cpu_seconds(_changes, bench, "halves")
        for step, (found, cpu) in steps.items():
            figures = f"{found.seconds:.1f} s, {cpu:.1f} s of CPU, {found.peak / 1e6:.0f} MB"
            bench.report(f"{step}, {tokens / 1e6:.1f} million tokens", figures, found.peak <= MEMORY)
        _alarms(bench, "its words", [row["p"] for row in steps["changes"][0].json], has_target=True)
        costs.append((tokens, steps))
    (few, small), (many, large) = costs
    for step in small:
        time_ratio = large[step][1] / small[step][1]
        memory_ratio = large[step][0].peak / small[step][0].peak
        figures = f"{time_ratio:.1f} times the CPU time, {memory_ratio:.1f} times the memory"
        bench.report(
            f"{step}, at {many / few:.1f} times the tokens", figures, max(time_ratio, memory_ratio) <= many / few
        )
