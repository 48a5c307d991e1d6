"""Finding a run from what the user calls it: a folder, a URL or a config file."""

import os
from collections.abc import Mapping
from typing import Any

from tallyvec.errors import InputError
from tallyvec.model.arguments import Path
from tallyvec.model.model import Model
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest


def open(run: Path, storage_options: Mapping[str, Any] | None = None, *, name: str | None = None) -> Model:
    """Open a run that has ended in an output folder. No array is loaded.

    Parameters
    ----------
    run : str or path-like
        The output folder or its URL. A config file stands for its output and its name.
    storage_options : mapping, optional
        For fsspec, where the output is a URL. By default a config file's own are used.
    name : str, optional
        The run's `name`. By default: the last run that had none, or else the last of all.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If no run has finished there.

    Examples
    --------
    `help(tallyvec.Model)` shows how this run is made.

    >>> model = tallyvec.open("runs/toy")
    >>> model.words[:2]
    ['the', 'cat']
    """
    store, name = locate(run, storage_options, name)
    latest = Manifest.read(store).latest(name)
    if not latest:
        which = "run" if name is None else f"run named {name!r}"
        raise InputError(f"No {which} has finished in {store!r} yet. `tallyvec status` shows how far it is.")
    return Model(store, latest)


def locate(
    run: Path, storage_options: Mapping[str, Any] | None = None, name: str | None = None
) -> tuple[Store, str | None]:
    """The store of an output folder or URL, or of a config file's output, and the name of the run that is meant."""
    path = os.path.expanduser(os.fspath(run).removeprefix("file://"))
    if not os.path.isfile(path):
        return Store(path, storage_options), name
    from tallyvec.config.file import load_config

    config = load_config(path)
    store = Store(config.locate(config.output), storage_options or config.storage_options)
    return store, config.name if name is None else name
