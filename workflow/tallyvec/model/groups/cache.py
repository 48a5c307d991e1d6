"""What a query computes for a group is kept in the run folder, for later queries and commands.

Each entry is laid out like a stage's result, so `verify` and `clean` understand it. Its name is a hash of everything
that it depends on, and its result.json is written last. No lock is needed: two processes that compute one entry write
the same bytes to the same files, and each file is replaced atomically.
"""

import contextlib
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tallyvec.errors import InputError, StorageError, TallyvecError
from tallyvec.model.stored.run import StoredRun, once_per_run
from tallyvec.model.temporary import TemporaryFolder, temporary_folder_at
from tallyvec.schema.facts import GroupInputs
from tallyvec.store.documents import digest, to_json, write_document
from tallyvec.store.folder import Store, StoreWrapper
from tallyvec.store.layout import GROUPS, NodeFolder
from tallyvec.store.results import NodeProgress, Result, all_present
from tallyvec.store.tracking import TrackedStore
from tallyvec.urls import protocol_of

Compute = Callable[[Store, str], Any]  # writes arrays below a path, and returns their facts

_VERSION = 1  # raise it when an entry's arrays change


class CacheEntry(NamedTuple):
    store: Store
    result: Result

    @property
    def data(self) -> str:
        return NodeFolder(self.result.folder).data

    def contents(self) -> dict[str, bytes]:
        return {key: self.store.read(key) for key in [*self.result.files, NodeFolder(self.result.folder).result]}

    @staticmethod
    def restore(store: Store, contents: Mapping[str, bytes]) -> "CacheEntry":
        """Write what `contents` returned into another run folder."""
        for key, content in contents.items():
            store.write(key, content)
        return CacheEntry(_CacheStore(store), Result.read(store, NodeFolder.containing(min(contents))))


def cached(run: StoredRun, inputs: list[Any], compute: Compute) -> CacheEntry:
    """Return the entry for these JSON inputs, and compute it if there is none.

    If the run folder is read-only or full, the entry goes to a temporary folder, which lasts as long as the model.
    """
    fingerprint = digest(_VERSION, *inputs)
    own = _CacheStore(run.store)
    spare = _spare_store(run)
    for store in (*spare, own):
        if result := _complete_result(store, fingerprint):
            return CacheEntry(store, result)
    sources = GroupInputs([entry.folder for entry in run.record.stages.values() if not entry.intermediate])
    if own.is_local or protocol_of(own.url) not in ("http", "https"):  # a web server is sent no uploads
        with contextlib.suppress(StorageError):
            return _computed(own, fingerprint, sources, compute)
    if not spare:
        folder = TemporaryFolder()  # the store keeps it
        spare.append(_CacheStore(Store(folder.path)))
    return _computed(spare[0], fingerprint, sources, compute)


@once_per_run
def _spare_store(run: StoredRun) -> list[Store]:
    """Return a list that holds the temporary folder's store, once one is needed."""
    return []


def _complete_result(store: Store, fingerprint: str) -> Result | None:
    folder = NodeFolder.named(GROUPS, fingerprint)
    with contextlib.suppress(TallyvecError):
        result = Result.read(store, folder)
        if all_present(store, result.files, store.listing(folder.path)):
            return result
    return None


def _computed(store: Store, fingerprint: str, sources: GroupInputs, compute: Compute) -> CacheEntry:
    folder = NodeFolder.named(GROUPS, fingerprint)
    started = time.monotonic()
    write_document(store, folder.progress, NodeProgress(1, 0, ""))  # so `clean` knows unfinished arrays from a user's
    tracked = TrackedStore(store)
    try:
        facts = to_json(compute(tracked, folder.data))
        write_document(tracked, folder.inputs, sources)
        tracked.flush()
        result = Result(folder.path, fingerprint, fingerprint, 1, time.monotonic() - started, facts, tracked.written)
        write_document(store, folder.result, result)
    except StorageError:  # a disk that has filled up gets its space back
        if not _complete_result(store, fingerprint):
            store.delete([*tracked.written, folder.progress])
        raise
    return CacheEntry(store, result)


class _CacheStore(StoreWrapper):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._temporary = temporary_folder_at(self.url)  # every view refers to the store, and so keeps the folder

    def missing(self, key: str) -> TallyvecError:
        return InputError(
            f"{key} is gone from {self!r}: `tallyvec clean` frees what was computed for groups. "
            "Ask for the group again with `where`, and it is computed again."
        )
