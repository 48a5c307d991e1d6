"""Stores that misbehave as cluster filesystems, object stores and Windows are documented to."""

import errno
import os
from unittest import mock

import filelock
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from helpers import counted
from tallyvec import retries
from tallyvec.api import upkeep
from tallyvec.errors import BusyError, StorageError
from tallyvec.store import lock
from tallyvec.store.backends import local as backends
from tallyvec.store.backends.local import LocalBackend
from tallyvec.store.backends.remote import RemoteBackend
from tallyvec.store.folder import Store


def test_lustre_without_locks_or_hard_links(project):
    project.write("corpus/a.txt", "a b")
    with (
        mock.patch.object(filelock.FileLock, "acquire", side_effect=OSError(524, "Unknown error 524")),
        mock.patch.object(os, "link", side_effect=PermissionError(errno.EPERM, "Operation not permitted")),
    ):
        assert project.count().words == ["a", "b"]
        with lock.locked(Store(str(project.output))), pytest.raises(BusyError, match="its lease ends"):
            project.count()
        assert [Store(str(project.output)).create("tallyvec-leases/9.json", b"") for _ in range(2)] == [True, False]


def test_nfs_remembers_a_missing_file_until_its_folder_is_opened(tmp_path):
    store, opened, scandir = Store(str(tmp_path)), [], os.scandir

    def stale_open(path, mode):
        if not opened:
            raise FileNotFoundError
        return open(path, mode)

    with (
        lock.locked(store) as hold,
        mock.patch.object(backends, "open", stale_open, create=True),
        mock.patch.object(os, "scandir", lambda path: opened.append(path) or scandir(path)),
        mock.patch.object(lock, "_NETWORK_LAG_PAUSES", (0,)),
    ):
        assert (lock.is_locked_by(store, hold.token), lock.is_locked_by(store, "another")) == (True, False)


def test_windows_waits_for_a_reader_to_close_a_file(tmp_path):
    store = Store(str(tmp_path))
    is_open = [PermissionError(errno.EACCES, "Access is denied")] * 2
    with (
        mock.patch.object(backends, "_WINDOWS", True),
        mock.patch.object(os, "replace", wraps=os.replace, side_effect=[*is_open, mock.DEFAULT]),
    ):
        store.write("a.json", b"new")
    assert store.read("a.json") == b"new"


def test_clean_does_not_claim_what_the_store_refused_to_delete(project, remote):
    project.write("corpus/a.txt", "a b")
    expected = counted(project.count({"output": remote.url}))
    with mock.patch.object(MemoryFileSystem, "rm"), pytest.raises(StorageError, match="refused to delete"):
        upkeep.clean(remote)
    assert upkeep.clean(remote)["freed_bytes"] > 0
    assert counted(project.count({"output": remote.url})) == expected


def test_a_lease_whose_answer_was_lost_is_still_its_writers(remote, monkeypatch):
    write, lost = RemoteBackend.write, []

    def write_and_lose_the_answer(backend, key, parts, exclusive=False):
        write(backend, key, parts, exclusive)
        if exclusive and not lost:
            lost.append(key)
            raise TimeoutError

    monkeypatch.setattr(retries, "RETRY_PAUSES", (0, 0, 0))
    monkeypatch.setattr(RemoteBackend, "write", write_and_lose_the_answer)
    with lock.locked(remote):
        assert lost
        assert lock.current_holder(remote)["pid"] == os.getpid()


def test_a_late_renewal_and_a_takeover_never_both_go_on(remote):
    create, later = Store.create, lock.time.time() + 700
    with lock.locked(remote, 600) as first:

        def create_after_the_renewal(store, key, content):
            first.check()
            return create(store, key, content)

        with (
            mock.patch.object(lock.time, "time", return_value=later),
            mock.patch.object(Store, "create", create_after_the_renewal),
        ):
            with pytest.raises(BusyError), lock.locked(remote):
                pass
            first.check()


@pytest.mark.parametrize("bug", [AttributeError, KeyError, NameError, ZeroDivisionError, TypeError])
def test_a_programming_error_is_neither_retried_nor_blamed_on_the_disk(tmp_path, bug):
    with mock.patch.object(LocalBackend, "write", side_effect=bug) as write, pytest.raises(bug):
        Store(str(tmp_path)).write("a.json", b"")
    assert write.call_count == 1


def test_a_run_stops_where_another_machine_does_not_see_its_lock(tmp_path):
    store = Store(str(tmp_path))
    with lock.locked(store) as first, mock.patch.object(filelock, "FileLock"), lock.locked(store) as second:
        with pytest.raises(BusyError, match="locks do not reach other machines"):
            first.check()
        second.check()


def test_the_manifest_is_on_disk_before_it_replaces_the_last_one(project):
    project.write("corpus/a.txt", "a b")
    manifest, synced = project.output / "tallyvec-run.json", []

    def note(descriptor):
        synced.append((os.fstat(descriptor).st_ino, manifest.exists() and manifest.stat().st_ino))

    with mock.patch.object(os, "fsync", note):
        project.count({"name": "kept"})
    last, folder = manifest.stat().st_ino, project.output.stat().st_ino
    assert any(file == last != then for file, then in synced)
    assert (folder, last) in synced
