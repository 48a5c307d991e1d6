"""A run's slices, and the words that are typical of each."""

from tallyvec.model.change.keywords import Keyword, keywords
from tallyvec.model.interface.contents import Contents
from tallyvec.model.interface.one_slice import Slice


class Slicing(Contents):
    @property
    def slices(self) -> list[str]:
        """The names of the run's slices.

        Returns
        -------
        list of str
            Bins and numbers rise, and other names are in alphabetical order. Empty for a run without `slices`.

        Examples
        --------
        This makes "runs/parties", which the other examples of slices open.

        >>> from pathlib import Path
        >>> _ = Path("parties.csv").write_text('''party,text
        ... farm,the cat chases the mouse
        ... farm,the mouse eats the cheese
        ... farm,the cat eats the mouse
        ... farm,the dog chases the cat
        ... office,the clerk clicks the mouse
        ... office,the mouse moves the cursor
        ... office,the clerk moves the mouse
        ... office,the clerk eats the cheese
        ... ''')
        >>> config = {
        ...     "corpus": {"paths": "parties.csv"},
        ...     "slices": {"by": "party"},
        ...     "vocab": {"min_count": 1},
        ...     "count": {"window": 2, "weighting": "flat"},
        ...     "ppmi": {"downsample": None},
        ...     "svd": {"dims": 4},
        ...     "output": "runs/parties",
        ... }
        >>> tallyvec.run(config, progress=False).slices
        ['farm', 'office']
        """
        return list(self._stored.slices.names) if self._stored.is_sliced else []

    def slice(self, name: str | float) -> Slice:
        """One slice, to be asked as a model is.

        Parameters
        ----------
        name : str or number
            One of `slices`. A bin also goes by its lower edge.

        Returns
        -------
        Slice
            With its own `word_counts`, `counts`, `ppmi`, `collocates` and `pair`, and with `vectors`, `most_similar`,
            `similarity` and `analogy` in the space that all the slices share.

        Raises
        ------
        ConfigError
            If no slice has this name.

        Examples
        --------
        >>> model = tallyvec.open("runs/parties")
        >>> [model.slice(name).pair("mouse", "moves")["count"] for name in model.slices]
        [0.0, 2.0]
        """
        return Slice(self, self._stored.slice_number(name))

    def keywords(self, a: str | float, b: str | float, topn: int | None = 20) -> list[Keyword]:
        """The words that are typical of one slice against another.

        Parameters
        ----------
        a, b : str or number
            Two of `slices`. Only words with a higher rate in `a` are listed.
        topn : int or None, default 20
            The most words to return. None returns all.

        Returns
        -------
        list of Keyword
            Named tuples of `word`, `score` (the log-likelihood), `count_a`, `count_b` and `log_ratio`, best first.
            `log_ratio` is log2 of the rate in `a` over that in `b`, with half an occurrence for a count of 0.

        Examples
        --------
        >>> [best] = tallyvec.open("runs/parties").keywords("farm", "office", topn=1)
        >>> best.word, round(best.score, 2), best.count_a, best.count_b
        ('cat', 4.16, 3, 0)
        """
        return keywords(self.slice(a)._view, self.slice(b)._view, topn)
