"""`Model.axis` returns an `Axis`."""

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from tallyvec.kernels.arrays import Array
from tallyvec.model.axes import projection
from tallyvec.model.axes.poles import Poles, WordSet, opposed, spelled
from tallyvec.model.base import Queryable
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.search.spaces import word_space
from tallyvec.results import Projection, SliceProjection

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Axis:
    """An axis is the mean of one word set's unit vectors less the other's. A word's score is its cosine with that.

    In a slice or group, the axis and the words both have the vectors of that slice or group. Those are of another kind
    than the whole corpus's, so compare a slice's scores with other slices', and not with the whole corpus's.

    Attributes
    ----------
    positive, negative : list of str
        The words at its two ends. A score is above 0 toward `positive`.
    vector : array
        The axis in the whole corpus.

    Examples
    --------
    >>> axis = model.axis(["cat", "dog"], ["king", "queen"])
    >>> axis
    <tallyvec axis from king, queen to cat, dog>
    >>> axis.vector.shape
    (4,)
    """

    def __init__(self, model: Queryable, positive: WordSet, negative: WordSet) -> None:
        self._model, self._run = model, model._stored
        self._poles = Poles(*opposed(self._run, positive, negative))
        self.positive, self.negative = map(list, self._poles)
        self.vector: Array = self._poles.difference(word_space(self._run)).astype(np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.methodcaller("axis", *self._poles), (self._model,)

    def __repr__(self) -> str:
        return f"<tallyvec axis from {', '.join(self.negative)} to {', '.join(self.positive)}>"

    def project(
        self, words: WordSet, slice: SideArgument | None = None, *, unit: str | None = None
    ) -> list[Projection]:
        """Score some `words` on the axis. Each gets a `Projection(word, score, low, high)`, in the order given.

        `low` and `high` bound a 95% interval, which shows how the score varies among corpora of this size. Both are
        None where the word, or one of the axis's, is in fewer than 5 units, and in a model that has neither its tokens
        nor its documents, as after `save`.

        Parameters
        ----------
        slice
            Use this slice or group. `score` is None for a word that is too rare there. If a word of the axis is,
            that raises `UnknownWordError`.
        unit
            The field whose values are the units that an interval resamples. By default `slices.unit`, or else 25
            ranges of consecutive documents.

        Examples
        --------
        >>> axis = model.axis(["cat", "dog"], ["king", "queen"])
        >>> [(row.word, row.score > 0) for row in axis.project(["dog", "queen"])]
        [('dog', True), ('queen', False)]
        """
        run = self._run if slice is None else side_of(self._run, slice)
        return projection.project(run, self._poles, spelled(self._run, words), unit)

    def trend(self, words: WordSet, *, unit: str | None = None) -> list[SliceProjection]:
        """Follow some `words` along the axis through the slices. The figures and `unit` are those of `project`.

        Each slice and word has a `SliceProjection(slice, word, score, low, high, count)`. `score` is None where the
        word is too rare, or (with a warning) one of the axis's. With a low `count`, a score is too near 0, and so is
        its interval.

        Examples
        --------
        >>> rows = sliced.axis("mouse", "cheese").trend("cat")
        >>> [(row.slice, row.count, row.score is None) for row in rows]
        [('farm', 3, False), ('office', 0, True)]
        """
        return projection.trend(self._run, self._poles, list(dict.fromkeys(spelled(self._run, words))), unit)

    def plot_trend(self, words: WordSet, *, unit: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the `trend` for some `words` and a `unit`, on `ax` or in a new figure. This needs the `plot` extra.

        Examples
        --------
        >>> ax = sliced.axis("mouse", "cheese").plot_trend(["cat", "eats"])
        >>> [label.get_text() for label in ax.get_legend().get_texts()]
        ['cat', 'eats']
        """
        from tallyvec.model.export.plots import plot_trend

        return plot_trend(self.trend(words, unit=unit), ax, self._poles)
