"""These functions pickle and restore models. Pickles of earlier releases load too.

A new pickle names only `tallyvec.results`, `Model` and the two `restore` functions here, so none of these may move.
This module is imported at start-up, so its functions import what they need.
"""

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from tallyvec import results
from tallyvec.model import saving, stored

if TYPE_CHECKING:
    from tallyvec.model.stored.run import StoredRun

T = TypeVar("T")

_OLD_RESULT_MODULES = ("association", "changes", "hits", "keywords", "neighbors", "trends")


def register_old_names() -> None:
    """Make the names in the pickles of earlier releases resolve to today's objects."""
    sys.modules.update({f"tallyvec.model.{name}": results for name in _OLD_RESULT_MODULES})
    vars(saving)["unpacked"] = restore_from_files
    vars(stored)["_ModelStore"] = lambda url, options, _record: _store(url, options)


def reduce_model(model_class: type, run: "StoredRun") -> tuple[Any, ...]:
    """Pickle a model as a reference to its folder, or if that is temporary, as the files that `Model.save` keeps."""
    from tallyvec.model.saving.save import pack
    from tallyvec.model.temporary import temporary_folder_at
    from tallyvec.store.documents import to_json

    if temporary_folder_at(run.store.url):
        files, record = pack(run)
        return restore_from_files, (model_class, files, to_json(record))
    return restore_from_folder, (model_class, run.store.url, run.store.options, to_json(run.record))


def restore_from_folder(model_class: Callable[..., T], url: str, options: Mapping[str, Any], record: Any) -> T:
    """Restore a model that was pickled as a reference to its run folder."""
    return model_class(_store(url, options), _as_run(record))


def restore_from_files(model_class: Callable[..., T], files: Mapping[str, bytes], record: Any) -> T:
    """Restore a model that was pickled with its files, into a temporary folder of its own."""
    from tallyvec.model.saving.save import unpack
    from tallyvec.model.temporary import TemporaryFolder

    folder = TemporaryFolder()
    store, record = _store(folder.path, None), _as_run(record)
    unpack(store, files, record)
    return model_class(store, record)


def _store(url: str, options: Mapping[str, Any] | None) -> Any:
    from tallyvec.store.folder import Store

    return Store(url, options)


def _as_run(record: Any) -> Any:
    """Return a run's record in the manifest as a `Run`. New pickles hold it as a dict, and old ones as a `Run`."""
    from tallyvec.store.documents import from_json
    from tallyvec.store.layout import MANIFEST
    from tallyvec.store.manifest import Run

    return (record if isinstance(record, Run) else from_json(MANIFEST, record, Run)).upgraded()
