"""Looking after a run folder: its status, verifying it, and cleaning it."""

import contextlib
import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tallyvec.errors import DamagedError, StorageError
from tallyvec.store.backends import PARTIAL
from tallyvec.store.checking import Checker, mark_damaged
from tallyvec.store.documents import Json, find_document
from tallyvec.store.folder import Store, stage_folder
from tallyvec.store.lock import current_holder, holding
from tallyvec.store.manifest import MANIFEST, Manifest, Run
from tallyvec.store.ownership import foreign_files, spared_files
from tallyvec.store.records import RECORD, STAGES, Result, all_present, find_record, is_scratch

INTERMEDIATE = ("tokenize", "count")


def status(store: Store) -> Json:
    """The progress of the run that is unfinished, or else of the last one."""
    manifest, holder = Manifest.read(store), current_holder(store)
    run = manifest.unfinished or manifest.latest
    state = "finished" if not manifest.unfinished else "running" if holder else "interrupted"
    stages = [_stage_status(store, name, run, state) for name in STAGES if run and name in run.stages]
    for stage, later in itertools.pairwise(stages):
        if stage["name"] in INTERMEDIATE and not stage["bytes"] and later["state"] == "done":
            stage["state"] = "cleaned"
    who = holder and {key: holder[key] for key in ("host", "pid", "since")}
    return {"state": state, "started": run and run.started, "holder": who, "stages": stages}


def _stage_status(store: Store, name: str, run: Run, run_state: str) -> Json:
    folder = run.folder(name)
    listing, result = store.listing(folder), Result.find(store, folder)
    if not result:
        spared = spared_files(store, folder, listing)
        listing = {key: size for key, size in listing.items() if key not in spared}
    row = {"name": name, "state": "waiting", "done": 0, "tasks": None, "bytes": sum(listing.values()), "note": ""}
    if result and result.fingerprint == run.stages[name]["fingerprint"]:
        state = "done" if all_present(store, result.files, listing) else "damaged"
        return row | {"state": state, "done": result.tasks, "tasks": result.tasks}
    if progress := find_document(store, f"{folder}/progress.json"):
        done = max(0, progress["retired"] + sum(key.endswith(RECORD) for key in listing))
        state = "running" if run_state == "running" else "partial"
        return row | {"state": state, "done": done, "tasks": max(done, progress["tasks"]), "note": progress["note"]}
    return row | {"state": "damaged"} if listing and run_state == "finished" else row


def verify(store: Store) -> Json:
    """Check every file against its checksum and the records, and mark the damaged ones for the next run."""
    damaged: dict[str, str] = {}
    try:
        manifest = Manifest.read(store)
    except DamagedError as damage:
        manifest, damaged = Manifest(), {MANIFEST: damage.reason}

    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(holding(store))
            can_mark = True
        except StorageError:  # a read-only copy can still be checked
            can_mark = False
        present = {key: size for key, size in _files_but(store, foreign_files).items() if not key.endswith(PARTIAL)}
        with ThreadPoolExecutor(4) as pool:
            found = list(filter(None, pool.map(Checker(store).damage, sorted(present))))
        for fault in found:
            damaged[fault.key] = fault.reason
            if can_mark:
                mark_damaged(store, fault)
        damaged |= dict.fromkeys(_expected_files(store, manifest, present) - present.keys(), "it is missing")
    return {
        "files": len(present) + 1,
        "bytes": sum(present.values()),
        "damaged": [{"file": key, "reason": reason} for key, reason in sorted(damaged.items())],
    }


def _expected_files(store: Store, manifest: Manifest, present: dict[str, int]) -> set[str]:
    expected = set()
    for key in present:
        if key.endswith((RECORD, "/result.json")) and (document := find_record(store, key)):
            expected |= {file for file in document["files"] if is_scratch(key) or not is_scratch(file)}
    started = {run.folder(name) for run in [manifest.unfinished] if run for name in run.stages}
    for run in filter(None, (manifest.latest, manifest.complete)):
        for name in run.stages:
            is_freed = name in INTERMEDIATE and f"{run.folder(name)}/plan.json" not in present
            if not is_freed and run.folder(name) not in started:
                expected.add(f"{run.folder(name)}/result.json")
    return expected


def clean(store: Store) -> Json:
    """Delete all but the last run's model, the last complete one, and the work of an unfinished run."""
    Manifest.read(store)
    with holding(store, when_full=True):
        manifest = Manifest.read(store)
        kept = (
            {manifest.unfinished.folder(name) for name in manifest.unfinished.stages} if manifest.unfinished else set()
        )
        for run in filter(None, (manifest.latest, manifest.complete)):
            last = [name for name in STAGES if name in run.stages][-1]
            kept |= {run.folder(name) for name in run.stages if name not in INTERMEDIATE or name == last}
        files = _files_but(store, spared_files)
        doomed = [key for key in files if stage_folder(key) not in kept or key.endswith(PARTIAL)]
        store.delete_surely(sorted(doomed, key=lambda key: not key.endswith(("plan.json", "result.json", RECORD))))
    freed = sum(files[key] for key in doomed)
    return {"files": len(doomed), "freed_bytes": freed, "kept_bytes": sum(files.values()) - freed}


def _files_but(store: Store, excepted: Callable[[Store, str, dict[str, int]], set[str]]) -> dict[str, int]:
    listing = {key: size for stage in STAGES for key, size in store.listing(stage).items()}
    for folder, keys in itertools.groupby(sorted(listing), stage_folder):
        for key in excepted(store, folder, {key: listing[key] for key in keys}):
            listing.pop(key, None)
    return listing
