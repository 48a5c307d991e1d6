"""zarr-python and xarray read what a run stores."""

import warnings

import numpy as np
import xarray
import zarr

from helpers import topic_corpus
from tallyvec.store.arrays import dense as arrays


def test_zarr_walks_every_result_without_a_warning(topics):
    folders = list(topics.output.glob("*/*/data.zarr"))
    assert len(folders) == 7
    for folder in folders:
        with warnings.catch_warnings(action="error"):
            group = zarr.open_group(folder, mode="r")
            members = dict(group.members(max_depth=None))
            assert repr(group.tree())
        assert {folder / name / "zarr.json" for name in members} == set(folder.glob("*/**/zarr.json"))


def test_xarray_selects_a_row_by_its_word(project, monkeypatch):
    project.write("corpus/a.txt", topic_corpus(3, 8, 100) + "car 차 the\n")
    monkeypatch.setattr(arrays, "LABELS_IN_A_CHUNK", 10)
    model = project.run({"svd.dims": 8})
    vectors, svd = (
        xarray.open_zarr(next(project.output.glob(f"{stage}/*/data.zarr")), consolidated=False)
        for stage in ("vectors", "svd")
    )
    assert vectors.word.values.tolist() == model.words
    assert np.array_equal(vectors.vectors.sel(word="car"), model["car"])
    assert np.array_equal(svd.u.sel(word="차"), model.u[model.words.index("차")])
