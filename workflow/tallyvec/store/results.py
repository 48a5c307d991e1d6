"""A receipt records that a task is finished, and a result that a node is. Each is written after the files it lists."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tallyvec.errors import DamagedError
from tallyvec.store.arrays.metadata import read_metadata
from tallyvec.store.documents import Json, from_json, read_document, unseal
from tallyvec.store.folder import FileSizes, InvalidFileError, Store
from tallyvec.store.layout import NodeFolder, is_metadata, is_our_key, is_receipt, is_superseded, parent_of
from tallyvec.store.upgrade import upgrade_result

T = TypeVar("T")


@dataclass(frozen=True)
class Receipt:
    facts: Any  # what the task returned
    files: FileSizes
    seconds: float = 0.0
    memory: int = 0  # the peak RSS of its process

    @staticmethod
    def read(store: Store, key: str) -> "Receipt":
        receipt = read_document(store, key, Receipt)
        check_files(key, receipt.files)
        return receipt

    @staticmethod
    def find(store: Store, key: str) -> "Receipt | None":
        with contextlib.suppress(DamagedError):
            return Receipt.read(store, key)
        return None


@dataclass(frozen=True)
class Result:
    folder: str
    fingerprint: str
    edition: str  # a hash that tells apart two computations of one fingerprint, such as with different plans
    tasks: int
    seconds: float
    facts: Json
    files: FileSizes
    lineage: dict[str, str] = field(default_factory=dict)  # by fingerprint, the editions of the inexact nodes above
    warnings: tuple[str, ...] = ()

    def facts_as(self, kind: type[T]) -> T:
        return from_json(NodeFolder(self.folder).result, self.facts, kind)

    @staticmethod
    def read(store: Store, folder: NodeFolder, key: str | None = None) -> "Result":
        """Read the latest result in a folder, or the superseded one at `key`."""
        key = key or folder.result
        result = from_json(key, unseal(key, store.read(key)), Result, upgrade_result)
        if result.folder != folder.path:
            raise InvalidFileError(key, "it is not the result of this folder")
        check_files(key, result.files)
        return result

    @staticmethod
    def find(store: Store, folder: NodeFolder, key: str | None = None) -> "Result | None":
        with contextlib.suppress(DamagedError):
            return Result.read(store, folder, key)
        return None

    @staticmethod
    def find_own(store: Store, folder: NodeFolder, fingerprint: str) -> "Result | None":
        """Find the result with this fingerprint, latest or superseded, in a folder that several nodes may share."""
        found = (Result.find(store, folder, key) for key in (folder.result, folder.superseded(fingerprint)))
        return next((result for result in found if result and result.fingerprint == fingerprint), None)

    @staticmethod
    def read_own(store: Store, folder: NodeFolder, fingerprint: str) -> "Result":
        """Do as `find_own` does, but raise if the result is missing or damaged."""
        if own := Result.find_own(store, folder, fingerprint):
            return own
        Result.read(store, folder)  # raises if the latest is damaged
        raise store.missing(folder.superseded(fingerprint))


@dataclass(frozen=True)
class NodeProgress:
    """An unfinished node stores its progress, for `status` to read."""

    tasks: int  # expected in all
    retired: int  # finished tasks whose receipts have been deleted
    note: str


def superseded_files(store: Store, keys: Iterable[str]) -> set[str]:
    """Return the superseded results among these keys, and the files that they list."""
    files: set[str] = set()
    for key in filter(is_superseded, keys):
        if result := Result.find(store, NodeFolder.containing(key), key):
            files.update([key], result.files)
    return files


def check_files(key: str, files: FileSizes) -> None:
    """Refuse a receipt or result that lists a file outside its own node. A run folder may come from anyone."""
    own = f"{NodeFolder.containing(key)}/"
    for file in files:
        if not (is_our_key(file) and file.startswith(own)):
            raise InvalidFileError(key, f"it lists {file[:200]!r}, which is no file of its stage")


def all_present(store: Store, files: Mapping[str, int], listing: Mapping[str, int]) -> bool:
    """Return whether a listing has all these files, at their recorded sizes or harmlessly resized."""
    resized = (key for key, size in files.items() if listing.get(key) != size)
    return all(listing.get(key) and _is_harmlessly_resized(store, key) for key in resized)


def _is_harmlessly_resized(store: Store, key: str) -> bool:
    """Accept metadata to which a user added an attribute, and a receipt that a second copy of its task rewrote."""
    if is_metadata(key):
        with contextlib.suppress(DamagedError):
            return bool(read_metadata(store, parent_of(key)))
    return is_receipt(key) and Receipt.find(store, key) is not None
