"""Looking after a run folder: its status, verifying it, and cleaning it. All follow from the manifest's graphs."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tallyvec.errors import DamagedError, StorageError
from tallyvec.stages.first_format import complete_entries
from tallyvec.store.checking import Checker, mark_damaged
from tallyvec.store.documents import Json
from tallyvec.store.folder import MISSING, Listing, Store
from tallyvec.store.layout import MANIFEST, NodeFolder, is_partial, is_receipt
from tallyvec.store.lock import current_holder, holding
from tallyvec.store.manifest import History, Manifest, Run
from tallyvec.store.ownership import foreign_files, spared_files, stages_in
from tallyvec.store.results import Headway, Receipt, Result, all_present
from tallyvec.store.typed import find_typed

Exceptions = Callable[[Store, NodeFolder, Listing, Result | None], set[str]]
_CHECKING_THREADS = 4


def _read_manifest(store: Store) -> Manifest:
    manifest = Manifest.read(store)
    for run in manifest.all_runs():
        complete_entries(run)
    return manifest


def status(store: Store, name: str | None = None) -> Json:
    """A run's progress, and all the names. Without a name: the run at work, or else the one that `open` gives."""
    manifest = _read_manifest(store)
    holder = current_holder(store)

    def state_of(history: History) -> str:
        if not history.unfinished:
            return "finished"
        return "running" if holder and history is manifest.newest else "interrupted"

    shown = manifest.under(name) if name is not None else _default_history(manifest)
    run = shown.unfinished or shown.latest
    named = [
        {"name": each, "state": state_of(history), "started": last.started}
        for each, history in manifest.named.items()
        if (last := history.unfinished or history.latest)
    ]
    return {
        "name": run.config.get("name") if run else None,
        "state": state_of(shown) if run else "empty",
        "started": run.started if run else None,
        "holder": {key: holder[key] for key in ("host", "pid", "since")} if holder else None,
        "stages": _node_rows(store, run, state_of(shown)) if run else [],
        "named": named,
    }


def _default_history(manifest: Manifest) -> History:
    has_unnamed = manifest.runs.latest or manifest.runs.unfinished
    return manifest.runs if has_unnamed and not manifest.newest.unfinished else manifest.newest


def _node_rows(store: Store, run: Run, run_state: str) -> list[Json]:
    found = store.map(lambda name: _node_row(store, name, run, run_state), run.stages)
    rows = dict(zip(run.stages, found, strict=True))
    for name, row in reversed(rows.items()):
        has_served = any(rows[consumer]["state"] in ("done", "cleaned") for consumer in run.consumers(name))
        if run.stages[name].intermediate and not row["bytes"] and has_served:
            row["state"] = "cleaned"
    return list(rows.values())


def _node_row(store: Store, name: str, run: Run, run_state: str) -> Json:
    folder = run.folder(name)
    listing = store.listing(folder.path)
    result = Result.find(store, folder)
    if not result:
        spared = spared_files(store, folder, listing, None)
        listing = {key: size for key, size in listing.items() if key not in spared}
    row = {"name": name, "state": "waiting", "done": 0, "tasks": None, "bytes": sum(listing.values()), "note": ""}
    if result and result.fingerprint == run.stages[name].fingerprint:
        state = "done" if all_present(store, result.files, listing) else "damaged"
        return row | {"state": state, "done": result.tasks, "tasks": result.tasks}
    if headway := find_typed(store, folder.progress, Headway):
        done = max(0, headway.retired + sum(map(is_receipt, listing)))
        state = "running" if run_state == "running" else "partial"
        return row | {"state": state, "done": done, "tasks": max(done, headway.tasks), "note": headway.note}
    if listing and run_state == "finished":
        return row | {"state": "replaced" if result else "damaged"}  # by a run on other files
    return row


def verify(store: Store) -> Json:
    """Check every file against its checksum and the receipts, and mark the damaged ones for the next run."""
    damaged: dict[str, str] = {}
    try:
        manifest = _read_manifest(store)
    except DamagedError as damage:
        manifest = Manifest()
        damaged[MANIFEST] = damage.reason

    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(holding(store))
            can_mark = True
        except StorageError:  # a read-only copy can still be checked
            can_mark = False
        files = _files_but(store, manifest, foreign_files)
        present = {key: size for key, size in files.items() if not is_partial(key)}
        with ThreadPoolExecutor(_CHECKING_THREADS) as pool:
            faults = list(filter(None, pool.map(Checker(store).damage, sorted(present))))
        for fault in faults:
            damaged[fault.key] = fault.reason
            if can_mark:
                mark_damaged(store, fault)
        expected = {*_listed_files(store, present), *_expected_results(manifest, present)}
        damaged |= dict.fromkeys(expected - present.keys(), MISSING)
    return {
        "files": len(present) + 1,
        "bytes": sum(present.values()),
        "damaged": [{"file": key, "reason": reason} for key, reason in sorted(damaged.items())],
    }


def _listed_files(store: Store, present: Listing) -> Iterator[str]:
    """Those that a receipt or a result lists. A lasting receipt outlives its task's scratch."""
    keys = [key for key in present if is_receipt(key) or key == NodeFolder.holding(key).result]
    for key, receipt in zip(keys, store.map(lambda key: Receipt.find(store, key), keys), strict=True):
        folder = NodeFolder.holding(key)
        if receipt:  # a result reads as one too
            yield from (file for file in receipt.files if folder.is_scratch(key) or not folder.is_scratch(file))


def _expected_results(manifest: Manifest, present: Listing) -> Iterator[str]:
    unfinished = (history.unfinished for history in manifest.histories if history.unfinished)
    begun = {run.folder(name) for run in unfinished for name in run.stages}
    for run in (run for history in manifest.histories for run in history.ended):
        for name, entry in run.stages.items():
            folder = run.folder(name)
            is_freed = entry.intermediate and folder.plan not in present
            if not is_freed and folder not in begun:
                yield folder.result


def clean(store: Store, drop: Sequence[str] = ()) -> Json:
    """Under each name, keep the last run's model, the last complete one and unfinished work. `drop` forgets names."""
    Manifest.read(store)  # before the hold, which would make the folder
    with holding(store, when_full=True):
        manifest = _read_manifest(store)
        files = _files_but(store, manifest, spared_files)
        if drop:
            for name in dict.fromkeys(drop):
                manifest.under(name)  # raises for an unknown one
                del manifest.named[name]
            manifest.write(store)
        kept = {folder for history in manifest.histories for folder in _kept_folders(history)}
        doomed = [key for key in files if NodeFolder.holding(key) not in kept or is_partial(key)]
        store.delete_surely(sorted(doomed, key=lambda key: not _vouches_for_others(key)))
    freed = sum(files[key] for key in doomed)
    return {"files": len(doomed), "freed_bytes": freed, "kept_bytes": sum(files.values()) - freed}


def _kept_folders(history: History) -> Iterator[NodeFolder]:
    if history.unfinished:
        yield from map(history.unfinished.folder, history.unfinished.stages)
    for run in history.ended:
        for name, entry in run.stages.items():
            if not (entry.intermediate and run.consumers(name)):
                yield run.folder(name)


def _vouches_for_others(key: str) -> bool:
    folder = NodeFolder.holding(key)
    return key in (folder.plan, folder.result) or is_receipt(key)


def _files_but(store: Store, manifest: Manifest, exceptions: Exceptions) -> Listing:
    stages = {*stages_in(store), *(run.folder(name).stage for run in manifest.all_runs() for name in run.stages)}
    listing = {key: size for stage in sorted(stages) for key, size in store.listing(stage).items()}
    for folder, keys in itertools.groupby(sorted(listing), NodeFolder.holding):
        for key in exceptions(store, folder, {key: listing[key] for key in keys}, Result.find(store, folder)):
            listing.pop(key, None)
    return listing
