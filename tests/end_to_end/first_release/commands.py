"""A user's script, written for tallyvec's first release: every command, argument and flag.

Later releases must run it as it stands. It works in the current folder, which holds corpus.txt and pairs.tsv.
"""

import contextlib
import importlib.metadata
import io
import json
import shlex
import sys
from pathlib import Path

[ENTRY_POINT] = importlib.metadata.entry_points(group="console_scripts", name="tallyvec")
SETTINGS = "--set svd.dims=12 --set count.weighting=flat --set output=out"

# Each command line, with a word of its text and the keys of its JSON, or of the first item there.
COMMANDS = [
    (f"plan mine.yaml {SETTINGS} --until ppmi", "shards", "files text_bytes shards estimated stages memory disk"),
    (f"run mine.yaml {SETTINGS} --until reduce", "tokens", "output stages summary"),
    (f"run mine.yaml {SETTINGS}", "dimensions", "output stages summary"),
    ("status out", "finished", "state started holder stages"),
    ("verify out", "0 damaged", "files bytes damaged"),
    ("clean out", "Freed", "files freed_bytes kept_bytes"),
    ("neighbors out t0w0 --topn 3 --space ppmi --restrict-vocab 60", "t0w", "word cosine"),
    ("neighbors out t0w0 -n 3", "t0w", "word cosine"),
    ("similarity out the the --space vectors", "1.0000", "words cosine"),
    ("analogy out t0w0 t0w1 t1w0 --method 3cosmul --topn 3 --space ppmi --restrict-vocab 60", "t1w", "word score"),
    ("analogy out t0w0 t0w1 t1w0 -n 3", "t1w", "word score"),
    ("pair out t0w0 t0w1 --topn 3", "PPMI", "word context count row_sum column_sum total pmi ppmi adjusted"),
    ("pair out t0w0 t0w1 -n 3", "shared context", "shared_contexts"),
    ("collocates out t0w0 --measure pmi --min-count 2 --topn 3", "t0w", "word score count expected"),
    ("collocates out t0w0 -n 3", "logdice", "word score count expected"),
    ("evaluate out pairs.tsv pairs.tsv --restrict-vocab 73", "spearman", "dataset kind spearman pearson coverage"),
    ("export out vectors.txt", "vectors.txt", "files"),
    ("export out ppmi.npz --format npz --what ppmi --overwrite", "ppmi.words.txt", "files"),
    ("export out the.csv --format csv --word the --measure npmi --min-count 2", "the.csv", "files"),
    ("report out page.html --words 'the t0w0' --overwrite", "page.html", "files"),
]


def tallyvec(line, code=0):
    """What the command prints. All commands share this process, which saves a second each."""
    sys.argv = ["tallyvec", *shlex.split(line)]
    printed = io.TextIOWrapper(io.BytesIO(), "utf-8")
    status = 0
    with contextlib.redirect_stdout(printed):
        try:
            ENTRY_POINT.load()()
        except SystemExit as ending:
            status = ending.code or 0
    assert status == code, line
    printed.seek(0)
    return printed.read()


def start():
    assert tallyvec("--version").startswith("tallyvec ")
    assert "neighbors" in tallyvec("--help") == tallyvec("-h")
    tallyvec("init mine.yaml --corpus corpus.txt --corpus corpus.txt")
    tallyvec("init --corpus corpus.txt")
    assert Path("config.yaml").exists()


def use_every_flag():
    for line, word, keys in COMMANDS:
        assert word in tallyvec(line), line
        result = json.loads(tallyvec(f"{line} --json"))
        first = result[0] if isinstance(result, list) else result
        assert first.keys() >= set(keys.split()), line
        assert "Usage" in tallyvec(f"{line.split()[0]} --help")
    assert Path("vectors.txt").read_text().startswith("73 12\n")


def rely_on_defaults():
    assert "shards" in tallyvec("plan")
    assert "tokens" in tallyvec("run --until vocab")
    assert "vocab" in tallyvec("status config.yaml")
    assert tallyvec("report out") == "report.html\n"
    tallyvec("neighbors out absent", code=2)


if __name__ == "__main__":
    start()
    use_every_flag()
    rely_on_defaults()
