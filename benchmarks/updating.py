"""Updating the counts of a corpus that has grown, with a fixed vocabulary."""

import shutil

import corpora
import tallyvec
from measure import TALLYVEC, Bench, measure

COPIES = 10
GROWTH = 0.05
TARGET = 1 / 3  # of a fresh run's time to counts


def updating(bench: Bench) -> None:
    """The peer is a fresh run on the grown corpus, with the same list of words."""
    words = bench.work / "words.csv"
    bench.run(bench.corpus, "--until", "vocab", name="listing")
    tallyvec.open(bench.work / "listing").export(words, overwrite=True)
    folder = bench.work / "weeks"
    folder.mkdir()
    for number in range(COPIES):
        shutil.copyfile(bench.corpus, folder / f"{number:02}.txt")
    updated, fresh = (bench.config(folder, name, vocab={"words": str(words)}) for name in ("updated", "fresh"))
    command = (*TALLYVEC, "run", "--until", "reduce", "--json")

    measure(*command, updated)
    corpora.head(bench.corpus, folder / "new.txt", int(GROWTH * COPIES * bench.corpus.stat().st_size))
    update, peer = measure(*command, updated), measure(*command, fresh)
    ratio = update.seconds / peer.seconds
    figures = f"{update.seconds:.1f} s; a fresh run: {peer.seconds:.1f} s ({ratio:.2f}, at most {TARGET:.2f})"
    bench.report(f"{GROWTH:.0%} more text on {COPIES} times the corpus, to counts", figures, ratio <= TARGET)

    ours, theirs = (tallyvec.open(bench.work / name).counts.to_scipy() for name in ("updated", "fresh"))
    differing = (ours != theirs).nnz
    bench.report("cells that differ from the fresh run's", f"{differing:,} of {theirs.nnz:,}", differing == 0)
    shutil.rmtree(folder)
