"""Which of a node's tasks are finished, and which of its files are there."""

import bisect
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tallyvec.engine.receipt_batches import ReceiptBatches
from tallyvec.store.folder import Listing
from tallyvec.store.layout import NodeFolder, is_receipt, is_receipt_batch
from tallyvec.store.lock import Hold
from tallyvec.store.ownership import spared_files
from tallyvec.store.results import Receipt, Result, all_present, superseded_files
from tallyvec.store.tracking import TrackedStore
from tallyvec.store.typed import write_typed


class Ledger:
    def __init__(self, store: TrackedStore, folder: NodeFolder, hold: Hold) -> None:
        """`store` is the one through which the driver writes for this node."""
        self._store = store
        self._folder = folder
        self._hold = hold
        self._deleter = ThreadPoolExecutor(1, "tallyvec-delete")
        self._accepted: Listing = {}
        self.present = store.listing(folder.path)
        self._batches = ReceiptBatches(store, folder, self.present)

    @property
    def result_files(self) -> Listing:
        files = self._accepted | self._store.written
        return {key: size for key, size in files.items() if self._folder.is_lasting(key)}

    def receipt(self, path: str) -> Receipt | None:
        """A task's receipt, whatever has become of its files."""
        key = self._folder.receipt(path)
        if key not in self.present:
            return None
        receipt = self._batches.find(key) or Receipt.find(self._store, key)
        if receipt is None:
            return None
        return replace(receipt, files=receipt.files | {key: self.present[key]})

    def finished(self, path: str) -> Receipt | None:
        """A task's receipt, where all its files are there."""
        receipt = self.receipt(path)
        return receipt if receipt and all_present(self._store, receipt.files, self.present) else None

    def all_finished(self, paths: Sequence[str]) -> bool:
        return all(self._store.map(self.finished, paths))

    def accept(self, receipt: Receipt) -> None:
        """Take a finished task's files into the result."""
        lasting = {key: size for key, size in receipt.files.items() if self._folder.is_lasting(key)}
        self._accepted |= lasting
        for key in filter(is_receipt, lasting):
            if (batch := self._batches.add(key, receipt)) and batch in self.present:
                self._accepted[batch] = self.present[batch]

    def keep_other_result(self, fingerprint: str) -> None:
        """Keep the result of another node that shares the folder, since a model may read its files until `clean`."""
        result = Result.find(self._store, self._folder) if self._folder.result in self.present else None
        if result and result.fingerprint != fingerprint:
            replaceable = {self._folder.plan, *filter(is_receipt_batch, result.files)}
            files = {key: size for key, size in result.files.items() if key not in replaceable}
            write_typed(self._store, self._folder.superseded(result.fingerprint), replace(result, files=files))

    def discard(self, *paths: str) -> None:
        """Delete the files at and below these paths, and the receipts of the tasks there."""
        self._store.delete_surely(self._forget(paths))

    def retire(self, *paths: str) -> None:
        """Discard paths that nothing will write again, while the next tasks run."""
        self._deleter.submit(self._store.delete, self._forget(paths))  # what it fails to delete is swept up later

    def close(self) -> None:
        self._deleter.shutdown()

    def _forget(self, paths: Sequence[str]) -> list[str]:
        self._hold.check()
        self.present |= self._store.written
        places = {*paths, *map(self._folder.receipts, paths), *map(self._folder.bundled, paths)}
        doomed = _at_and_below(places, sorted(self.present))
        if any(map(self._folder.is_data, doomed)):
            result = Result.find(self._store, self._folder)
            doomed -= spared_files(self._store, self._folder, self.present, result)
        if self._folder.path in paths:
            doomed -= superseded_files(self._store, self.present)
        doomed |= self._batches.forget(doomed)
        for key in doomed:
            for files in (self.present, self._accepted, self._store.written):
                files.pop(key, None)
        return sorted(doomed, key=lambda key: not is_receipt(key))  # so that none outlasts its files


def _at_and_below(places: Iterable[str], keys: Sequence[str]) -> set[str]:
    """Of sorted keys: those that are a place, or go on from one with a dot or a slash."""
    found: set[str] = set()
    for place in places:
        found.update(keys[bisect.bisect_left(keys, place) : bisect.bisect_right(keys, place)])
        # In ASCII the dot, the slash and the zero follow each other.
        found.update(keys[bisect.bisect_left(keys, f"{place}.") : bisect.bisect_left(keys, f"{place}0")])
    return found
