"""The zarr.json of each array and group is written with a checksum, and checked when it is read.

Users may add attributes to one. zarr-python then writes the whole file in its own layout, so the checksum is verified
by rebuilding what tallyvec wrote.
"""

import contextlib
import json
from collections.abc import Sequence

import numpy as np

from tallyvec.errors import DamagedError
from tallyvec.store.documents import CHECKSUM, MALFORMED, Json, seal, unseal, wrong_checksum
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder, metadata_key
from tallyvec.store.upgrade import checksummed_keys

STRING = "string"
CHUNK_CHECKSUMS = "chunk_crc32c"
COMPRESSION_LEVEL = 5
GROUP = {"zarr_format": 3, "node_type": "group"}
_MATRIX_ATTRIBUTES = ("shape", "band_edges", "symmetric", "dtype", "denominator")
_BYTES_CODEC = {"name": "bytes", "configuration": {"endian": "little"}}


def array_metadata(
    shape: Sequence[int], dtype: str, chunk_rows: int, compressed: bool, dimensions: Sequence[str] | None
) -> Json:
    metadata = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [chunk_rows, *shape[1:]]}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": "" if dtype == STRING else 0,
        "codecs": [*_codecs(dtype, compressed), {"name": "crc32c"}],
    }
    return metadata | {"dimension_names": list(dimensions)} if dimensions else metadata


def _codecs(dtype: str, compressed: bool) -> list[Json]:
    if dtype == STRING:
        return [{"name": "vlen-utf8", "configuration": {}}]
    if not compressed:
        return [_BYTES_CODEC]
    itemsize = np.dtype(dtype).itemsize
    lz4 = {"cname": "lz4", "clevel": COMPRESSION_LEVEL, "shuffle": "shuffle", "typesize": itemsize, "blocksize": 0}
    return [_BYTES_CODEC, {"name": "blosc", "configuration": lz4}]


def array_layout(metadata: Json) -> tuple[tuple[int, ...], str, int, bool]:
    """Return an array's shape, its dtype, the rows in a chunk, and whether the chunks are compressed."""
    chunk_rows = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]
    compressed = any(codec["name"] == "blosc" for codec in metadata["codecs"])
    return tuple(metadata["shape"]), metadata["data_type"], chunk_rows, compressed


def write_metadata(store: Store, path: str, metadata: Json, *, keep_added: bool = False) -> None:
    """Write a zarr.json. With `keep_added`, keep the attributes that a user added to the existing one."""
    key = metadata_key(path)
    content = seal(key, metadata)
    if keep_added and (added := _added_attributes(store, key, metadata)):
        sealed = json.loads(content)
        content = json.dumps(sealed | {"attributes": added | sealed["attributes"]}).encode()
    store.write(key, content)


def read_metadata(store: Store, path: str) -> Json:
    key = metadata_key(path)
    return parse_metadata(key, store.read(key))


def parse_metadata(key: str, content: bytes) -> Json:
    """Check a zarr.json and return what tallyvec wrote, without the attributes that have been added since."""
    with contextlib.suppress(DamagedError):
        return unseal(key, content)
    try:
        found = json.loads(content)
        written = _as_written(found)
        checksum = found.get("attributes", {}).get(CHECKSUM)
    except MALFORMED:
        raise wrong_checksum(key, content) from None
    if checksum is None and key == metadata_key(NodeFolder.containing(key).data) and written["node_type"] == "group":
        return written  # xarray drops a group's attributes when it adds an array, and this group has none to lose
    plain: Json = written | {"attributes": {}}  # a user's attribute may be named like a matrix's, as `shape` is
    for covered in checksummed_keys(key):
        for candidate in (written, plain):
            if json.loads(seal(covered, candidate))["attributes"][CHECKSUM] == checksum:
                return candidate
    raise wrong_checksum(key, content)


def has_replaced_attributes(content: bytes) -> bool:
    """Return whether a user's attributes have replaced tallyvec's, as after Zarr's `attrs.put`."""
    try:
        return not json.loads(content)["attributes"].keys() & {CHECKSUM, CHUNK_CHECKSUMS}
    except MALFORMED:
        return False


def _as_written(found: Json) -> Json:
    """Rebuild the fields that tallyvec wrote, in its order. Raise ValueError if Zarr would read another array."""
    fields = {name: value for name, value in found.items() if name not in ("attributes", "consolidated_metadata")}
    if found["node_type"] == "group":
        written: Json = GROUP
        names: Sequence[str] = _MATRIX_ATTRIBUTES
    else:
        written = array_metadata(*array_layout(found), found.get("dimension_names"))
        names = (CHUNK_CHECKSUMS,)
        fields = {name: value for name, value in fields.items() if value not in (None, [])}  # defaults, spelled out
        if found["data_type"] == "uint8" and found["codecs"][0] == {"name": "bytes"}:  # zarr-python drops `endian` here
            fields["codecs"] = [_BYTES_CODEC, *found["codecs"][1:]]
    if fields != written:
        raise ValueError
    attributes = found.get("attributes", {})
    return written | {"attributes": {name: attributes[name] for name in names if name in attributes}}


def _added_attributes(store: Store, key: str, metadata: Json) -> Json:
    try:
        content = store.read(key)
        if not has_replaced_attributes(content):
            parse_metadata(key, content)
    except DamagedError:
        return {}
    own = {CHECKSUM, *metadata.get("attributes", ())}
    return {name: value for name, value in json.loads(content).get("attributes", {}).items() if name not in own}
