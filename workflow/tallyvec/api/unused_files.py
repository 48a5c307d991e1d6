"""These functions find the files of a run folder that `clean` would delete, and delete nothing."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from tallyvec.schema.facts import GroupInputs
from tallyvec.sizes import format_size
from tallyvec.store.documents import find_document
from tallyvec.store.folder import FileSizes, Store
from tallyvec.store.layout import FILES, GROUPS, NodeFolder, is_partial, is_superseded
from tallyvec.store.manifest import Entry, History, Manifest
from tallyvec.store.ownership import spared_files, stages_in
from tallyvec.store.results import Result, superseded_files


def freeable(store: Store, manifest: Manifest) -> dict[str, int]:
    """Return the bytes that `clean` would free, and those that `clean --outdated` would."""
    files = own_files(store, manifest, spared_files)
    kept = histories_without(manifest, dropped_names(manifest))

    def size(outdated: bool) -> int:
        return sum(files[key] for key in unused_files(store, kept, files, outdated))

    return {"freeable_bytes": size(outdated=False), "outdated_bytes": size(outdated=True)}


def describe_freeable(freeable_bytes: int, outdated_bytes: int) -> str:
    """Say what the two kinds of `clean` would free."""
    whole = f"`tallyvec clean` would free {format_size(freeable_bytes)}"
    if not outdated_bytes:
        return f"{whole}. Nothing is outdated."
    return f"{whole}. With --outdated it frees {format_size(outdated_bytes)}, and keeps what the next update needs."


def dropped_names(manifest: Manifest, drop: Sequence[str] = ()) -> list[str]:
    """Return the names in `drop`, and those of the backups of replaced models that no `vectors.align_to` names."""
    backups = {name for name, history in manifest.named.items() if history.backup_of is not None}
    kept = histories_without(manifest, [*drop, *backups])
    runs = (run for history in kept for run in (*history.ended, history.unfinished) if run)
    needless = backups - {run.config.get("vectors", {}).get("align_to") for run in runs}
    return [name for name in manifest.named if name in drop or name in needless]


def histories_without(manifest: Manifest, names: Sequence[str]) -> list[History]:
    return [manifest.runs, *(history for name, history in manifest.named.items() if name not in names)]


def unused_files(store: Store, kept: Sequence[History], files: FileSizes, outdated: bool) -> set[str]:
    """Return those of the files that the kept runs' models do not need. With `outdated`, their updates count too."""
    entries = [entry for history in kept for entry in _kept_entries(history, outdated)]
    folders = {NodeFolder(entry.folder) for entry in entries}
    if outdated:
        folders.update(_current_groups(store, files, {entry.folder for entry in entries}))
    unused: set[str] = set()
    for folder, own in _by_folder(files):
        unused.update(own if folder not in folders else filter(is_partial, own))
        # Without a result, a run is unfinished there, and may reuse any of the files.
        if folder in folders and any(map(is_superseded, own)) and (last := Result.find(store, folder)):
            wanted = {folder.superseded(entry.fingerprint) for entry in entries if entry.folder == folder.path}
            superseded = superseded_files(store, own.keys() - wanted) - superseded_files(store, own.keys() & wanted)
            unused |= own.keys() & (superseded - last.files.keys())
    return unused


def own_files(store: Store, manifest: Manifest, excluded: Callable[..., set[str]]) -> FileSizes:
    """List the files of all nodes, without users' files, which `excluded` finds in each node's folder."""
    listed = (run.folder(name).stage for run in manifest.all_runs() for name in run.stages)
    stages = {FILES, GROUPS, *stages_in(store), *listed}
    listing = {key: size for stage in sorted(stages) for key, size in store.listing(stage).items()}
    for folder, own in _by_folder(listing):
        for key in excluded(store, folder, own, Result.find(store, folder)):
            listing.pop(key, None)
    return listing


def _by_folder(files: FileSizes) -> Iterator[tuple[NodeFolder, FileSizes]]:
    for folder, keys in itertools.groupby(sorted(files), NodeFolder.containing):
        yield folder, {key: files[key] for key in keys}


def _kept_entries(history: History, outdated: bool) -> Iterator[Entry]:
    yield from (run.reading for run in (*history.ended, history.unfinished) if run and run.reading)
    if history.unfinished:
        yield from history.unfinished.stages.values()
    keeps_intermediates = outdated and history.backup_of is None  # a backup is never updated
    for run in history.ended:
        for name, entry in run.stages.items():
            if keeps_intermediates or not (entry.intermediate and run.consumers(name)):
                yield entry


def _current_groups(store: Store, files: FileSizes, kept: set[str]) -> Iterator[NodeFolder]:
    """Yield the folders of what queries computed for groups, where all that it came from is kept."""
    for folder in {NodeFolder.containing(key) for key in files if key.startswith(f"{GROUPS}/")}:
        inputs = find_document(store, folder.inputs, GroupInputs)
        if inputs and kept.issuperset(inputs.folders):
            yield folder
