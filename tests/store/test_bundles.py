"""A run of many shards is stored in few files, is resumed with few reads, and is repaired like any other."""

from unittest import mock

import pytest

import oracle
from helpers import Project, counted, topic_corpus
from run_folders import copy_of, damaged_files
from tallyvec.api import upkeep
from tallyvec.store.backends.local import LocalBackend

TEXT = topic_corpus(3, 8, 500)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A run of over 100 shards that stopped just before the tokenize stage's result."""
    project = Project(tmp_path_factory.mktemp("bundles"))
    project.write("corpus/a.txt", TEXT)
    project.settings["corpus.shard_size"] = len(TEXT) // 110
    project.run(until="tokenize")
    project.stored("tokenize/*/result.json")[0].unlink()
    return project


@pytest.fixture
def interrupted(original, tmp_path):
    return copy_of(original, tmp_path)


def test_a_small_shard_takes_two_files_and_resuming_reads_receipts_in_batches(interrupted):
    shards = interrupted.tasks["tokenize"]
    batches = interrupted.stored("tokenize/*/done/*.batch.json")
    assert len(batches) == shards // 100 == 1
    assert len(interrupted.stored("tokenize/**/*")) == 2 * shards + len(batches) + 2  # the plan and the Zarr group
    with mock.patch.object(LocalBackend, "read", autospec=True, side_effect=LocalBackend.read) as read:
        upkeep.status(interrupted.store)
        interrupted.run(until="tokenize")
    assert not interrupted.computed
    assert sum(call.args[1].endswith(".done.json") for call in read.call_args_list) == shards % 100
    assert interrupted.stored("tokenize/*/done/*.batch.json") == batches


def test_a_batch_hides_no_lost_file_and_a_lost_batch_costs_no_task(interrupted):
    bundles, receipts = (interrupted.stored(f"tokenize/*/*/*.{end}") for end in ("blob", "done.json"))
    for bundle in bundles[:10]:
        bundle.unlink()
    for bundle in bundles[10:20]:
        bundle.write_bytes(bundle.read_bytes()[:-1])
    for receipt in receipts[20:30]:
        receipt.unlink()
    for receipt in receipts[30:40]:
        receipt.write_bytes(b"")
    interrupted.stored("tokenize/*/done/*.batch.json")[0].write_bytes(b"{")
    assert counted(interrupted.count()) == oracle.counted(oracle.documents(TEXT))
    assert interrupted.computed["tokenize"] == 40
    assert not damaged_files(interrupted.output)


def test_a_large_chunk_is_a_file_of_its_own_and_is_checked_against_its_bundle(project):
    text = topic_corpus(20, 200, 20_000)
    project.write("corpus/a.txt", text)
    project.settings["corpus.shard_size"] = len(text) // 2 + 100
    project.run(until="tokenize")
    first, second = project.stored("tokenize/*/bundles/*/ids/c.0")
    content = first.read_bytes()
    first.write_bytes(second.read_bytes())
    assert [project.output / key for key in damaged_files(project.output)] == [first]
    project.run(until="tokenize")
    assert project.computed == {"tokenize": 1}
    assert first.read_bytes() == content
