"""Copying one model out of its run folder: into another folder, or into a pickle."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

from tallyvec.errors import ConfigError, InputError, StorageError, TallyvecError, warn
from tallyvec.model.saving.files import SavedFiles
from tallyvec.model.saving.redaction import RedactedRun
from tallyvec.model.stored.run import NO_DOCUMENTS, StoredRun
from tallyvec.model.stored.temporary import TemporaryFolder
from tallyvec.stages.shared.first_format import completed
from tallyvec.store.checking import Checker
from tallyvec.store.folder import Store
from tallyvec.store.layout import HOLDER, LEASES, LOCK, MANIFEST, UNFINISHED_SAVE, is_our_key, is_partial
from tallyvec.store.lock import holding
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.syncing import sync_file, sync_folders_above
from tallyvec.urls import filesystem

T = TypeVar("T")


def save_run(stored: StoredRun, target: Store, documents: bool) -> None:
    if documents and "contexts" in stored.stages and not stored.has_documents:
        raise InputError(NO_DOCUMENTS)
    source = RedactedRun(stored)
    files = SavedFiles(source, documents)
    manifest = _manifest_of(files.run)
    if _earlier_files(target, manifest) != {*files.copied, *files.rewritten, MANIFEST}:
        with _held_without_trace(target):
            _write(files, manifest, target)

    if documents and stored.has_documents:
        warn(
            f"{target!r} holds the words around every token, document by document. Whoever has it can rebuild the "
            "documents of each slice, in order, but for the words outside the vocabulary."
        )
    if source.lacks_phrases:
        warn(
            "The saved model leaves out the phrases that are rarer than vocab.min_count, so its `tokenize` and "
            "`embed` take their words one by one."
        )


def packed(stored: StoredRun) -> tuple[dict[str, bytes], Run]:
    files = SavedFiles(RedactedRun(stored), documents=False)
    return {key: files.store.read(key) for key in files.copied} | files.rewritten, files.run


def unpacked(kind: Callable[[Store, Run], T], files: Mapping[str, bytes], run: Run) -> T:
    """A model of packed files, in a temporary folder of its own. Stored pickles name this function."""
    folder = TemporaryFolder()
    store = Store(folder.path)
    for key, content in files.items():
        store.write(key, content)
    _manifest_of(run).write(store)
    return kind(store, run)


def _manifest_of(run: Run) -> Manifest:
    manifest = Manifest()
    history = manifest.resume(run.config.get("name"))
    history.latest = completed(run)
    if "vectors" in run.stages:
        history.complete = history.latest
    return manifest


def _write(files: SavedFiles, manifest: Manifest, target: Store) -> None:
    """A mark comes first and the manifest last, so a folder that is half saved says so, and does not open."""
    earlier = _earlier_files(target, manifest)  # another save may have ended before this one took hold
    keys = [*files.copied, *files.rewritten]
    checker = Checker(files.store)

    def write_file(key: str) -> None:
        if key in files.copied and (damage := checker.damage(key)):
            raise damage
        target.write(key, files.store.read(key) if key in files.copied else files.rewritten[key])

    try:
        target.write_durably(UNFINISHED_SAVE, b"")
        target.delete(filter(is_partial, earlier) if MANIFEST in earlier else earlier - {UNFINISHED_SAVE})
        (files.store if target.is_local else target).map(write_file, keys)
        _sync(target, keys)
        manifest.write(target)
    except BaseException:
        with contextlib.suppress(StorageError):
            if MANIFEST not in earlier:
                target.delete([MANIFEST, *earlier - {UNFINISHED_SAVE}, *keys])
            target.delete([UNFINISHED_SAVE])
        raise
    target.delete([UNFINISHED_SAVE])


@contextlib.contextmanager
def _held_without_trace(target: Store) -> Iterator[None]:
    """The hold keeps one save from clearing away another that is still running. A lease names this machine."""
    traces: list[str] = []
    try:
        with holding(target):
            traces = [LOCK, *target.listing(LEASES)]
            yield
    finally:
        with contextlib.suppress(StorageError):
            target.delete(traces)


def _sync(target: Store, keys: Iterable[str]) -> None:
    if not target.is_local:
        return
    paths = [os.path.join(target.url, key) for key in keys]
    try:
        for path in paths:
            sync_file(path)
        sync_folders_above(paths)
    except OSError as error:
        raise target.failure("write", "", error) from None


def _earlier_files(target: Store, manifest: Manifest) -> set[str]:
    """Those of this model, or of a save that was cut short. Raises where the folder holds anything else."""
    found = set()
    for key in _every_file(target):
        if key.startswith((LOCK, HOLDER, LEASES)):
            continue
        is_draft = key.startswith((MANIFEST, UNFINISHED_SAVE)) and is_partial(key)
        if not (key in (MANIFEST, UNFINISHED_SAVE) or is_draft or is_our_key(key)):
            raise _occupied(target, key)
        found.add(key)
    if MANIFEST in found:
        is_ours = _has_manifest(target, manifest)
    else:
        is_ours = UNFINISHED_SAVE in found or all(map(is_partial, found))
    if not is_ours:
        raise _occupied(target, min(found))
    return found


def _occupied(target: Store, key: str) -> ConfigError:
    return ConfigError(
        f"{target!r} already holds files, such as {key}. Save to a new or empty folder, or delete this one."
    )


def _has_manifest(target: Store, manifest: Manifest) -> bool:
    try:
        return Manifest.read(target) == manifest
    except TallyvecError:
        return False


def _every_file(store: Store) -> Iterator[str]:
    """Anybody's, and one folder at a time: the path may be somebody's home."""
    try:
        if store.is_local:
            root, is_file, walk = store.url, os.path.isfile(store.url), os.walk(store.url)
        else:
            files, root = filesystem(store.url, store.options)
            files.invalidate_cache()
            is_file, walk = files.isfile(root), files.walk(root)
        if is_file:
            raise ConfigError(f"{store!r} is a file. A model is saved as a folder: give a new or empty one.")
        for folder, _, names in walk:
            below = folder.removeprefix(root.rstrip("/")).replace(os.sep, "/")
            yield from (f"{below}/{name}".lstrip("/") for name in names if name)
    except OSError as error:
        raise store.failure("list", "", error) from None
