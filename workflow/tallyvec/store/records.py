"""What says that work is finished: a record for each task, a result for each stage. Both are written last."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from tallyvec.errors import DamagedError
from tallyvec.store.arrays import checked_chunk
from tallyvec.store.documents import Json, find_document, read_document, unseal, write_document
from tallyvec.store.folder import Store

STAGES = ("tokenize", "vocab", "count", "reduce", "ppmi", "svd", "vectors")
RECORD = ".done.json"


def record_key(task_path: str) -> str:
    return task_path.replace("/data.zarr/", "/done/") + RECORD


def is_scratch(key: str) -> bool:
    return "/scratch/" in key


def all_present(files: Mapping[str, int], listing: Mapping[str, int]) -> bool:
    return all(listing.get(key) == size for key, size in files.items())


def check_file(store: Store, key: str) -> None:
    """Raise DamagedError unless the file matches its checksum."""
    (unseal if key.endswith(".json") else checked_chunk)(key, store.read(key))


def mark_damaged(store: Store, key: str) -> None:
    """Empty a file that fails its check. A listing then shows it, and unlike a missing chunk, Zarr refuses it too."""
    try:
        check_file(store, key)
    except DamagedError as damage:
        if damage.reason != "it is missing":
            store.write(key, b"")


@dataclass(frozen=True)
class Result:
    """A finished stage."""

    folder: str
    fingerprint: str
    edition: str  # changes where the same fingerprint is computed again with other blocks
    basis: dict[str, str]  # the editions of its inputs
    tasks: int
    seconds: float
    facts: Json
    files: dict[str, int]

    @property
    def data(self) -> str:
        return f"{self.folder}/data.zarr"

    def write(self, store: Store) -> None:
        write_document(store, f"{self.folder}/result.json", asdict(self))

    @staticmethod
    def read(store: Store, folder: str) -> "Result":
        return Result(**read_document(store, f"{folder}/result.json"))

    @staticmethod
    def find(store: Store, folder: str) -> "Result | None":
        document = find_document(store, f"{folder}/result.json")
        return Result(**document) if document else None
