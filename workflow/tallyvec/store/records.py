"""What says that work is finished: a record for each task, a result for each stage. Both are written last."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

from tallyvec.errors import DamagedError
from tallyvec.store.documents import Json, read_document, write_document
from tallyvec.store.folder import InvalidFileError, Store, is_our_key, stage_folder
from tallyvec.store.metadata import METADATA, parse_metadata

STAGES = ("tokenize", "vocab", "count", "reduce", "ppmi", "svd", "vectors")
RECORD = ".done.json"


def record_key(task_path: str) -> str:
    return task_path.replace("/data.zarr/", "/done/") + RECORD


def is_scratch(key: str) -> bool:
    return "/scratch/" in key


def all_present(store: Store, files: Mapping[str, int], listing: Mapping[str, int]) -> bool:
    return all(listing.get(key) == size or _is_annotated(store, key, listing) for key, size in files.items())


def _is_annotated(store: Store, key: str, listing: Mapping[str, int]) -> bool:
    """Whether a file has another size only because a user added an attribute."""
    if not key.endswith(METADATA) or not listing.get(key):
        return False
    try:
        parse_metadata(key, store.read(key))
    except DamagedError:
        return False
    return True


def read_record(store: Store, key: str) -> Json:
    """A record or a result. The folder may come from anyone, so it may list only files of its own stage."""
    record = read_document(store, key)
    if not isinstance(record.get("files"), dict) or not isinstance(record.get("facts"), dict):
        raise InvalidFileError(key, "it is not a record of tallyvec's")
    for file in record["files"]:
        if not is_our_key(file) or stage_folder(file) != stage_folder(key):
            raise InvalidFileError(key, f"it lists {file[:200]!r}, which is no file of its stage")
    return record


def find_record(store: Store, key: str) -> Json | None:
    try:
        return read_record(store, key)
    except DamagedError:
        return None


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
        key = f"{folder}/result.json"
        record = read_record(store, key)
        if record.keys() != {field.name for field in fields(Result)} or record["folder"] != folder:
            raise InvalidFileError(key, "it is not the result of this folder")
        return Result(**record)

    @staticmethod
    def find(store: Store, folder: str) -> "Result | None":
        try:
            return Result.read(store, folder)
        except DamagedError:
            return None
