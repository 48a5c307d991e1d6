"""A task's last step is to store a receipt, which lists its files. It is finished if all those files are there."""

import bisect
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tallyvec.engine.receipt_batches import ReceiptBatches
from tallyvec.store.documents import write_document
from tallyvec.store.folder import FileSizes
from tallyvec.store.layout import NodeFolder, is_receipt, is_receipt_batch
from tallyvec.store.lock import FolderLock
from tallyvec.store.ownership import spared_files
from tallyvec.store.results import Receipt, Result, all_present, superseded_files
from tallyvec.store.tracking import TrackedStore


class Ledger:
    """A ledger knows which of a node's files exist, which tasks are finished, and which files belong to the result."""

    def __init__(self, store: TrackedStore, folder: NodeFolder, lock: FolderLock) -> None:
        self._store = store
        self._folder = folder
        self._lock = lock
        self._deleter = ThreadPoolExecutor(1, "tallyvec-delete")
        self._accepted: FileSizes = {}
        self.present = store.listing(folder.path)
        self._batches = ReceiptBatches(store, folder, self.present)

    @property
    def result_files(self) -> FileSizes:
        files = self._accepted | self._store.written
        return {key: size for key, size in files.items() if self._folder.is_lasting(key)}

    def receipt(self, path: str) -> Receipt | None:
        """Return a task's receipt, without checking that its files still exist."""
        key = self._folder.receipt(path)
        if key not in self.present:
            return None
        receipt = self._batches.find(key) or Receipt.find(self._store, key)
        if receipt is None:
            return None
        return replace(receipt, files=receipt.files | {key: self.present[key]})

    def finished(self, path: str) -> Receipt | None:
        """Return a task's receipt, if it has one and all its files exist."""
        receipt = self.receipt(path)
        return receipt if receipt and all_present(self._store, receipt.files, self.present) else None

    def all_finished(self, paths: Sequence[str]) -> bool:
        return all(self._store.map(self.finished, paths))

    def accept(self, receipt: Receipt) -> None:
        """Make a finished task's files part of the node's result."""
        lasting = {key: size for key, size in receipt.files.items() if self._folder.is_lasting(key)}
        self._accepted |= lasting
        for key in filter(is_receipt, lasting):
            if (batch := self._batches.add(key, receipt)) and batch in self.present:
                self._accepted[batch] = self.present[batch]

    def keep_other_result(self, fingerprint: str) -> None:
        """Set aside a result that another fingerprint left in this folder, since a model may still read it."""
        result = Result.find(self._store, self._folder) if self._folder.result in self.present else None
        if result and result.fingerprint != fingerprint:
            replaceable = {self._folder.plan, *filter(is_receipt_batch, result.files)}
            files = {key: size for key, size in result.files.items() if key not in replaceable}
            write_document(self._store, self._folder.superseded(result.fingerprint), replace(result, files=files))

    def discard(self, *paths: str) -> None:
        """Delete the files at and below these paths, and the receipts of the tasks there."""
        self._store.delete_surely(self._forget(paths))

    def retire(self, *paths: str) -> None:
        """Delete paths in the background. Nothing may write to them again."""
        self._deleter.submit(self._store.delete, self._forget(paths))  # the runner deletes whatever this leaves

    def close(self) -> None:
        self._deleter.shutdown()

    def _forget(self, paths: Sequence[str]) -> list[str]:
        """Remove these paths from the ledger, and list the files to delete. Those that a model reads are spared."""
        self._lock.check()
        self.present |= self._store.written
        places = {*paths, *map(self._folder.receipts, paths), *map(self._folder.bundled, paths)}
        unwanted = _at_and_below(places, sorted(self.present))
        if any(map(self._folder.is_data, unwanted)):
            result = Result.find(self._store, self._folder)
            unwanted -= spared_files(self._store, self._folder, self.present, result)
        if self._folder.path in paths:
            unwanted -= superseded_files(self._store, self.present)
        unwanted |= self._batches.forget(unwanted)
        for key in unwanted:
            for files in (self.present, self._accepted, self._store.written):
                files.pop(key, None)
        return sorted(unwanted, key=lambda key: not is_receipt(key))  # receipts first, so that none outlives its files


def _at_and_below(paths: Iterable[str], keys: Sequence[str]) -> set[str]:
    """Return those of the sorted keys that equal a path, or continue it with a dot or a slash."""
    found: set[str] = set()
    for path in paths:
        found.update(keys[bisect.bisect_left(keys, path) : bisect.bisect_right(keys, path)])
        # In ASCII the dot, the slash and the zero follow each other.
        found.update(keys[bisect.bisect_left(keys, f"{path}.") : bisect.bisect_left(keys, f"{path}0")])
    return found
