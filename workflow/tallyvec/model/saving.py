"""Copying one run out of its folder: into another folder, or into a pickle."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

from tallyvec.errors import ConfigError, StorageError, TallyvecError
from tallyvec.model.temporary import TemporaryFolder
from tallyvec.stages.first_format import completed
from tallyvec.store.checking import Checker
from tallyvec.store.folder import Store
from tallyvec.store.layout import MANIFEST, is_partial
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.results import Result
from tallyvec.urls import filesystem

T = TypeVar("T")


def save_run(source: Store, run: Run, target: Store) -> None:
    """The manifest comes last, so a copy that is cut short does not open."""
    manifest = _manifest_of(run)
    keys = _files_of(source, run)
    if not _may_write(target, keys, manifest):
        return
    checker = Checker(source)

    def copy_file(key: str) -> None:
        if damage := checker.damage(key):
            raise damage
        target.write(key, source.read(key))

    try:
        (source if target.is_local else target).map(copy_file, keys)
        manifest.write(target)
    except BaseException:
        with contextlib.suppress(StorageError):
            target.delete([MANIFEST, *keys])
        raise


def packed(source: Store, run: Run) -> dict[str, bytes]:
    return {key: source.read(key) for key in _files_of(source, run)}


def unpacked(kind: Callable[[Store, Run], T], files: Mapping[str, bytes], run: Run) -> T:
    """A model of packed files, in a temporary folder of its own."""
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


def _files_of(source: Store, run: Run) -> list[str]:
    """Those that `clean` would keep."""
    run = completed(run)
    keys: list[str] = []
    for name, entry in run.stages.items():
        if entry.intermediate and run.consumers(name):
            continue
        folder = run.folder(name)
        expected = Result.read(source, folder).files
        present = source.listing(folder.path)
        if lost := expected.keys() - present.keys():
            raise source.missing(min(lost))
        keys += sorted(key for key in present if folder.is_lasting(key) and not is_partial(key))
    return keys


def _may_write(target: Store, keys: Collection[str], manifest: Manifest) -> bool:
    """False where this run is already saved there. Raises where there is more than an interrupted save left."""
    own = set(keys)
    present = set()
    for key in _every_file(target):
        if not (key in own or is_partial(key) or (key == MANIFEST and _has_manifest(target, manifest))):
            raise ConfigError(
                f"{target!r} already holds files, such as {key}. Save to a new or empty folder, or delete this one."
            )
        present.add(key)
    return not present >= own | {MANIFEST}


def _has_manifest(target: Store, manifest: Manifest) -> bool:
    try:
        return Manifest.read(target) == manifest
    except TallyvecError:
        return False


def _every_file(store: Store) -> Iterator[str]:
    """Anybody's, and one folder at a time: the path may be somebody's home."""
    try:
        files, root = filesystem(store.url, store.options)
        files.invalidate_cache()
        if files.isfile(root):
            raise ConfigError(f"{store!r} is a file. A model is saved as a folder: give a new or empty one.")
        for folder, _, names in files.walk(root):
            yield from (f"{folder}/{name}".removeprefix(root).lstrip("/") for name in names if name)
    except OSError as error:
        raise store.failure("list", "", error) from None
