"""A concordance's first page as a whole process, and the other questions to the text and the counts."""

from pathlib import Path

import tallyvec
from measure import TALLYVEC, Bench, measure

MOST_SECONDS = 2
ROUNDS = 3


def time_questions(bench: Bench, folder: Path) -> None:
    words = tallyvec.open(folder).words
    middling = words[len(words) // 50]
    pages = {
        "the commonest word": words[:1],
        "the rarest word": words[-1:],
        "the commonest pair": words[:2],
        "a rare pair": [middling, words[-1]],
        "a pattern": [f"{middling[:4]}*"],
        "a phrase": [" ".join(words[1::-1])],
    }
    for what, asked in pages.items():
        seconds = _median_seconds("concordance", folder, *asked)
        bench.report(f"concordance of {what} ({' '.join(asked)})", f"{seconds:.2f} s", seconds <= MOST_SECONDS)

    others = {
        "a sample of 100 of the commonest word": ("concordance", folder, words[0], "--sample", 100),
        "the first of all hits of a word, sorted": ("concordance", folder, middling, "--sort", "right"),
        "dispersion of 10 words": ("dispersion", folder, *words[:10]),
        "collocations by log-likelihood": ("collocations", folder, "--measure", "log-likelihood"),
    }
    for what, command in others.items():
        run = measure(*TALLYVEC, *command, watch_memory=True)
        bench.report(what, f"{run.seconds:.2f} s, {run.peak / 1e6:.0f} MB")


def _median_seconds(*command: object) -> float:
    return sorted(measure(*TALLYVEC, *command).seconds for _ in range(ROUNDS))[ROUNDS // 2]


def concordances(bench: Bench) -> None:
    bench.run(bench.corpus, "--until", "reduce")
    time_questions(bench, bench.work / "run")
