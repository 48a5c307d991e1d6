"""Run the benchmarks on a corpus, and print a Markdown table. The exit code is 1 where a target is missed."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from against_release import against_release, report_of_many_slices
from axes import axis_intervals
from change import change, change_alarms, change_cost, change_growth, change_judged
from compressed import backlog, compressed
from concordances import concordances
from hosts import hosts
from intervals import intervals
from kills import kills
from languages import tokenizers
from large import billion, millions
from measure import Bench
from memory import memory, traffic, vocabulary
from modelled import modelled
from placebo import placebo
from quality import quality
from queries import queries
from regression import regression
from report import report
from resuming import resuming
from scaling import scaling
from serial_share import serial_share
from slow_worker import slow_worker
from speed import counting, formats, speed
from tallyvec.corpus.containers.members import Stream, members
from updating import updating
from wikipedia import wikipedia

# These make corpora of their own.
SLICED = (change, change_alarms, change_cost, change_growth, intervals, axis_intervals, placebo)
USUAL = (
    *(counting, speed, formats, compressed, backlog, wikipedia, tokenizers),
    *(memory, vocabulary, traffic, kills, resuming, scaling, modelled, quality, queries, concordances, report),
    *(against_release, report_of_many_slices, serial_share, slow_worker, *SLICED, change_judged),
)
LARGE = (billion, millions, hosts, regression, updating)  # they take much time and disk, so they run only when named
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (*USUAL, *LARGE)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?", help="lower-case words with spaces between, a document a line")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=[each.__name__ for each in USUAL])
    parser.add_argument("--sets", nargs="+", default=[], help="evaluation files besides those that gensim ships")
    parser.add_argument("--wikipedia", type=Path, help="a folder of wikiextractor's output, for the changes of use")
    parser.add_argument("--sotu", type=Path, help="State of the Union addresses: JSON Lines with year, name and text")
    parser.add_argument("--dwug", type=Path, help="the folder of DWUG EN, which holds data/ and stats/")
    parser.add_argument("--baseline", type=Path, help="another checkout of this project, to compare speeds with")
    arguments = parser.parse_args()
    if not arguments.corpus and any(BENCHMARKS[name] not in (*SLICED, regression) for name in arguments.only):
        parser.error("these benchmarks need a corpus")
    others = {option: getattr(arguments, option) for option in ("wikipedia", "sotu", "dwug", "baseline")}
    with tempfile.TemporaryDirectory() as work:
        bench = Bench(Path(work, "corpus.txt"), Path(work), arguments.sets, others=others)
        if arguments.corpus:
            with arguments.corpus.open("rb") as given, bench.corpus.open("wb") as plain:
                for member in members(Stream(arguments.corpus.name, given)):
                    shutil.copyfileobj(member, plain)
        print("| what | measured | target |\n|---|---|---|")
        for name in arguments.only:
            BENCHMARKS[name](bench)
    return bool(bench.missed)


if __name__ == "__main__":
    sys.exit(main())
