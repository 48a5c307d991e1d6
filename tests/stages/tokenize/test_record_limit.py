"""A changed corpus.max_record_size reads again only what it may change, and gives what a fresh run would."""

import gzip
import json
from unittest import mock

import pytest

from reading import read
from tallyvec import InputError, TallyvecWarning
from tallyvec.corpus.reading.shard_reader import ShardReader


def records(*texts):
    return "".join(json.dumps({"text": text}) + "\n" for text in texts).encode()


@pytest.fixture(params=["", ".gz"])
def corpus(request, project):
    """Files a and b of small records, and z with one of 2 kB. Each has shards of its own."""
    pack = gzip.compress if request.param else bytes
    project.write(f"corpus/a.jsonl{request.param}", pack(records(*["a a"] * 9)))
    project.write(f"corpus/b.jsonl{request.param}", pack(records(*["b b"] * 9)))
    project.write(f"corpus/z.jsonl{request.param}", pack(records("c c", "z " * 1000)))
    project.settings |= {"corpus.shard_size": 120, "compute.workers": 1}
    return project


def count(project, limit):
    """Return the words, and the initials of the files that were read for them."""
    with mock.patch.object(ShardReader, "context", autospec=True, side_effect=ShardReader.context) as opened:
        model = project.run({"corpus.max_record_size": limit}, until="vocab")
    return set(model.words), {call.args[1].name.rpartition("/")[2][0] for call in opened.call_args_list}


def test_raising_it_as_the_error_advises_keeps_finished_shards(corpus):
    corpus.count({"corpus.paths": "corpus/[ab]*", "corpus.max_record_size": "1KB"})  # tasks run in any order
    with pytest.raises(InputError, match=r"Raise corpus\.max_record_size"):
        count(corpus, "1KB")
    assert count(corpus, "3KB") == (set("abcz"), {"z"})
    assert count(corpus, "9KB") == (set("abcz"), set())


def test_lowering_it_refuses_what_a_fresh_run_would(corpus):
    count(corpus, "3KB")
    with pytest.raises(InputError, match=r"z\.jsonl.*over 1 kB"):
        count(corpus, "1KB")
    assert count(corpus, "3KB")[0] == set("abcz")


def test_when_skipping_it_decides_what_is_skipped(corpus):
    corpus.settings["corpus.on_bad_record"] = "skip"
    corpus.write("corpus/d.jsonl", records(*["a a"] * 9) + b"broken\n")
    with pytest.warns(TallyvecWarning, match="Skipped 2 bad"):
        assert count(corpus, "1KB")[0] == set("abc")
    with pytest.warns(TallyvecWarning, match="Skipped 1 bad"):
        assert count(corpus, "3KB") == (set("abcz"), {"z"})
    with pytest.warns(TallyvecWarning, match="Skipped 2 bad"):
        assert count(corpus, "1KB") == (set("abc"), set())  # the first run's results are still there


def test_a_header_over_the_limit_does_not_pass_for_a_title():
    with pytest.raises(InputError, match=r"a\.csv, line 1.*max_record_size"):
        read("a.csv", f"text,{'x' * 2000}\na,1\n\ntext,n\nb,2\n", max_record_size="1KB")
