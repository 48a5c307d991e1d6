"""`status`, `verify` and `clean` look after a run folder. They go by the manifest, and need no stage's code."""

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tallyvec.api.unused_files import dropped_names, freeable, histories_without, own_files, unused_files
from tallyvec.errors import DamagedError, StorageError
from tallyvec.store.checking import FileChecker, mark_damaged
from tallyvec.store.documents import Json, find_document
from tallyvec.store.folder import MISSING, FileSizes, Store
from tallyvec.store.layout import FIT_TEXTS, GROUPS, MANIFEST, NodeFolder, is_partial, is_receipt, is_superseded
from tallyvec.store.lock import FolderLock, current_holder, locked
from tallyvec.store.manifest import History, Manifest, Run
from tallyvec.store.ownership import foreign_files, spared_files
from tallyvec.store.results import NodeProgress, Receipt, Result, all_present

_CHECKING_THREADS = 4


def status(store: Store, name: str | None = None) -> Json:
    """Return one run's progress, and list the named runs. The default is the unfinished run, or that of `open`."""
    manifest = Manifest.read(store)
    holder = current_holder(store)

    def state_of(history: History) -> str:
        if not history.unfinished:
            return "finished"
        if history.refusal:
            return "refused"
        return "running" if holder and history is manifest.newest else "interrupted"

    shown = manifest.runs if manifest.runs.current and not manifest.newest.unfinished else manifest.newest
    if name is not None:
        shown = manifest.history_of(name)
    run = shown.current
    named = [
        {"name": each, "state": state_of(history), "started": last.started}
        for each, history in manifest.named.items()
        if (last := history.current)
    ]
    return {
        "name": next((each for each, history in manifest.named.items() if history is shown), None),
        "state": state_of(shown) if run else "empty",
        "refusal": shown.refusal,
        "started": run.started if run else None,
        "holder": {key: holder[key] for key in ("host", "pid", "since")} if holder else None,
        "stages": _node_rows(store, run, state_of(shown)) if run else [],
        "named": named,
        **freeable(store, manifest),
    }


def _node_rows(store: Store, run: Run, run_state: str) -> list[Json]:
    found = store.map(lambda name: _node_row(store, name, run, run_state), run.stages)
    rows = dict(zip(run.stages, found, strict=True))
    for name, row in reversed(rows.items()):
        was_used = any(rows[consumer]["state"] in ("done", "cleaned") for consumer in run.consumers(name))
        if run.stages[name].intermediate and not row["bytes"] and was_used:
            row["state"] = "cleaned"
    return list(rows.values())


def _node_row(store: Store, name: str, run: Run, run_state: str) -> Json:
    folder = run.folder(name)
    listing = store.listing(folder.path)
    result = Result.find(store, folder)
    if folder.superseded(run.stages[name].fingerprint) in listing:
        result = Result.find_own(store, folder, run.stages[name].fingerprint) or result
    if not result:
        spared = spared_files(store, folder, listing, None)
        listing = {key: size for key, size in listing.items() if key not in spared}
    row = {"name": name, "state": "waiting", "done": 0, "tasks": None, "bytes": sum(listing.values()), "note": ""}
    if result and result.fingerprint == run.stages[name].fingerprint:
        state = "done" if all_present(store, result.files, listing) else "damaged"
        return row | {"state": state, "done": result.tasks, "tasks": result.tasks}
    if progress := find_document(store, folder.progress, NodeProgress):
        done = max(0, progress.retired + sum(map(is_receipt, listing)))
        state = "running" if run_state == "running" else "partial"
        return row | {"state": state, "done": done, "tasks": max(done, progress.tasks), "note": progress.note}
    if listing and run_state == "finished":
        return row | {"state": "cleaned" if result else "damaged"}  # the result is that of a run on other files
    return row


def verify(store: Store) -> Json:
    """Check every file against its checksum and the receipts, and mark the damaged ones for the next run.

    A group's damaged arrays are deleted instead, since no run repairs them. The next query computes them again.
    """
    damaged: dict[str, str] = {}
    try:
        manifest = Manifest.read(store)
    except DamagedError as damage:
        manifest = Manifest()
        damaged[MANIFEST] = damage.reason

    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(locked(store))
            can_mark = True
        except StorageError:  # a read-only copy can still be checked
            can_mark = False
        files = own_files(store, manifest, foreign_files)
        present = {key: size for key, size in files.items() if not is_partial(key)}
        with ThreadPoolExecutor(_CHECKING_THREADS) as pool:
            faults = list(filter(None, pool.map(FileChecker(store).damage, sorted(present))))
        for fault in faults:
            damaged[fault.key] = fault.reason
            if can_mark:
                mark_damaged(store, fault)
        expected = {*_listed_files(store, present), *_expected_results(manifest, present)}
        damaged |= dict.fromkeys(expected - present.keys(), MISSING)
        if can_mark:
            groups = {folder for folder in map(NodeFolder.containing, damaged) if folder.stage == GROUPS}
            store.delete(key for key in files if NodeFolder.containing(key) in groups)
    return {
        "files": len(present) + 1,
        "bytes": sum(present.values()),
        "damaged": [{"file": key, "reason": reason} for key, reason in sorted(damaged.items())],
    }


def _listed_files(store: Store, present: FileSizes) -> Iterator[str]:
    """Yield the files that a receipt or a result lists, except scratch files that have rightly been deleted since."""
    keys = [key for key in present if is_receipt(key) or key == NodeFolder.containing(key).result]
    for key, receipt in zip(keys, store.map(lambda key: Receipt.find(store, key), keys), strict=True):
        folder = NodeFolder.containing(key)
        if receipt:  # a result has the fields of a receipt
            yield from (file for file in receipt.files if folder.is_scratch(key) or not folder.is_scratch(file))


def _expected_results(manifest: Manifest, present: FileSizes) -> Iterator[str]:
    """Yield the key of each result that a finished run has, unless it was freed or a later run is redoing it."""
    unfinished = (history.unfinished for history in manifest.histories if history.unfinished)
    begun = {run.folder(name) for run in unfinished for name in run.stages}
    for run in (run for history in manifest.histories for run in history.ended):
        if run.reading:
            yield NodeFolder(run.reading.folder).result
        for name, entry in run.stages.items():
            folder = run.folder(name)
            is_freed = entry.intermediate and folder.plan not in present
            if not (is_freed or folder in begun or folder.superseded(entry.fingerprint) in present):
                yield folder.result


def clean(store: Store, drop: Sequence[str] = (), outdated: bool = False) -> Json:
    """Delete everything except each name's latest model, its last complete one and its unfinished work.

    The runs named in `drop` are deleted too, and so are the backups `NAME~` of replaced models and groups' arrays.
    With `outdated`, the kept runs also keep their intermediate results and their groups' arrays.
    """
    Manifest.read(store)  # before the lock, which would create the folder
    with locked(store, when_full=True) as lock:
        manifest = Manifest.read(store)
        for name in drop:
            manifest.history_of(name)  # raises for an unknown one
        dropped = dropped_names(manifest, drop)
        remove_texts(store)
        files = own_files(store, manifest, spared_files)
        staying = histories_without(manifest, dropped)
        resized = _record_hashes(store, [each for each in staying if not outdated or each.backup_of is not None])
        kept = _delete_unused(store, manifest.histories, files | resized, outdated)  # first, to make room on the disk
        if dropped:
            manifest.named = {name: history for name, history in manifest.named.items() if name not in dropped}
            lock.check()
            manifest.write(store)
            kept = _delete_unused(store, staying, kept, outdated)
    freed = {"files": len(files) - len(kept), "freed_bytes": sum(files.values()) - sum(kept.values())}
    return freed | {"kept_bytes": sum(kept.values()), "dropped": dropped}


def _record_hashes(store: Store, histories: Sequence[History]) -> FileSizes:
    """Record the SHA-256 of these runs' tokens, which `methods` could not compute once they are freed."""
    from tallyvec.model.methods.checksum import record_sha256
    from tallyvec.model.stored.run import StoredRun

    resized: FileSizes = {}
    for history in histories:
        for run in history.ended:
            resized |= record_sha256(StoredRun(store, run))
    return resized


def remove_texts(store: Store, lock: FolderLock | None = None) -> None:
    """Delete the texts that `fit` put into an output. The caller must have the lock, which is checked if given."""
    if lock:
        lock.check()  # if the lease ran out, the texts there are another run's
    if found := list(filter(FIT_TEXTS.fullmatch, store.children())):
        store.delete(found)
        if left := store.children().keys() & found:  # a bulk delete succeeds even if the store refuses a file
            raise StorageError(f"{store!r} refused to delete {min(left)}, which holds raw texts. Allow deleting there.")


def _delete_unused(store: Store, kept: Sequence[History], files: FileSizes, outdated: bool) -> FileSizes:
    """Delete those of the files that no kept run needs, and return the rest."""
    doomed = unused_files(store, kept, files, outdated)
    store.delete_surely(sorted(doomed, key=lambda key: (not _describes_others(key), key)))
    return {key: size for key, size in files.items() if key not in doomed}


def _describes_others(key: str) -> bool:
    """Return whether a file says that others exist. It is deleted first, in case `clean` is interrupted."""
    folder = NodeFolder.containing(key)
    return key in (folder.plan, folder.result) or is_receipt(key) or is_superseded(key)
