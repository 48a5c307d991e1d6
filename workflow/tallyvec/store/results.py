"""What says that work is finished: a receipt for each task, a result for each node. Both are written last."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from tallyvec.errors import DamagedError
from tallyvec.store.documents import Json
from tallyvec.store.folder import InvalidFileError, Listing, Store
from tallyvec.store.layout import NodeFolder, is_metadata, is_our_key, is_receipt, is_superseded
from tallyvec.store.metadata import parse_metadata
from tallyvec.store.typed import from_json, read_typed

T = TypeVar("T")


@dataclass(frozen=True)
class Receipt:
    """A finished task."""

    facts: Any
    files: Listing
    seconds: float = 0.0
    memory: int = 0  # the most RSS that its process was seen to have

    @staticmethod
    def read(store: Store, key: str) -> "Receipt":
        receipt = read_typed(store, key, Receipt)
        check_files(key, receipt.files)
        return receipt

    @staticmethod
    def find(store: Store, key: str) -> "Receipt | None":
        try:
            return Receipt.read(store, key)
        except DamagedError:
            return None


@dataclass(frozen=True)
class Result:
    """A finished node."""

    folder: str
    fingerprint: str
    edition: str  # changes where the same fingerprint is computed again with another plan
    tasks: int
    seconds: float
    facts: Json
    files: Listing
    lineage: dict[str, str] = field(default_factory=dict)  # by fingerprint, the edition of each inexact node above it
    warnings: tuple[str, ...] = ()

    def facts_as(self, kind: type[T]) -> T:
        return from_json(NodeFolder(self.folder).result, self.facts, kind)

    @staticmethod
    def read(store: Store, folder: NodeFolder) -> "Result":
        return _read_result(store, folder.result)

    @staticmethod
    def find(store: Store, folder: NodeFolder) -> "Result | None":
        return _find_result(store, folder.result)

    @staticmethod
    def find_own(store: Store, folder: NodeFolder, fingerprint: str) -> "Result | None":
        """The result of one of the nodes that share a folder, be it the last one there or a superseded one."""
        found = (_find_result(store, key) for key in (folder.result, folder.superseded(fingerprint)))
        return next((result for result in found if result and result.fingerprint == fingerprint), None)

    @staticmethod
    def read_own(store: Store, folder: NodeFolder, fingerprint: str) -> "Result":
        if own := Result.find_own(store, folder, fingerprint):
            return own
        Result.read(store, folder)  # raises where that one is damaged
        raise store.missing(folder.superseded(fingerprint))


def superseded_files(store: Store, keys: Iterable[str]) -> set[str]:
    """The superseded results among these keys, and the files that they list."""
    files: set[str] = set()
    for key in filter(is_superseded, keys):
        if result := _find_result(store, key):
            files.update([key], result.files)
    return files


def _read_result(store: Store, key: str) -> Result:
    result = read_typed(store, key, Result)
    if result.folder != NodeFolder.holding(key).path:
        raise InvalidFileError(key, "it is not the result of this folder")
    check_files(key, result.files)
    return result


def _find_result(store: Store, key: str) -> Result | None:
    try:
        return _read_result(store, key)
    except DamagedError:
        return None


@dataclass(frozen=True)
class Headway:
    """How far an unfinished node is, for `status`."""

    tasks: int  # expected in all
    retired: int  # finished, with no receipt left to show for it
    note: str


def check_files(key: str, files: Listing) -> None:
    """The folder may come from anyone, so a receipt or a result may list only files of its own node."""
    own = f"{NodeFolder.holding(key)}/"
    for file in files:
        if not (is_our_key(file) and file.startswith(own)):
            raise InvalidFileError(key, f"it lists {file[:200]!r}, which is no file of its stage")


def all_present(store: Store, files: Mapping[str, int], listing: Mapping[str, int]) -> bool:
    resized = (key for key, size in files.items() if listing.get(key) != size)
    return all(_is_annotated(store, key, listing) or _is_rewritten(store, key, listing) for key in resized)


def _is_rewritten(store: Store, key: str, listing: Mapping[str, int]) -> bool:
    """Whether a receipt has another size only because a second copy of its task wrote it, with other timings."""
    return is_receipt(key) and bool(listing.get(key)) and Receipt.find(store, key) is not None


def _is_annotated(store: Store, key: str, listing: Mapping[str, int]) -> bool:
    """Whether a file has another size only because a user added an attribute."""
    if not is_metadata(key) or not listing.get(key):
        return False
    try:
        parse_metadata(key, store.read(key))
    except DamagedError:
        return False
    return True
