"""How words' use differs between slices."""

import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tallyvec.errors import UnknownWordError
from tallyvec.model.arguments import check_whole, listed
from tallyvec.model.interface.slicing import Slicing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tallyvec.model.change.changes import Changes, OnProgress, WordChange


class Change(Slicing):
    _last_changes: "tuple[Any, Changes] | None" = None  # with what was asked

    def changes(
        self,
        a: str | float,
        b: str | float,
        topn: int | None = 20,
        *,
        min_documents: int | None = None,
        shuffles: int = 199,
        seed: int = 0,
    ) -> "list[WordChange]":
        """The words whose use differs most between two slices. docs/change.md says what the figures show.

        It reads both slices through. The model keeps the last result, so another `topn` costs nothing.

        Parameters
        ----------
        a, b : str or number
            Two of `slices`.
        topn : int or None, default 20
            The most words to return. None returns all that were tested.
        min_documents : int, optional
            Test the words that are in this many documents of each slice. By default 10, or half of the smaller
            slice's documents if that is less, but at least 5.
        shuffles : int, default 199
            How often a word's units (runs of consecutive documents) are dealt to the two sides at random. A word
            that hardly a shuffle beats gets more, where its `q` needs them.
        seed : int, default 0
            For the shuffles.

        Returns
        -------
        list of WordChange
            Named tuples of `word`, `excess`, `distance`, `p`, `q`, `documents_a` and `documents_b`, with the largest
            `excess` first. That is the cosine `distance` between the word's two means, shrunk by as much of
            it as may be noise. `q` adjusts `p` for all the tested words (Benjamini and Hochberg).

        Raises
        ------
        ConfigError
            If the two slices are the same.
        InputError
            If they have too few documents.

        Examples
        --------
        The mouse is in the barn until 2000, and then in the office.

        >>> import random
        >>> draw = random.Random(0)
        >>> with open("years.csv", "w") as file:
        ...     print("year,text", file=file)
        ...     for year in [1990, 2010] * 300:
        ...         place = draw.choice(["barn", "office", "ship", "school"])
        ...         words = [f"{place}{draw.randrange(8)}" for _ in range(6)]
        ...         words += ["mouse"] * (place == ("barn" if year < 2000 else "office"))
        ...         print(year, " ".join(words), sep=",", file=file)
        >>> config = {"corpus": {"paths": "years.csv"}, "slices": {"by": "year"}, "svd": {"dims": 4}}
        >>> model = tallyvec.run(config | {"output": "runs/years"}, progress=False)
        >>> [first] = model.changes(1990, 2010, topn=1)
        >>> first.word, first.q < 0.05
        ('mouse', True)
        """
        check_whole(1, topn=topn)
        return self._changes(a, b, min_documents=min_documents, shuffles=shuffles, seed=seed).rows(self._view, topn)

    def trend(self, word: str, *others: str | Sequence[str], topn: int = 5, seed: int = 0) -> list[Any]:
        """A word's rate and neighbours in each slice, or its similarity to other words there.

        `low` and `high` bound a 95% interval from resampling the slice's units, which are up to 25 runs of
        consecutive documents. They are None where a word is in fewer than 5 units. `neighbors` and `similarity` are
        None where a word is absent or too rare for a vector.

        A similarity's interval is for the cosine in a slice of this size, and not for the one that unlimited text
        would give. With few documents a cosine is too near 0, so compare slices in which the words have about as many.

        Parameters
        ----------
        word : str
            A word of the vocabulary.
        *others : str or list of str
            Words to compare it with.
        topn : int, default 5
            The neighbours to list, where there are no `others`. With 0, none are searched for.
        seed : int, default 0
            For the resampling of rates.

        Returns
        -------
        list of named tuples
            Without `others`, one a slice: `slice`, `word`, `count`, `documents`, `rate` per million tokens, `low`,
            `high` and `neighbors`. With them, one for each slice and other word: `slice`, `word`, `other`,
            `similarity`, `low`, `high`, `documents` and `other_documents`.

        Examples
        --------
        >>> model = tallyvec.open("runs/parties")
        >>> [(row.slice, row.count, round(row.rate)) for row in model.trend("cat")]
        [('farm', 3, 150000), ('office', 0, 0)]
        >>> farm, office = model.trend("mouse", "cat")
        >>> farm.similarity == model.slice("farm").similarity("mouse", "cat"), office.similarity
        (True, None)
        """
        from tallyvec.model.change.trends import likenesses, rates

        check_whole(0, topn=topn, seed=seed)
        index = self._view.vocabulary.index
        compared = dict.fromkeys(index(other) for given in others for other in listed(given))
        if compared:
            return likenesses(self._view, index(word), list(compared), self._cosine)
        return rates(self._view, index(word), functools.partial(self._neighbors, topn=topn), seed)

    def plot_trend(self, word: str, *others: str | Sequence[str], seed: int = 0, ax: "Axes | None" = None) -> "Axes":
        """Draw `trend` over the slices, with its intervals. This needs the `plot` extra.

        A point without an interval is hollow. A line joins the others, if the slices have an order.

        Parameters
        ----------
        word : str
            A word of the vocabulary.
        *others : str or list of str
            Draw its similarity to each of these, in place of its rate.
        seed : int, default 0
            For the resampling of rates.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib.axes.Axes

        Examples
        --------
        >>> ax = tallyvec.open("runs/parties").plot_trend("mouse", "cat", "cursor")
        >>> [label.get_text() for label in ax.get_xticklabels()]
        ['farm', 'office']
        >>> ax.figure.savefig("mouse.png")
        """
        from tallyvec.model.change.trend_plot import plot_trend

        return plot_trend(self.trend(word, *others, topn=0, seed=seed), ax)

    def _changes(
        self, a: str | float, b: str | float, progress: "OnProgress | None" = None, **settings: Any
    ) -> "Changes":
        from tallyvec.model.change.changes import find_changes

        asked = self._stored.slice_number(a), self._stored.slice_number(b), settings
        last = self._last_changes
        if last is None or last[0] != asked:
            last = self._last_changes = asked, find_changes(self._view, a, b, progress=progress, **settings)
        return last[1]

    def _neighbors(self, name: str, word: str, topn: int) -> list[str] | None:
        with contextlib.suppress(UnknownWordError):
            return [near for near, _ in self.slice(name).most_similar(word, topn=topn)] if topn else None
        return None

    def _cosine(self, name: str, word: str, other: str) -> float | None:
        with contextlib.suppress(UnknownWordError):
            return float(self.slice(name).similarity(word, other))
        return None


def all_changes(model: Change, a: str, b: str, progress: "OnProgress", **settings: Any) -> "list[WordChange]":
    """`changes` with `topn=None`, for a command that shows its progress."""
    return model._changes(a, b, progress, **settings).rows(model._view, None)
