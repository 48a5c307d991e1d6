"""Words that go together."""

from tallyvec.model.collocations.measures import DEFAULT_MEASURE, Collocate, Collocation
from tallyvec.model.collocations.ranking import collocates_of, strongest_pairs
from tallyvec.model.interface.contents import Contents
from tallyvec.model.search.queries import pair_working
from tallyvec.store.documents import Json


class Association(Contents):
    def collocates(
        self,
        word: str,
        measure: str = DEFAULT_MEASURE,
        *,
        min_count: float = 0,
        topn: int | None = 20,
        marginals: str = "matrix",
    ) -> list[Collocate]:
        """The contexts that go most strongly with a word.

        Parameters
        ----------
        word : str
            A word of the vocabulary.
        measure : {"logdice", "pmi", "npmi", "log-likelihood", "t-score", "count"}, default "logdice"
            "log-likelihood" and "t-score" use whole counts. Where the run's are weighted, they are counted from its
            tokens. By log-likelihood, contexts that are rarer than expected come last.
        min_count : float, default 0
            Leave out contexts whose count with the word is lower.
        topn : int or None, default 20
            The most contexts to return. None returns all.
        marginals : {"matrix", "tokens"}, default "matrix"
            Whether a word's frequency is its sum in the matrix, or its count in the corpus. With "tokens", logDice
            uses whole counts too, and is on Sketch Engine's scale.

        Returns
        -------
        list of Collocate
            Named tuples of `word`, `score`, `count` and the count `expected` by chance, best first.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(found.word, round(found.score, 2)) for found in model.collocates("cat", "pmi", topn=2)]
        [('milk', 2.25), ('chases', 1.25)]
        """
        return collocates_of(self._view, word, measure, min_count=min_count, topn=topn, marginals=marginals)

    def collocations(
        self, measure: str = DEFAULT_MEASURE, *, min_count: float = 0, topn: int | None = 20, marginals: str = "matrix"
    ) -> list[Collocation]:
        """The pairs of words that go together most strongly, among those that occur more often than expected.

        Each pair comes once, with its more frequent word first. Where the window is lopsided the order matters:
        the second word is in the window of the first, and the reverse is another pair.

        Parameters
        ----------
        measure : {"logdice", "pmi", "npmi", "log-likelihood", "t-score", "count"}, default "logdice"
            As for `collocates`. The first three favour rare pairs, so give them a `min_count`.
        min_count : float, default 0
            Leave out pairs whose count is lower.
        topn : int or None, default 20
            The most pairs to return. None returns all, which takes more memory than the matrix does.
        marginals : {"matrix", "tokens"}, default "matrix"
            As for `collocates`.

        Returns
        -------
        list of Collocation
            Named tuples of `first`, `second`, `score`, `count` and the count `expected` by chance, best first.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> [(found.first, found.second, found.count) for found in model.collocations("log-likelihood", topn=2)]
        [('land', 'rules', 2.0), ('dog', 'water', 1.0)]
        """
        return strongest_pairs(self._view, measure, min_count, topn, marginals)

    def pair(self, word: str, context: str, *, topn: int = 10) -> Json:
        """The working from two words' count to their PPMI, and the contexts that they share most.

        Parameters
        ----------
        word, context : str
            The cell's row and column.
        topn : int, default 10
            The most shared contexts to return.

        Returns
        -------
        dict
            "word", "context", "count", "row_sum", "column_sum", "total", "pmi" (None for a count of 0), "ppmi" and
            "shared_contexts". "adjusted" has the working with downsampling, smoothing and shift, or is None for a
            run that ends before PPMI. "transform" says what the values under "ppmi" are: "ppmi", or "root" in a run
            with `ppmi.transform: root`. Both workings then also have "root", which is
            sqrt(count) / (row_sum * column_sum)**0.25.

        Examples
        --------
        >>> model = tallyvec.open("runs/toy")
        >>> working = model.pair("cat", "milk")
        >>> [working[key] for key in ("count", "row_sum", "column_sum", "total")]
        [1.0, 8.0, 2.0, 76.0]
        >>> round(working["pmi"], 2)
        2.25
        """
        return pair_working(self._view, word, context, topn)
