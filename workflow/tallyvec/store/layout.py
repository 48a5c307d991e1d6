"""These are the names of a run folder's files. A key is a file's path within the folder."""

import re
from dataclasses import dataclass

MANIFEST = "tallyvec-run.json"
LOCK = "tallyvec-run.lock"
HOLDER = "tallyvec-holder.json"
UNFINISHED_SAVE = "tallyvec-saving"  # marks a folder that `save` has begun and not ended
LEASES = "tallyvec-leases"
GROUPS = "groups"  # laid out like a stage's folder, but written by queries, and listed in no manifest
FILES = "files"  # laid out like a stage's folder too, with a record of each version of the corpus that was read
METADATA = "zarr.json"
PARTIAL = ".tallyvec-partial"  # ends the name of a file that is still being written
FIT_TEXTS_PREFIX = "tallyvec-texts-"
FIT_TEXTS = re.compile(rf"{FIT_TEXTS_PREFIX}[0-9a-f]{{32}}\.jsonl$")  # the file in which `fit` holds its texts

STAGE = re.compile(r"[a-z]+")
NODE_FOLDER = re.compile(rf"{STAGE.pattern}/[0-9a-f]{{16}}")
_RECEIPT = ".done.json"
_RECEIPT_BATCH = ".batch.json"
BLOB = ".blob"
_SUPERSEDED = re.compile(rf"{NODE_FOLDER.pattern}/result-[0-9a-f]{{16}}\.json")
# tallyvec's own keys match this. Any other file is a user's, and is never listed or deleted.
_OUR_KEY = re.compile(
    rf"(?:{NODE_FOLDER.pattern}/"
    r"(?:(?:plan|progress|result(?:-[0-9a-f]{16})?|inputs)\.json"
    r"|(?:data\.zarr|bundles|done|scratch)/(?:[\w-]+/)*"
    r"(?:zarr\.json|c(?:\.\d+)+|[\w-]+\.(?:(?:done|batch|state)\.json|blob)))"
    rf"|{LEASES}/\d+\.json)"
    rf"(?:\.[0-9a-f]{{8}}{re.escape(PARTIAL)})?"
)
_LEAVES_FOLDER = re.compile(r"(^|/)\.{0,2}(/|$)|[\\:\0]")


@dataclass(frozen=True)
class NodeFolder:
    """A node's folder, STAGE/FINGERPRINT, gives the keys of its files."""

    path: str

    @classmethod
    def named(cls, stage: str, fingerprint: str) -> "NodeFolder":
        if not STAGE.fullmatch(stage):
            raise ValueError(f"a stage's name is small letters, not {stage!r}")
        return cls(f"{stage}/{fingerprint}")

    @classmethod
    def containing(cls, key: str) -> "NodeFolder":
        return cls("/".join(key.split("/", 2)[:2]))

    def __str__(self) -> str:
        return self.path

    @property
    def stage(self) -> str:
        return self.path.partition("/")[0]

    @property
    def data(self) -> str:
        return f"{self.path}/data.zarr"

    @property
    def scratch(self) -> str:
        return f"{self.path}/scratch"

    @property
    def plan(self) -> str:
        return f"{self.path}/plan.json"

    @property
    def progress(self) -> str:
        return f"{self.path}/progress.json"

    @property
    def result(self) -> str:
        return f"{self.path}/result.json"

    def superseded(self, fingerprint: str) -> str:
        """Return the key of an earlier result in this folder. Corpora share a tokenize folder, to reuse shards."""
        return f"{self.path}/result-{fingerprint}.json"

    @property
    def inputs(self) -> str:
        return f"{self.path}/inputs.json"

    def is_data(self, key: str) -> bool:
        return key.startswith(f"{self.data}/")

    def is_scratch(self, key: str) -> bool:
        return key.startswith(f"{self.scratch}/")

    def is_lasting(self, key: str) -> bool:
        """Return whether a file that was written for the node belongs to its result."""
        is_temporary = self.is_scratch(key) or key == self.progress or is_superseded(key)
        return key.startswith(f"{self.path}/") and not is_temporary

    def receipts(self, path: str) -> str:
        """Return the path for the receipts of the tasks at and below `path`. They are kept out of data.zarr."""
        return f"{self.path}/done{path.removeprefix(self.data)}" if self.is_data(path) else path

    def receipt(self, task_path: str) -> str:
        return self.receipts(task_path) + _RECEIPT

    def receipt_batch(self, name: str) -> str:
        return f"{self.path}/done/{name}{_RECEIPT_BATCH}"

    def bundled(self, path: str) -> str:
        """Return the path for a task's bundle of arrays. It is kept out of data.zarr, since Zarr cannot open it."""
        return f"{self.path}/bundles{path.removeprefix(self.data)}" if self.is_data(path) else path

    def block_name(self, task_path: str) -> str:
        """Return a task's path without the folders that all of the node's tasks share."""
        if self.is_scratch(task_path):
            return task_path.removeprefix(f"{self.scratch}/").partition("/")[2]
        return task_path.removeprefix(f"{self.data}/")

    def groups_above(self, key: str) -> list[str]:
        """Return the Zarr groups that contain the array of this file."""
        return [folder for folder in folders_above(parent_of(key)) if folder == self.data or self.is_data(folder)]


def is_our_key(key: str) -> bool:
    return _OUR_KEY.fullmatch(key) is not None


def belongs_to_runs(key: str) -> bool:
    """Return whether a file in the output lies where runs write, so that a corpus's pattern must not match it."""
    return re.match(rf"tallyvec-|{NODE_FOLDER.pattern}/", key) is not None


def leaves_folder(key: str) -> bool:
    return _LEAVES_FOLDER.search(key) is not None


def is_receipt(key: str) -> bool:
    return key.endswith(_RECEIPT)


def is_receipt_batch(key: str) -> bool:
    return key.endswith(_RECEIPT_BATCH)


def is_superseded(key: str) -> bool:
    return _SUPERSEDED.fullmatch(key) is not None


def is_partial(key: str) -> bool:
    return key.endswith(PARTIAL)


def is_metadata(key: str) -> bool:
    return key.endswith(f"/{METADATA}")


def metadata_key(path: str) -> str:
    return f"{path}/{METADATA}"


def blob_key(path: str) -> str:
    return path + BLOB


def checkpoint_key(path: str) -> str:
    return f"{path}/after.state.json"


def parent_of(key: str) -> str:
    return key.rpartition("/")[0]


def folders_above(key: str) -> list[str]:
    """Return the folders that contain a key, from the top down."""
    names = key.split("/")
    return ["/".join(names[:depth]) for depth in range(1, len(names))]
