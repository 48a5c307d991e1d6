"""The commands of docs/growing-corpus.md work as they are written."""

import re
import shlex
from pathlib import Path

import pytest

import tallyvec
from commands import invoke
from helpers import topic_corpus

GUIDE = (Path(__file__).parents[2] / "docs/growing-corpus.md").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::tallyvec.TallyvecWarning")
def test_the_guide_sets_up_a_job_and_renews_its_list(tmp_path, monkeypatch):
    config, listing, weekly = re.findall(r"```\w+\n(.*?)```", GUIDE, re.DOTALL)
    monkeypatch.chdir(tmp_path)
    Path("weekly.yaml").write_text(config + "svd: {dims: 4}\n")
    Path("texts").mkdir()

    def add_week(number, topics):
        Path(f"texts/{number}.txt").write_text(topic_corpus(topics=topics, lines=200, seed=number))

    def follow(*lines):
        for line in lines:
            invoke(*shlex.split(line)[1:])
        return tallyvec.open("runs/weekly")

    add_week(1, topics=3)
    first = list(follow(*listing.splitlines(), weekly.splitlines()[0]).words)
    add_week(2, topics=4)
    model = follow(*weekly.splitlines())
    assert list(model.words) == first
    assert model.summary["files"] == 2
    assert model.vectors.shape == (len(first), 4)
    assert set(follow(*listing.splitlines(), *weekly.splitlines()).words) > set(first)
