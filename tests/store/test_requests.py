"""A remote store gets few requests, and they overlap."""

import contextlib
import threading
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from helpers import counted, topic_corpus
from tallyvec.errors import DamagedError, StorageError
from tallyvec.kernels.arrays import Band
from tallyvec.stages.count import stage as count
from tallyvec.store.arrays import dense as arrays
from tallyvec.store.arrays import matrices
from tallyvec.store.arrays.dense import load, save
from tallyvec.store.arrays.matrices import Matrix, write_band
from tallyvec.store.backends.remote import RemoteBackend
from tallyvec.store.read_ahead import read_ahead
from tallyvec.store.tracking import TrackedStore

PATH = "svd/0123456789abcdef/data.zarr/a"
PATIENCE = 30  # seconds; only a failing test waits that long


@contextlib.contextmanager
def meeting(verb, wanted, number):
    """The first `number` wanted requests are answered only once they are all under way."""
    barrier, places = threading.Barrier(number, timeout=PATIENCE), threading.Semaphore(number)
    request, keys = getattr(RemoteBackend, verb), []

    def meet(backend, key, *arguments, **options):
        keys.append(key)
        if wanted(key) and places.acquire(blocking=False):
            barrier.wait()
        return request(backend, key, *arguments, **options)

    with mock.patch.object(RemoteBackend, verb, meet):
        yield keys
    assert not barrier.broken
    assert not places.acquire(blocking=False)


def test_an_array_is_written_and_read_several_chunks_at_once(remote):
    store, values = TrackedStore(remote), np.arange(5000.0)
    with mock.patch.object(arrays, "CHUNK_BYTES", 1024), meeting("write", lambda key: "/c." in key, 8):
        save(store, PATH, values)
        store.flush()
    with meeting("read", lambda key: "/c." in key, 8):
        assert np.array_equal(load(remote, PATH, 3, 4990), values[3:4990])
    remote.delete([f"{PATH}/c.20"])
    with pytest.raises(DamagedError, match=r"c\.20"):
        load(remote, PATH)


def test_a_scan_asks_for_each_file_once(remote):
    band = Band(np.arange(0, 7001, 7), np.tile(np.arange(7, dtype=np.int32), 1000), np.arange(1, 7001))
    matrix = Matrix(PATH, (0, 1000), 7, "int64")
    with mock.patch.object(arrays, "CHUNK_BYTES", 1024), mock.patch.object(matrices, "SCAN_CELLS", 300):
        write_band(remote, matrix.band_path(0, 1000), [band], "int64")
        with meeting("read", lambda key: "/data/c." in key, 4) as keys:
            batches = [batch for _, batch in matrix.scan(remote, 100, 990)]
    assert np.array_equal(np.concatenate([batch.data for batch in batches]), band.data[700:6930])
    assert set(Counter(keys).values()) == {1}


def test_reading_ahead_stops_at_its_bytes(remote):
    keys = [f"{PATH}/c.{number}" for number in range(9)]
    with (
        mock.patch.object(RemoteBackend, "read", return_value=b"") as read,
        read_ahead(remote, [(key, 10) for key in keys], bytes_ahead=30) as source,
    ):
        for done, key in enumerate(keys, 1):
            source.read(key)
            assert read.call_count <= done + 3


def test_a_writer_sees_its_own_writes_and_may_reuse_its_buffer(remote):
    store, buffer = TrackedStore(remote), bytearray(1)
    for number in range(50):
        buffer[0] = number
        store.write(f"{PATH}/c.0", memoryview(buffer))
        store.write(f"{PATH}/c.1", memoryview(buffer))
        buffer[0] = 255
        assert store.read(f"{PATH}/c.0") == bytes([number])
    assert store.listing(PATH) == store.written


def test_a_write_that_fails_late_fails_the_flush(remote):
    store = TrackedStore(remote)
    with mock.patch.object(RemoteBackend, "write", side_effect=PermissionError("denied")):
        store.write(f"{PATH}/c.0", b"a")
        with pytest.raises(StorageError, match="denied"):
            store.flush()


@pytest.mark.slow
def test_many_shards_are_resumed_and_merged_several_at_once(project, remote):
    project.write("corpus/a.txt", topic_corpus(3, 8, 300))
    project.settings |= {"corpus.shard_size": 500, "count.window": [2, 1], "compute.workers": 1}
    expected = counted(project.count())
    project.settings["output"] = remote.url
    project.run(until="tokenize")
    remote.delete(key for key in remote.listing("tokenize") if key.endswith("result.json"))
    with (
        mock.patch.object(count, "MOST_PAIRS", 300),
        meeting("read", lambda key: key.endswith(".done.json"), 16),
        meeting("read", lambda key: "/bundles/" in key, 4),
        meeting("read", lambda key: key.startswith("count/") and key.endswith("indptr/c.0"), 4),
    ):
        assert counted(project.count()) == expected
    assert "tokenize" not in project.computed
