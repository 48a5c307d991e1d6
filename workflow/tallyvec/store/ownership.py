"""Which files of a stage's folder tallyvec wrote. Users may keep arrays of their own in its data.zarr."""

from collections.abc import Collection, Mapping

from tallyvec.store.backends import PARTIAL
from tallyvec.store.folder import Store
from tallyvec.store.metadata import METADATA, was_written_here
from tallyvec.store.records import RECORD, Result, find_record


def foreign_files(store: Store, folder: str, listing: Mapping[str, int], result: Result | None = None) -> set[str]:
    """The files that are named like ours, but that no record speaks for and no interrupted task left."""
    unknown = {key for key in listing if key.startswith(f"{folder}/data.zarr/") and not key.endswith(PARTIAL)}
    if not unknown:
        return unknown
    result = result or Result.find(store, folder)
    in_result = result.files.keys() if result else set[str]()
    unknown -= in_result
    for key in listing:
        if unknown and key.endswith(RECORD) and key not in in_result and (record := find_record(store, key)):
            unknown -= record["files"].keys()

    def is_ours(array: str) -> bool:
        if listing.get(f"{array}/{METADATA}"):
            return was_written_here(store, f"{array}/{METADATA}")
        # Zarr writes an array's metadata first, and tallyvec last.
        return f"{folder}/progress.json" in listing

    ours = set(filter(is_ours, set(map(_parent, unknown))))
    return {key for key in unknown if _parent(key) not in ours}


def spared_files(store: Store, folder: str, listing: Mapping[str, int], result: Result | None = None) -> set[str]:
    """What must never be deleted: others' files, and the groups through which Zarr reaches them."""
    foreign = foreign_files(store, folder, listing, result)
    return foreign | _groups_above(foreign)


def _groups_above(keys: Collection[str]) -> set[str]:
    groups = set()
    for key in keys:
        while key := _parent(key):
            groups.add(f"{key}/{METADATA}")
    return groups


def _parent(key: str) -> str:
    return key.rpartition("/")[0]
