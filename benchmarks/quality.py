"""Similarity and analogy scores beside skip-gram's and fastText's, all from the same scoring code."""

from typing import Any

import numpy as np

import tallyvec
from measure import PEERS, Bench, measure
from tallyvec.model.evaluation import GENSIM_SETS, evaluate
from tallyvec.model.views import DenseView


class _PeerWords(dict[str, int]):
    def find(self, word: str) -> int | None:
        return self.get(word.lower())


def _scores(results: list[dict[str, Any]]) -> str:
    return ", ".join(f"{r['dataset'].rpartition('/')[2]} {r.get('spearman') or r['3cosmul']:.3f}" for r in results)


def quality(bench: Bench) -> None:
    sets = [*GENSIM_SETS, *bench.sets]
    for weight in (0, 0.5):
        run = bench.run(bench.corpus, "--set", f"vectors.subwords={weight}")
        results = list(map(tallyvec.open(bench.work / "run").evaluate, sets))
        bench.report(f"tallyvec, subwords {weight} ({run.seconds:.0f} s)", _scores(results))
    bench.report("coverage", ", ".join(f"{result['covered']:,} of {result['items']:,}" for result in results))
    for peer in ("skipgram", "fasttext"):
        path = bench.work / f"{peer}.npz"  # the speed benchmark leaves skip-gram's
        time = "" if path.exists() else f" ({measure(*PEERS, peer, bench.corpus, path).seconds:.0f} s)"
        with np.load(path) as saved:
            words: Any = _PeerWords((word, n) for n, word in enumerate(str(saved["words"]).split("\n")))
            vectors = saved["vectors"]
        view = DenseView(vectors.shape, 2000, lambda start, stop, vectors=vectors: vectors[start:stop])
        bench.report(f"gensim {peer}{time}", _scores([evaluate(words, view, name, None) for name in sets]))
