"""A folder whose files were misplaced or forged gives an error or is repaired, and harms nothing outside it."""

import shutil

import numpy as np
import pytest

import tallyvec
from helpers import results
from run_folders import damaged_files, find, key_of
from tallyvec.errors import StorageError
from tallyvec.stages.tokenize.parts import read_parts
from tallyvec.store.arrays import dense as arrays
from tallyvec.store.arrays.blobs import BundleWriter
from tallyvec.store.documents import read_document, write_document
from tallyvec.store.layout import NodeFolder
from tallyvec.store.tracking import TrackedStore


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("vectors/*/data.zarr/vectors/c.0.0", "vectors/*/data.zarr/vectors/c.1.0"),
        ("svd/*/data.zarr/u/c.0.0", "vectors/*/data.zarr/vectors/c.0.0"),
        ("reduce/*/data.zarr/counts/*/data/c.0", "reduce/*/data.zarr/counts/*/data/c.1"),
        ("svd/*/data.zarr/u/zarr.json", "vectors/*/data.zarr/vectors/zarr.json"),
        ("svd/*/result.json", "ppmi/*/result.json"),
    ],
)
def test_a_file_copied_over_another_is_never_read(ready, source, target):
    shutil.copy(find(ready, source), find(ready, target))
    with pytest.raises(tallyvec.DamagedError):
        results(ready.open())
    assert damaged_files(ready.output) == [key_of(ready, find(ready, target))]
    assert results(ready.run()) == ready.clean


def forge(project, pattern, change):
    key = key_of(project, find(project, pattern))
    document = read_document(project.store, key)
    change(document)
    write_document(project.store, key, document)
    return key


@pytest.mark.parametrize("pattern", ["vocab/*/result.json", "vocab/*/done/rank.done.json"])
def test_a_record_may_list_only_its_own_files(ready, pattern):
    outside = ready.write("thesis.json", "mine")
    key = forge(ready, pattern, lambda record: record["files"].update({"../thesis.json": 4}))
    assert damaged_files(ready.output) == [key]
    assert results(ready.run()) == ready.clean
    assert outside.read_text() == "mine"


def test_no_stored_path_leads_out_of_the_folder(ready):
    outside = ready.write("mine/words/zarr.json", "mine")
    forge(ready, "tokenize/*/result.json", lambda result: result["facts"]["parts"][0].update(path="../mine"))
    with pytest.raises(tallyvec.InputError, match="outside that folder"):
        ready.run({"vocab.min_count": 2})

    forge(ready, "tallyvec-run.json", lambda top: top["runs"]["latest"]["stages"]["vocab"].update(folder="../mine"))
    with pytest.raises(tallyvec.DamagedError, match="no run within this folder"):
        ready.open()

    words = find(ready, "vectors/*/data.zarr/vectors")
    shutil.rmtree(words)
    words.symlink_to(outside.parent)
    with pytest.raises(StorageError, match="is a link"):
        ready.run()
    assert [path.read_text() for path in outside.parent.iterdir()] == ["mine"]


def replace_array(project, stage, path, values):
    """Store other values with valid checksums, and make the stage's result agree."""
    store = TrackedStore(project.store)
    arrays.save(store, path, values)
    forge(project, f"{stage}/*/result.json", lambda result: result["files"].update(store.written))


def with_one(value):
    return lambda values: np.where(np.arange(len(values)) == 5, value, values).astype(values.dtype)


@pytest.mark.parametrize(
    ("pattern", "spoil", "following"),
    [
        ("vocab/*/data.zarr/counts", lambda values: values[:3], "ppmi"),
        ("reduce/*/data.zarr/counts/*/indices", with_one(10**9), "ppmi"),
        ("reduce/*/data.zarr/counts/*/indptr", with_one(10**9), "ppmi"),
        ("reduce/*/data.zarr/counts/*/data", with_one(-1), "ppmi"),
        ("ppmi/*/data.zarr/ppmi/*/indices", with_one(-(10**9)), "svd"),
        ("ppmi/*/data.zarr/ppmi/*/indices", lambda values: values.astype(np.int64), "svd"),
        ("ppmi/*/data.zarr/ppmi/*/data", lambda values: values[:-1], "svd"),
    ],
)
def test_stored_indices_are_checked_before_a_kernel_meets_them(ready, pattern, spoil, following):
    path = key_of(ready, find(ready, pattern))
    stage = path.split("/")[0]
    replace_array(ready, stage, path, spoil(arrays.load(ready.store, path)))
    shutil.rmtree(ready.output / following)
    assert results(ready.run()) == ready.clean
    assert stage in ready.computed


@pytest.mark.parametrize("wrong", [10**9, -(10**9)])
def test_stored_ids_are_checked_before_a_kernel_meets_them(ready, wrong):
    store = TrackedStore(ready.store)
    part = read_parts(ready.store, NodeFolder.containing(key_of(ready, find(ready, "tokenize/*/result.json"))))[0]
    words, ids = (array.read(ready.store) for array in part.open(ready.store, "words", "ids"))
    bundle = BundleWriter(store, part.path)
    arrays.save(bundle, f"{part.path}/words", words)
    arrays.save(bundle, f"{part.path}/ids", with_one(wrong)(ids))
    bundle.close()
    forge(ready, "tokenize/*/result.json", lambda result: result["files"].update(store.written))
    shutil.rmtree(ready.output / "count")
    shutil.rmtree(ready.output / "reduce")
    assert results(ready.run()) == ready.clean
    assert "tokenize" in ready.computed


def test_a_query_and_verify_refuse_columns_out_of_range(ready):
    path = key_of(ready, find(ready, "ppmi/*/data.zarr/ppmi/*/indices"))
    arrays.save(ready.store, path, with_one(10**9)(arrays.load(ready.store, path)))
    with pytest.raises(tallyvec.DamagedError, match="columns out of range"):
        ready.open().most_similar("the", space="ppmi")
    assert damaged_files(ready.output) == [f"{path}/zarr.json"]
