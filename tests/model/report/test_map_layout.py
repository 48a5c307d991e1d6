"""The map's t-SNE keeps neighbours together, and its k-means finds planted groups."""

import numpy as np
import pytest
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score

from tallyvec.kernels.arrays import unit_rows
from tallyvec.kernels.tsne import gradient
from tallyvec.model.export.plots import principal_plane
from tallyvec.model.report.layout import clusters_of, lay_out


def test_the_gradient_is_that_of_the_divergence():
    draw = np.random.default_rng(0)
    points = draw.normal(size=(2, 12))
    near = (np.arange(12)[:, None] + [1, 3, 4]) % 12
    affinities = draw.random(near.shape)
    affinities /= 2 * affinities.sum()
    joint = np.zeros((12, 12))
    np.put_along_axis(joint, near, affinities, 1)
    joint += joint.T

    def cross_entropy(at):
        closeness = 1 / (1 + ((at[:, :, None] - at[:, None]) ** 2).sum(axis=0))
        return -(joint * np.log(closeness / (closeness.sum() - 12))).sum()

    steps = 1e-6 * np.eye(24).reshape(24, 2, 12)
    expected = [(cross_entropy(points + step) - cross_entropy(points - step)) / 2e-6 for step in steps]
    found = gradient(points.astype(np.float32), near, affinities.astype(np.float32))
    assert 4 * found.ravel() == pytest.approx(expected, abs=1e-6)


def blobs(groups, each, noise):
    draw = np.random.default_rng(0)
    rows = np.repeat(draw.normal(size=(groups, 60)), each, axis=0) + noise * draw.normal(size=(groups * each, 60))
    return unit_rows(rows + 1).astype(np.float32)


def test_the_layout_keeps_neighbours_together_where_a_projection_does_not():
    units = blobs(150, 6, 0.8)
    method, points = lay_out(units)
    assert method == "t-SNE"
    assert trustworthiness(units, points) > 0.98 > 0.9 > trustworthiness(units, principal_plane(units))
    assert np.abs(points).max(axis=0) == pytest.approx(1)


def test_clusters_are_the_planted_groups():
    labels = np.zeros(7 * 20)
    for label, members in enumerate(clusters_of(blobs(7, 20, 0.5))):
        labels[members] = label
    assert adjusted_rand_score(np.repeat(range(7), 20), labels) == 1


@pytest.mark.parametrize(("distinct", "copies"), [(1, 1), (1, 60), (2, 1), (2, 40), (50, 1)])
def test_few_or_equal_words_have_a_place_and_a_cluster(distinct, copies):
    units = blobs(distinct, copies, 0)
    assert (np.abs(lay_out(units)[1]) <= 1 + 1e-6).all()
    assert sorted(np.concatenate(clusters_of(units))) == list(range(len(units)))
