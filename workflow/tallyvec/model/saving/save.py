"""These functions write a copy of a model to another folder, or pack its files for a pickle."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tallyvec.errors import ConfigError, InputError, StorageError, TallyvecError, warn
from tallyvec.model.saving.files import SavedFiles
from tallyvec.model.saving.redaction import RedactedRun
from tallyvec.model.stored.run import NO_DOCUMENTS, StoredRun
from tallyvec.store.backends.local import sync_file, sync_folders_above
from tallyvec.store.checking import FileChecker
from tallyvec.store.folder import Store
from tallyvec.store.layout import HOLDER, LEASES, LOCK, MANIFEST, UNFINISHED_SAVE, is_our_key, is_partial
from tallyvec.store.lock import locked
from tallyvec.store.manifest import Manifest, Run
from tallyvec.urls import filesystem


def save(run: StoredRun, path: str, storage_options: Mapping[str, Any] | None, documents: bool) -> str:
    """Save a run as `Model.save` describes. Saving it again to the same folder changes nothing."""
    if documents and "contexts" in run.stages and not run.has_documents:
        raise InputError(NO_DOCUMENTS)
    target = Store(os.path.expanduser(path.removeprefix("file://")), storage_options)
    source = RedactedRun(run, keeps_documents=documents)
    files = SavedFiles(source)
    manifest = _manifest_of(files.record)
    if _earlier_files(target, manifest) != {*files.copied, *files.rewritten, MANIFEST}:
        with _locked(target):
            _write(files, manifest, target)

    if documents and run.has_documents:
        warn(
            f"{target!r} holds the words around every token, document by document. Whoever has it can rebuild the "
            "documents, in order, except for the words outside the vocabulary, and can read their fields."
        )
    if source.lacks_phrases:
        warn(
            "The saved model leaves out the phrases that are rarer than vocab.min_count, so its `tokenize` and "
            "`embed` take their words one by one."
        )
    if source.lacks_user_words:
        warn(
            "The saved model leaves out the user words that are rarer than vocab.min_count, so its `tokenize` and "
            "`embed` may split them."
        )
    return path


def pack(run: StoredRun) -> tuple[dict[str, bytes], Run]:
    """Return the contents of the files that a saved model would have, and its record for the manifest."""
    files = SavedFiles(RedactedRun(run))
    return {key: files.store.read(key) for key in files.copied} | files.rewritten, files.record


def unpack(target: Store, files: Mapping[str, bytes], record: Run) -> None:
    """Make a run folder of what `pack` returned."""
    for key, content in files.items():
        target.write(key, content)
    _manifest_of(record).write(target)


def _manifest_of(record: Run) -> Manifest:
    manifest = Manifest()
    history = manifest.resume(record.config["name"])
    history.latest = record
    if "vectors" in record.stages:
        history.complete = record
    return manifest


def _write(files: SavedFiles, manifest: Manifest, target: Store) -> None:
    """Write a marker first and the manifest last, so that a half-saved folder is recognized and does not open."""
    earlier = _earlier_files(target, manifest)  # another save may have ended before this one got the lock
    keys = [*files.copied, *files.rewritten]
    checker = FileChecker(files.store)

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
def _locked(target: Store) -> Iterator[None]:
    """Lock the folder against other saves, and then delete the lock's files, since a lease names this machine."""
    traces: list[str] = []
    try:
        with locked(target):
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
    """List the files that an earlier save of this model, or an interrupted save, left. Raise if there are others."""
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
    """Yield all files below the store's path. This is lazy, since the path may be a huge folder such as a home."""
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
