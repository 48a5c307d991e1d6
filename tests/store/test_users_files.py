"""What users keep in a run folder is safe, and so are they from a folder that somebody else made."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr

import tallyvec
from helpers import DATA, Project, constants, dying_at, results, topic_corpus
from tallyvec.api import upkeep
from tallyvec.errors import StorageError
from tallyvec.stages.tokenize.parts import read_parts
from tallyvec.store import arrays
from tallyvec.store.bundles import BundleWriter
from tallyvec.store.documents import read_document, write_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.tracking import TrackedStore

MANY_CHUNKS = {"store.arrays.CHUNK_BYTES": 512}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("original"))
    project.write("corpus/a.txt", topic_corpus(4, 8, 200))
    project.settings |= {"svd.dims": 8, "count.window": [2, 1]}
    with constants(MANY_CHUNKS):
        project.clean = results(project.run())
    return project


@pytest.fixture
def ready(original, tmp_path):
    project = Project(shutil.copytree(original.folder, tmp_path / "copy"))
    project.settings = dict(original.settings)
    project.clean = original.clean
    project.store = TrackedStore(Store(str(project.output)))
    with constants(MANY_CHUNKS):
        yield project


def find(project, pattern):
    return min(project.output.glob(pattern))


def key_of(project, path):
    return path.relative_to(project.output).as_posix()


def damaged(project):
    return [found["file"] for found in upkeep.verify(project.store)["damaged"]]


def add_arrays(data):
    """In each way that people would, and return a function that checks them."""
    group = zarr.open_group(data, mode="r+")
    group.create_array("mine", data=np.arange(5))
    dotted = {"name": "default", "separator": "."}
    group.create_group("notes").create_array("dotted", data=np.arange(5), chunks=(2,), chunk_key_encoding=dotted)
    with warnings.catch_warnings(action="ignore"):
        xarray.Dataset({"labelled": ("n", np.arange(5))}).to_zarr(data, mode="a", consolidated=False)

    def check():
        group = zarr.open_group(data, mode="r")
        assert [group[name][:].tolist() for name in ("mine", "notes/dotted", "labelled")] == [[0, 1, 2, 3, 4]] * 3

    return check


def test_a_users_arrays_outlast_runs_repairs_verify_and_clean(ready):
    checks = [add_arrays(data) for data in ready.output.glob("*/*/data.zarr")]
    copy = shutil.copytree(find(ready, "svd/*/data.zarr/u"), find(ready, "svd/*/data.zarr") / "u_backup")
    assert results(ready.run()) == ready.clean
    assert (ready.computed, damaged(ready)) == ({}, [])

    for plan in ready.stored("*/*/plan.json"):  # each stage starts afresh in its folder
        plan.unlink()
    assert results(ready.run()) == ready.clean
    ready.run({"tokenize.punctuation": "keep"})
    upkeep.clean(ready.store)
    for check in checks:
        check()
    assert zarr.open_array(copy, mode="r")[:].tobytes() == ready.clean[1][2]
    assert not (copy.parent / "u").exists()
    assert damaged(ready) == []


def test_clean_frees_what_a_killed_task_left(ready):
    with dying_at(lambda _, key: key.endswith("/indices/zarr.json")):
        ready.run({"count.window": 3})
    ready.run()
    upkeep.clean(ready.store)
    assert not ready.stored("count/**/*")


def annotate_everything(output):
    for path in Path(output).glob("**/zarr.json"):
        zarr.open(path.parent, mode="r+").attrs["출처"] = {"place": "서울"}


def test_an_added_attribute_is_no_damage(ready):
    annotate_everything(ready.output)
    assert damaged(ready) == []
    assert results(ready.open()) == results(ready.run()) == ready.clean
    assert not ready.computed

    find(ready, "vectors/*/data.zarr/vectors/c.0.0").unlink()
    assert results(ready.run()) == ready.clean
    assert zarr.open_group(find(ready, "vectors/*/data.zarr"), mode="r")["vectors"].attrs["출처"] == {"place": "서울"}
    assert damaged(ready) == []


def test_attributes_that_replace_tallyvecs_outlast_the_repair(ready):
    vectors = find(ready, "vectors/*/data.zarr/vectors")
    zarr.open(vectors, mode="r+").attrs.put({"note": "mine"})
    assert damaged(ready) == [key_of(ready, vectors / "zarr.json")]
    assert results(ready.run()) == ready.clean
    assert zarr.open(vectors, mode="r").attrs["note"] == "mine"


def test_an_attribute_added_in_format_1_is_no_damage(tmp_path):
    shutil.unpack_archive(DATA / "format-1.zip", tmp_path)
    before = results(tallyvec.open(tmp_path))
    annotate_everything(tmp_path)
    assert not upkeep.verify(Store(str(tmp_path)))["damaged"]
    assert results(tallyvec.open(tmp_path)) == before


@pytest.mark.parametrize(
    ("pattern", "change"),
    [
        ("vectors/*/data.zarr/vectors", lambda node: node.resize((3, 8))),
        ("reduce/*/data.zarr/counts", lambda node: node.attrs.update(denominator=7)),
    ],
)
def test_a_change_of_meaning_is_damage(ready, pattern, change):
    change(zarr.open(find(ready, pattern), mode="r+"))
    assert key_of(ready, find(ready, pattern) / "zarr.json") in damaged(ready)
    assert results(ready.run()) == ready.clean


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
    assert damaged(ready) == [key_of(ready, find(ready, target))]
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
    assert damaged(ready) == [key]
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


def with_one(value):
    return lambda values: np.where(np.arange(len(values)) == 5, value, values).astype(values.dtype)


@pytest.mark.parametrize(
    ("pattern", "spoil", "change"),
    [
        ("vocab/*/data.zarr/counts", lambda values: values[:3], {"ppmi.shift": 2}),
        ("reduce/*/data.zarr/counts/*/indices", with_one(10**9), {"ppmi.shift": 2}),
        ("reduce/*/data.zarr/counts/*/indptr", with_one(10**9), {"ppmi.shift": 2}),
        ("reduce/*/data.zarr/counts/*/data", with_one(-1), {"ppmi.shift": 2}),
        ("ppmi/*/data.zarr/ppmi/*/indices", with_one(-(10**9)), {"svd.seed": 1}),
        ("ppmi/*/data.zarr/ppmi/*/indices", lambda values: values.astype(np.int64), {"svd.seed": 1}),
        ("ppmi/*/data.zarr/ppmi/*/data", lambda values: values[:-1], {"svd.seed": 1}),
    ],
)
def test_stored_indices_are_checked_before_a_kernel_meets_them(ready, pattern, spoil, change):
    expected = results(ready.run(change | {"output": "fresh"}))
    path = key_of(ready, find(ready, pattern))
    arrays.save(ready.store, path, spoil(arrays.load(ready.store, path)))
    sizes = ready.store.written
    forge(ready, f"{path.split('/')[0]}/*/result.json", lambda result: result["files"].update(sizes))
    assert results(ready.run(change)) == expected
    assert path.split("/")[0] in ready.computed


@pytest.mark.parametrize("wrong", [10**9, -(10**9)])
def test_stored_ids_are_checked_before_a_kernel_meets_them(ready, wrong):
    expected = results(ready.run({"count.window": 3, "output": "fresh"}))
    part = read_parts(ready.store, NodeFolder.holding(key_of(ready, find(ready, "tokenize/*/result.json"))))[0]
    words, ids = (array.read(ready.store) for array in part.open(ready.store, "words", "ids"))
    bundle = BundleWriter(ready.store, part.path)
    arrays.save(bundle, f"{part.path}/words", words)
    arrays.save(bundle, f"{part.path}/ids", with_one(wrong)(ids))
    bundle.close()
    sizes = ready.store.written
    forge(ready, "tokenize/*/result.json", lambda result: result["files"].update(sizes))
    assert results(ready.run({"count.window": 3})) == expected
    assert "tokenize" in ready.computed


def test_a_query_and_verify_refuse_columns_out_of_range(ready):
    path = key_of(ready, find(ready, "ppmi/*/data.zarr/ppmi/*/indices"))
    arrays.save(ready.store, path, with_one(10**9)(arrays.load(ready.store, path)))
    with pytest.raises(tallyvec.DamagedError, match="columns out of range"):
        ready.open().most_similar("the", space="ppmi")
    assert damaged(ready) == [f"{path}/zarr.json"]


def test_a_model_that_clean_freed_says_so(ready):
    untouched, used = ready.open(), ready.open()
    used.most_similar("the")
    ready.run({"count.window": 3})
    upkeep.clean(ready.store)
    for model in (untouched, used):
        with pytest.raises(tallyvec.InputError, match=r"A later run.*`tallyvec clean` then freed"):
            model.most_similar("the")
    assert json.dumps(ready.open().most_similar("the"))
