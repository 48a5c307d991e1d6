"""From a word back to the text."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, overload

from tallyvec.model.arguments import listed
from tallyvec.model.interface.contents import Contents
from tallyvec.model.text.hits import DEFAULT_WIDTH, Dispersion, Hit

if TYPE_CHECKING:
    from tallyvec.model.text.concordance import Concordance


class Occurrences(Contents):
    def concordance(
        self,
        word: str,
        other: str | None = None,
        *,
        topn: int | None = 20,
        sample: int | None = None,
        seed: int = 0,
        width: int = DEFAULT_WIDTH,
        slice: str | float | None = None,
    ) -> list[Hit]:
        """A word's occurrences in their context, by file name and then by place.

        There are as many as the word's count. With `other`, their weights sum to the two words' cell of `counts`.

        Parameters
        ----------
        word : str
            Any token of the corpus, even one that is too rare for the vocabulary.
        other : str, optional
            Give a hit for each time that this word is in the window of `word`.
        topn : int or None, default 20
            The most hits to return, from the first on. None returns all.
        sample : int, optional
            In place of the first `topn`, draw this many from all the hits.
        seed : int, default 0
            For the sample.
        width : int, default 6
            Tokens of context on each side, within the document. A side is longer where `other` lies further off.
        slice : str or number, optional
            Search only this one of `slices`.

        Returns
        -------
        list of Hit
            Named tuples of `left`, `word`, `right`, `file`, `line` or else `record` (both from 1), and `slice`.
            With `other` they have its `offset` from the word in tokens, and the `weight` that the pair adds to its
            count. What does not apply is None.

        Raises
        ------
        InputError
            If the run folder lacks the tokenized text, as it does after `tallyvec clean`.
        UnknownWordError
            If a word is nowhere in the corpus.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> for hit in model.concordance("cat", "chases"):
        ...     print(f"{hit.file}:{hit.line}", hit.left, hit.word.upper(), hit.right or ".")
        toy.txt:3 the CAT chases the mouse
        toy.txt:4 the dog chases the CAT .
        """
        return list(search(self, word, other, width, slice).chosen(topn, sample, seed))

    def iter_concordance(
        self, word: str, other: str | None = None, *, width: int = DEFAULT_WIDTH, slice: str | float | None = None
    ) -> Iterator[Hit]:
        """All the hits of `concordance`, read as they are needed.

        Parameters
        ----------
        word, other, width, slice
            As for `concordance`.

        Returns
        -------
        iterator of Hit

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [hit.line for hit in model.iter_concordance("cat")]
        [1, 3, 4]
        """
        return iter(search(self, word, other, width, slice))

    @overload
    def dispersion(self, word: str, *, slice: str | float | None = None) -> Dispersion: ...  # type: ignore[overload-overlap]

    @overload
    def dispersion(self, word: Sequence[str], *, slice: str | float | None = None) -> list[Dispersion]: ...

    def dispersion(
        self, word: str | Sequence[str], *, slice: str | float | None = None
    ) -> Dispersion | list[Dispersion]:
        """How many documents hold a word, and how evenly it is spread over them.

        Parameters
        ----------
        word : str or list of str
            Any token of the corpus. The text is read once, however many there are.
        slice : str or number, optional
            Use only the documents of this one of `slices`.

        Returns
        -------
        Dispersion, or a list of them for a list
            A named tuple of `word`, `count`, the `documents` that hold it, their `share` of all documents, and `dp`.
            That is Gries's deviation of proportions: 0 for a word that is spread as the tokens are, and near 1 for
            one that is confined to a small part of them. It is None in a slice that lacks the word.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(found.count, found.documents, round(found.dp, 2)) for found in model.dispersion(["the", "milk"])]
        [(10, 6, 0.09), (1, 1, 0.86)]
        """
        from tallyvec.model.text.dispersion import dispersions

        found = dispersions(self._view, listed(word), _slice_number(self, slice))
        return found[0] if isinstance(word, str) else found


def search(model: Occurrences, word: str, other: str | None, width: int, slice: str | float | None) -> "Concordance":
    """For the command too, which also says how many hits there are."""
    from tallyvec.model.text.concordance import Concordance

    return Concordance(model._view, word, other, width, _slice_number(model, slice))


def _slice_number(model: Occurrences, name: str | float | None) -> int | None:
    return None if name is None else model._view.stored.slice_number(name)
