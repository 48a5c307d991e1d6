"""A node's receipts are copied, many to a file, so that resuming does not take a request for each finished task."""

from tallyvec.errors import DamagedError
from tallyvec.store.documents import digest, read_document, write_document
from tallyvec.store.folder import FileSizes, Store
from tallyvec.store.layout import NodeFolder, is_receipt_batch
from tallyvec.store.results import Receipt, check_files

RECEIPTS_PER_BATCH = 100


class ReceiptBatches:
    """This index writes a batch of copies for every hundred receipts, and finds a receipt's copy.

    Only a task's own receipt says that it is finished. A copy is used only while that receipt is listed with the same
    size, so a lost or damaged batch costs only the requests that it would have saved.
    """

    def __init__(self, store: Store, folder: NodeFolder, present: FileSizes) -> None:
        self._store = store
        self._folder = folder
        self._copies: dict[str, tuple[str, Receipt]] = {}  # by a receipt's key, its batch and its copy
        self._waiting: dict[str, Receipt] = {}
        batches = sorted(filter(is_receipt_batch, present))
        for batch, receipts in zip(batches, store.map(self._read, batches), strict=True):
            for key, receipt in receipts.items():
                if key in present and receipt.files.get(key) == present[key]:
                    self._copies[key] = batch, receipt

    def find(self, key: str) -> Receipt | None:
        """Return the copy of a receipt. Its list of files includes the receipt itself."""
        return self._copies[key][1] if key in self._copies else None

    def add(self, key: str, receipt: Receipt) -> str | None:
        """Queue a receipt to be copied, and return the key of the batch that holds it, if there is one yet."""
        if self.find(key) == receipt:
            return self._copies[key][0]
        self._copies.pop(key, None)
        self._waiting[key] = receipt
        if len(self._waiting) < RECEIPTS_PER_BATCH:
            return None
        batch = self._folder.receipt_batch(digest(sorted(self._waiting)))
        write_document(self._store, batch, self._waiting)
        self._copies |= {key: (batch, receipt) for key, receipt in self._waiting.items()}
        self._waiting = {}
        return batch

    def forget(self, deleted: set[str]) -> set[str]:
        """Return the batches that hold a copy of a deleted receipt, and so must be deleted too."""
        batches = {self._copies[key][0] for key in deleted if key in self._copies}
        self._waiting = {key: receipt for key, receipt in self._waiting.items() if key not in deleted}
        if batches:
            self._copies = {key: copy for key, copy in self._copies.items() if copy[0] not in batches}
        return batches

    def _read(self, batch: str) -> dict[str, Receipt]:
        try:
            receipts = read_document(self._store, batch, dict[str, Receipt])
            for receipt in receipts.values():
                check_files(batch, receipt.files)
        except DamagedError:
            return {}
        return receipts
