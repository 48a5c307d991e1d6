"""Similarity and analogy scores beside skip-gram's and fastText's, all from the same scoring code."""

from typing import Any

import numpy as np

import tallyvec
from measure import PEERS, Bench, measure
from tallyvec.model.evaluation.scores import GENSIM_SETS, score_vectors
from tallyvec.model.stored.arrays import DenseView

_VARIANTS = {
    "default": (),
    "transform: root": ("--set", "ppmi.transform=root"),
    "subwords: 0.5": ("--set", "vectors.subwords=0.5"),
    "preset: quality": ("--set", "preset=quality"),
}
_LIMITED = ("--set", "compute.memory=1GB")
_MOST_TIME = 2.0  # of the preset, as a multiple of the default's


class _PeerWords(dict[str, int]):
    def find(self, word: str) -> int | None:
        return self.get(word.lower())


def _score(result: dict[str, Any]) -> float:
    return result["spearman"] if "spearman" in result else result["3cosmul"]


def _scores(results: list[dict[str, Any]]) -> str:
    return ", ".join(f"{r['dataset'].rpartition('/')[2]} {_score(r):.3f}" for r in results)


def quality(bench: Bench) -> None:
    sets = [*GENSIM_SETS, *bench.sets]
    seconds, results = {}, {}
    for name, options in _VARIANTS.items():
        seconds[name] = bench.run(bench.corpus, *_LIMITED, *options).seconds
        results[name] = list(map(tallyvec.open(bench.work / "run").evaluate, sets))
        bench.report(f"tallyvec, {name} ({seconds[name]:.0f} s)", _scores(results[name]))
    ratio = seconds["preset: quality"] / seconds["default"]
    bench.report("the preset's time", f"{ratio:.2f} times the default's", ratio <= _MOST_TIME)
    preset = results["preset: quality"]
    bench.report("coverage", ", ".join(f"{result['covered']:,} of {result['items']:,}" for result in preset))
    for peer in ("skipgram", "fasttext"):
        path = bench.work / f"{peer}.npz"  # the speed benchmark leaves skip-gram's
        time = "" if path.exists() else f" ({measure(*PEERS, peer, bench.corpus, path).seconds:.0f} s)"
        with np.load(path) as saved:
            words: Any = _PeerWords((word, n) for n, word in enumerate(str(saved["words"]).split("\n")))
            vectors = saved["vectors"]
        view = DenseView(vectors.shape, 2000, lambda start, stop, vectors=vectors: vectors[start:stop])
        theirs = [score_vectors(words, view, name, None) for name in sets]
        bench.report(f"gensim {peer}{time}", _scores(theirs))
        wins = sum(_score(own) > _score(other) for own, other in zip(preset, theirs, strict=True))
        bench.report(f"the preset beats {peer}", f"on {wins} of {len(sets)} sets", wins == len(sets))
