"""What worked in the first release works now. Mend a failure in the package, never in first_release/."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

TOPICS = 6
TOPIC_WORDS = 12
LINES = 900


def corpus():
    """Each line has `the` and seven words of one topic, named like `t3w7`."""
    draw = random.Random(0)
    for line in range(LINES):
        words = [f"t{line % TOPICS}w{draw.randrange(TOPIC_WORDS)}" for _ in range(7)]
        yield " ".join(draw.sample([*words, "the"], 8)) + "\n"


@pytest.mark.slow
@pytest.mark.parametrize("program", ["library.py", "commands.py"])
def test_a_program_for_the_first_release_still_runs(tmp_path, program):
    (tmp_path / "corpus.txt").write_text("".join(corpus()))
    (tmp_path / "pairs.tsv").write_text("t0w0\tt0w1\t9\nt1w0\tt1w1\t9\nt0w0\tt1w1\t1\nt2w0\tt3w1\t1\n")
    command = [sys.executable, Path(__file__).parent / "first_release" / program]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
