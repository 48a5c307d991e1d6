"""Arrays and attributes that users add to a run folder are kept, and are not taken for damage."""

import json
import shutil
import warnings

import numpy as np
import pytest
import xarray
import zarr

import tallyvec
from helpers import results
from run_folders import annotate_everything, damaged_files, find, key_of
from tallyvec.api import upkeep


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
    assert (ready.computed, damaged_files(ready.output)) == ({}, [])

    for plan in ready.stored("*/*/plan.json"):  # each stage starts afresh in its folder
        plan.unlink()
    assert results(ready.run()) == ready.clean
    ready.run({"tokenize.punctuation": "keep"})
    upkeep.clean(ready.store)
    for check in checks:
        check()
    assert zarr.open_array(copy, mode="r")[:].tobytes() == ready.clean[1][2]
    assert not (copy.parent / "u").exists()
    assert damaged_files(ready.output) == []


def test_an_added_attribute_is_no_damage(ready):
    annotate_everything(ready.output)
    assert damaged_files(ready.output) == []
    assert results(ready.open()) == results(ready.run()) == ready.clean
    assert not ready.computed

    find(ready, "vectors/*/data.zarr/vectors/c.0.0").unlink()
    assert results(ready.run()) == ready.clean
    assert zarr.open_group(find(ready, "vectors/*/data.zarr"), mode="r")["vectors"].attrs["출처"] == {"place": "서울"}
    assert damaged_files(ready.output) == []


def test_attributes_that_replace_tallyvecs_outlast_the_repair(ready):
    vectors = find(ready, "vectors/*/data.zarr/vectors")
    zarr.open(vectors, mode="r+").attrs.put({"note": "mine"})
    assert damaged_files(ready.output) == [key_of(ready, vectors / "zarr.json")]
    assert results(ready.run()) == ready.clean
    assert zarr.open(vectors, mode="r").attrs["note"] == "mine"


@pytest.mark.parametrize(
    ("pattern", "change"),
    [
        ("vectors/*/data.zarr/vectors", lambda node: node.resize((3, 8))),
        ("reduce/*/data.zarr/counts", lambda node: node.attrs.update(denominator=7)),
    ],
)
def test_a_change_of_meaning_is_damage(ready, pattern, change):
    change(zarr.open(find(ready, pattern), mode="r+"))
    assert key_of(ready, find(ready, pattern) / "zarr.json") in damaged_files(ready.output)
    assert results(ready.run()) == ready.clean


def test_a_model_that_clean_freed_says_so(ready):
    untouched, used = ready.open(), ready.open()
    used.most_similar("the")
    ready.run({"count.window": 3})
    upkeep.clean(ready.store)
    for model in (untouched, used):
        with pytest.raises(tallyvec.InputError, match=r"A later run.*`tallyvec clean` then freed"):
            model.most_similar("the")
    assert json.dumps(ready.open().most_similar("the"))
