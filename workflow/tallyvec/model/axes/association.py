"""The word embedding association test, or WEAT, is that of Caliskan, Bryson and Narayanan (2017)."""

import numpy as np

from tallyvec.errors import ConfigError
from tallyvec.kernels.arrays import Array
from tallyvec.model.arguments import check_whole
from tallyvec.model.axes.poles import Poles, WordSet, opposed
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.search.spaces import word_space
from tallyvec.model.stored.run import StoredRun
from tallyvec.results import Association

_FEWEST_TARGETS = 2  # in each set
_NO_SPREAD = 1e-6  # less is the rounding of float32
_SHUFFLES_AT_ONCE = 2000


def weat(
    run: StoredRun,
    targets: tuple[WordSet, WordSet],
    attributes: tuple[WordSet, WordSet],
    slice: SideArgument | None,
    shuffles: int,
    seed: int,
) -> Association:
    """Test whether the first targets are nearer to the first attributes than the second targets are."""
    from scipy.stats import permutation_test

    check_whole(1, shuffles=shuffles)
    check_whole(0, seed=seed)
    x, y = opposed(run, *targets)
    if min(len(x), len(y)) < _FEWEST_TARGETS:
        raise ConfigError(
            f"WEAT shuffles the target words, so each set needs at least {_FEWEST_TARGETS} (got {len(x)} and "
            f"{len(y)}). For a single word, project it on the attributes' axis."
        )
    space = word_space(run if slice is None else side_of(run, slice))
    # A word's mean cosine with one set, less that with the other, is its unit vector times their axis.
    scores = space.units([*x, *y]) @ Poles(*opposed(run, *attributes)).difference(space)
    if (spread := scores.std(ddof=1)) < _NO_SPREAD:
        raise ConfigError("All the target words are equally near to the attributes, so there is no effect size.")
    of_x, of_y = np.split(scores, [len(x)])
    test = permutation_test(
        (of_x, of_y),
        _difference_of_sums,
        n_resamples=shuffles,
        batch=_SHUFFLES_AT_ONCE,
        alternative="greater",
        rng=seed,
    )
    return Association(float((of_x.mean() - of_y.mean()) / spread), float(test.pvalue), float(test.statistic))


def _difference_of_sums(first: Array, second: Array, axis: int) -> Array:
    return np.asarray(first.sum(axis) - second.sum(axis))
