"""`vectors.align_to` is resolved to the run that it names: one in this output, or that of a folder or config file."""

import os
from functools import partial

from tallyvec.config.keys import Config
from tallyvec.errors import ConfigError, DamagedError, InputError
from tallyvec.model.opening import locate
from tallyvec.stages.vectors.alignment import Target, damaged_target
from tallyvec.stages.vectors.shared_words import StoredVectors
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.results import Result
from tallyvec.urls import redact


def alignment_target(config: Config, align_to: str) -> Target:
    """Return the run to rotate onto, or raise `ConfigError` if there is none."""
    output = Store(config.locate(config.output), config.storage_options)
    manifest = Manifest.read_or_start(output)
    store, name = _locate(config, align_to, output, manifest)
    if _is_same_folder(store, output) and (name == config.name or (name is None and not manifest.runs.latest)):
        # Each run replaces its own earlier model. If that were in the fingerprint, no run could ever be reused.
        return Target(["earlier model", config.name], partial(_earlier_vectors, output, config.name, name), is_own=True)
    try:
        if run := _last_with_vectors(Manifest.read(store), name):
            result = Result.read_own(store, run.folder("vectors"), run.stages["vectors"].fingerprint)
            return Target([result.fingerprint, result.edition], partial(_vectors_of, store, run))
    except DamagedError as damage:
        raise damaged_target(repr(store), damage) from None
    except InputError:
        names = f" ({', '.join(map(repr, manifest.named))})" if manifest.named else ""
        raise ConfigError(
            f"vectors.align_to: {redact(align_to)!r} names no run. Give the name of a run in this output{names}, "
            "or the output folder or config file of one that has been run."
        ) from None
    raise ConfigError(f"vectors.align_to: {redact(align_to)!r} has no vectors yet. Run it to its end first.")


def _locate(config: Config, align_to: str, output: Store, manifest: Manifest) -> tuple[Store, str | None]:
    """Return the target's folder and name. A run's own backup, NAME~, means its earlier model too."""
    if config.name and align_to in (config.name, f"{config.name}~"):
        return output, config.name
    if align_to in manifest.named:
        return output, align_to
    path = config.locate(align_to)
    return locate(path, None if os.path.isfile(path) else config.storage_options)


def _is_same_folder(one: Store, other: Store) -> bool:
    if one.is_local and other.is_local:
        return os.path.realpath(one.url) == os.path.realpath(other.url)
    return one.url.rstrip("/") == other.url.rstrip("/")


def _earlier_vectors(output: Store, own_name: str | None, name: str | None) -> StoredVectors | None:
    manifest = Manifest.read(output)
    run = _last_with_vectors(manifest, own_name) or _last_with_vectors(manifest, name)
    return _vectors_of(output, run) if run else None


def _last_with_vectors(manifest: Manifest, name: str | None) -> Run | None:
    """Choose a run as `tallyvec.open` does, but pass over one that `until` stopped before its vectors."""
    histories = [manifest.runs, *reversed(manifest.named.values())] if name is None else [manifest.history_of(name)]
    return next((run for history in histories for run in history.ended if "vectors" in run.stages), None)


def _vectors_of(store: Store, run: Run) -> StoredVectors:
    return StoredVectors(store, run.folder("vocab").data, f"{run.folder('vectors').data}/vectors")
