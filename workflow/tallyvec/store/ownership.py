"""Users may keep arrays of their own in a node's data.zarr. These functions tell such files from tallyvec's."""

import itertools
from collections.abc import Iterator, Mapping

from tallyvec.errors import DamagedError
from tallyvec.store.documents import find_document, is_sealed
from tallyvec.store.folder import Store
from tallyvec.store.layout import NODE_FOLDER, STAGE, NodeFolder, is_partial, is_receipt, metadata_key, parent_of
from tallyvec.store.results import Receipt, Result


def stages_in(store: Store) -> Iterator[str]:
    """Yield the folders at the top that hold a plan or a result of tallyvec's."""
    for stage in filter(STAGE.fullmatch, store.folders()):
        paths = filter(NODE_FOLDER.fullmatch, (f"{stage}/{name}" for name in store.folders(stage)))
        keys = (key for folder in map(NodeFolder, paths) for key in (folder.plan, folder.result))
        if any(find_document(store, key) for key in keys):
            yield stage


def foreign_files(store: Store, folder: NodeFolder, listing: Mapping[str, int], result: Result | None) -> set[str]:
    """Return users' files in a node's listing: those that no receipt lists, and that no interrupted task left."""
    in_result = result.files.keys() if result else set[str]()
    unknown = {key for key in listing if folder.is_data(key) and not is_partial(key)} - in_result
    if not unknown:
        return unknown
    if unknown != {metadata_key(folder.data)}:  # no receipt lists the top group's metadata, so none need be read
        others = [key for key in listing if is_receipt(key) and key not in in_result]
        for receipt in filter(None, store.map(lambda key: Receipt.find(store, key), others)):
            unknown -= receipt.files.keys()

    def is_ours(array: str) -> bool:
        if listing.get(key := metadata_key(array)):
            try:
                return is_sealed(key, store.read(key))  # the checksum covers the key, so a user's copy fails it
            except DamagedError:
                return False
        return folder.progress in listing  # Zarr writes an array's metadata first, and tallyvec last

    arrays = list(set(map(parent_of, unknown)))
    ours = set(itertools.compress(arrays, store.map(is_ours, arrays)))
    return {key for key in unknown if parent_of(key) not in ours}


def spared_files(store: Store, folder: NodeFolder, listing: Mapping[str, int], result: Result | None) -> set[str]:
    """Return what must never be deleted: users' files, and the Zarr groups that contain them."""
    foreign = foreign_files(store, folder, listing, result)
    return foreign | {metadata_key(group) for key in foreign for group in folder.groups_above(key)}
