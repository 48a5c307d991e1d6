"""The file at the top of a run folder, which says which stage folders make up each run."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from tallyvec.errors import ConfigError, DamagedError, InputError
from tallyvec.store.documents import Json, unseal, write_document
from tallyvec.store.folder import STAGE_FOLDER, InvalidFileError, Store

FORMAT_VERSION = 2
MANIFEST = "tallyvec-run.json"


@dataclass
class Run:
    config: Json
    versions: dict[str, str]
    started: str
    stages: dict[str, Json] = field(default_factory=dict)  # folder, fingerprint and, once ended, tasks and seconds

    def folder(self, stage: str) -> str:
        return self.stages[stage]["folder"]


@dataclass
class Manifest:
    latest: Run | None = None  # the last run that ended
    complete: Run | None = None  # the last run that has vectors
    unfinished: Run | None = None

    @classmethod
    def read(cls, store: Store) -> Self:
        try:
            content = store.read(MANIFEST)
        except DamagedError:
            if store.listing("vocab"):
                raise
            raise InputError(
                f"{store!r} holds no run. Give the `output` folder of a config that has been run."
            ) from None
        _refuse_unknown(store, content)
        document = unseal(MANIFEST, content)
        try:
            runs = {name: Run(**run) for name, run in document["runs"].items() if run}
            folders = [run.folder(stage) for run in runs.values() for stage in run.stages]
            if all(map(STAGE_FOLDER.fullmatch, folders)):
                return cls(**runs)
        except (LookupError, TypeError, AttributeError):
            pass
        raise InvalidFileError(MANIFEST, "it describes no run within this folder")

    @classmethod
    def read_or_start(cls, store: Store) -> Self:
        """For a run: finished stages are found by their fingerprints, so a lost manifest costs no work."""
        try:
            return cls.read(store)
        except (DamagedError, InputError):
            return cls()

    def write(self, store: Store) -> None:
        write_document(store, MANIFEST, {"format": "tallyvec", "format_version": FORMAT_VERSION, "runs": asdict(self)})


def _refuse_unknown(store: Store, content: bytes) -> None:
    """Stop at a manifest that must not be taken for a damaged one of ours, and replaced."""
    if not (
        b'{"format"'.startswith(content[:9].strip(b"\0")) or b'"crc32c"' in content or b'"format_version"' in content
    ):
        raise ConfigError(f"{store!r}/{MANIFEST} was not written by tallyvec. Move it, or choose another output.")
    try:
        document: Any = json.loads(content)
    except ValueError:
        return
    version = document.get("format_version") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ConfigError(
            f"{store!r} has format version {version}, and this tallyvec reads up to version {FORMAT_VERSION}. "
            f"Upgrade tallyvec to open it. (If no newer one wrote it, {MANIFEST} is damaged: delete it and run again.)"
        )
