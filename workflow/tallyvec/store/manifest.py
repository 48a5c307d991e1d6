"""The manifest is the file at the top of a run folder. It lists the runs, and the nodes that make up each."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from tallyvec.errors import ConfigError, DamagedError, InputError, StorageError
from tallyvec.store.documents import MALFORMED, Json, from_json, seal, to_json, unseal
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import MANIFEST, NODE_FOLDER, UNFINISHED_SAVE, NodeFolder
from tallyvec.store.ownership import stages_in
from tallyvec.store.upgrade import upgrade_manifest, upgrade_run

FORMAT_VERSION = 3
_OPENING = b'{"format"'
_NAMES_SHOWN = 20


# Users' pickles name this module, `Entry`, `Run` and their fields.
@dataclass
class Entry:
    """An entry describes one node of a run, fully enough that `status` and `clean` need no stage's code."""

    folder: str
    fingerprint: str
    inputs: list[str]  # the names of nodes
    intermediate: bool
    tasks: int = 0
    seconds: float = 0.0


@dataclass
class Run:
    config: Json
    versions: dict[str, str]
    started: str
    stages: dict[str, Entry]  # by the node's name, each after its inputs
    reading: Entry | None = None  # the record of its corpus files, which is no stage. Older and saved runs have none.

    def folder(self, node: str) -> NodeFolder:
        return NodeFolder(self.stages[node].folder)

    def consumers(self, node: str) -> list[str]:
        return [name for name, entry in self.stages.items() if node in entry.inputs]

    def upgraded(self) -> "Run":
        """Return a deep copy in today's format, for a run that came from a pickle and not from a manifest."""
        return from_json(MANIFEST, to_json(self), Run, upgrade_run)


@dataclass
class History:
    """A history holds the runs of one name."""

    latest: Run | None = None  # the last that finished, perhaps with `until`
    complete: Run | None = None  # the last that has every node of its config
    unfinished: Run | None = None
    refusal: str | None = None  # the error in its config or input that stopped the unfinished run
    backup_of: str | None = None  # the name under which a later run replaced this model

    @property
    def ended(self) -> list[Run]:
        return [run for run in (self.latest, self.complete) if run]

    @property
    def current(self) -> Run | None:
        return self.unfinished or self.latest


@dataclass
class Manifest:
    runs: History = field(default_factory=History)  # those without a name
    named: dict[str, History] = field(default_factory=dict)  # in the order in which they were last run
    last_was_named: bool = False

    @staticmethod
    def read(store: Store) -> "Manifest":
        try:
            content = store.read(MANIFEST)
        except DamagedError:
            with contextlib.suppress(DamagedError):
                store.read(UNFINISHED_SAVE)
                raise InputError(
                    f"{store!r} is half saved: `save` was interrupted, or has not ended. Save the model there again."
                ) from None
            if any(stages_in(store)):
                raise
            raise InputError(
                f"{store!r} holds no run. Give the `output` folder of a config that has been run."
            ) from None
        return _parse(store, content)

    @staticmethod
    def read_or_start(store: Store) -> "Manifest":
        """Read the manifest, or start an empty one. A run finds finished nodes by their fingerprints either way."""
        content = b""
        try:
            content = store.read(MANIFEST)
            return _parse(store, content)
        except DamagedError as damage:
            if b'"named":{"' in content:
                raise StorageError(
                    f"{store!r}/{MANIFEST} is damaged ({damage.reason}), and only it lists the named runs. Restore it "
                    "from a backup. Or delete it and run each name's config again, which reuses the finished work."
                ) from None
            return Manifest()

    def write(self, store: Store) -> None:
        document = {"format": "tallyvec", "format_version": FORMAT_VERSION} | to_json(self)
        store.write_durably(MANIFEST, seal(MANIFEST, document))

    @property
    def histories(self) -> list[History]:
        return [self.runs, *self.named.values()]

    @property
    def newest(self) -> History:
        """Return the history of the run that began last."""
        return self.histories[-1] if self.last_was_named or not self.runs.current else self.runs

    def all_runs(self) -> Iterator[Run]:
        for history in self.histories:
            yield from filter(None, (*history.ended, history.unfinished))

    def resume(self, name: str | None) -> History:
        """Return the history that a new run of this name adds to, and make it the newest."""
        self.last_was_named = name is not None
        if name is None:
            return self.runs
        history = self.named[name] = self.named.pop(name, History())
        if history.backup_of is not None:
            raise ConfigError(
                f"name: {name!r} holds the model that the last run named {history.backup_of!r} replaced. "
                "Choose another name."
            )
        return history

    def back_up(self, name: str, run: Run) -> str:
        """Keep a replaced run as the only backup of its name, and return the backup's name."""
        backup = f"{name}~"
        while backup in self.named and self.named[backup].backup_of != name:  # a user's own name may end in ~
            backup += "~"
        self.named = {each: history for each, history in self.named.items() if history.backup_of != name}
        self.named[backup] = History(latest=run, backup_of=name)
        self.named[name] = self.named.pop(name)
        return backup

    def history_of(self, name: str) -> History:
        if name not in self.named:
            names = ", ".join(map(repr, list(self.named)[-_NAMES_SHOWN:]))
            known = f"The names are {names}" if names else "No run here has a name"
            raise InputError(f"No run is named {name!r}. {known}; `name:` in a config gives one.")
        return self.named[name]

    def latest(self, name: str | None) -> Run | None:
        """Return the last finished run of a name. For None, that is the last unnamed run, or else the last of all."""
        histories = (self.runs, *reversed(self.named.values())) if name is None else [self.history_of(name)]
        return next((history.latest for history in histories if history.latest), None)


def _parse(store: Store, content: bytes) -> Manifest:
    # A foreign or newer manifest must not be taken for a damaged one, which a run would replace.
    opens_like_ours = _OPENING.startswith(content[: len(_OPENING)].strip(b"\0"))
    if not (opens_like_ours or b'"crc32c"' in content or b'"format_version"' in content):
        raise ConfigError(f"{store!r}/{MANIFEST} was not written by tallyvec. Move it, or choose another output.")
    version = 0
    with contextlib.suppress(*MALFORMED):
        version = max(version, json.loads(content)["format_version"])
    if version > FORMAT_VERSION:
        raise ConfigError(
            f"{store!r} has format version {version}, and this tallyvec reads up to version {FORMAT_VERSION}. "
            f"Upgrade tallyvec to open it. (If no newer one wrote it, {MANIFEST} is damaged: delete it and run again.)"
        )
    manifest = from_json(MANIFEST, unseal(MANIFEST, content), Manifest, upgrade_manifest)
    entries = (entry for run in manifest.all_runs() for entry in (*run.stages.values(), run.reading) if entry)
    if not all(NODE_FOLDER.fullmatch(entry.folder) for entry in entries):
        raise InvalidFileError(MANIFEST, "it describes no run within this folder")
    return manifest
