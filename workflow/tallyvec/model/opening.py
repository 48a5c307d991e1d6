"""These functions open a run, given its folder, its URL or its config file."""

import os
from collections.abc import Mapping
from typing import Any

from tallyvec.errors import InputError
from tallyvec.model.arguments import PathArgument
from tallyvec.model.model import Model
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest


def open(run: PathArgument, storage_options: Mapping[str, Any] | None = None, *, name: str | None = None) -> Model:
    """Open a finished run as a `Model`, without loading any array. If none has finished, raise `InputError`.

    Parameters
    ----------
    run
        The output folder or its URL. A config file stands for its output and its name.
    storage_options
        For fsspec, if the output is a URL. By default, those of a config file.
    name
        The run's `name`. By default, the last run that had none, or else the last of all.

    Examples
    --------
    >>> tallyvec.open("runs/toy").words[:2]
    ['the', 'cat']
    """
    store, name = locate(run, storage_options, name)
    latest = Manifest.read(store).latest(name)
    if not latest:
        which = "run" if name is None else f"run named {name!r}"
        raise InputError(f"No {which} has finished in {store!r} yet. `tallyvec status` shows how far it is.")
    return Model(store, latest)


def locate(
    run: PathArgument, storage_options: Mapping[str, Any] | None = None, name: str | None = None
) -> tuple[Store, str | None]:
    """Return the store that an output folder, URL or config file stands for, and the name of the run that is meant."""
    path = os.path.expanduser(os.fspath(run).removeprefix("file://"))
    if not os.path.isfile(path):
        return Store(path, storage_options), name
    from tallyvec.config.file import load_config

    config = load_config(path)
    store = Store(config.locate(config.output), storage_options or config.storage_options)
    return store, config.name if name is None else name
