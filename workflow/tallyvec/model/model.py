"""`tallyvec.run`, `tallyvec.fit` and `tallyvec.open` return a `Model`.

The queries that a slice answers too are in `base.py`. Most features are imported in the methods that use them, so
that a search for neighbours starts at once.
"""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from tallyvec.kernels.arrays import Array
from tallyvec.model import overview, pickling
from tallyvec.model.arguments import PathArgument
from tallyvec.model.base import Queryable
from tallyvec.model.group import Group
from tallyvec.model.groups.sides import SideArgument, side_of
from tallyvec.model.slice import Slice
from tallyvec.model.stored.arrays import DenseView
from tallyvec.model.stored.run import StoredRun
from tallyvec.results import Association, Dispersion, Hit, Keyword, NeighborChange, TermEffect, WordChange
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Run

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from tallyvec.model.axes.axis import Axis
    from tallyvec.model.concordance.concordance import Concordance
    from tallyvec.model.documents.table import DocumentTable
    from tallyvec.model.documents.terms import DocumentTerms
    from tallyvec.model.text.documents import Documents
    from tallyvec.model.usages.word_usages import Usages


class Model(Queryable):
    """A model answers queries about a finished run. Its arrays are read on demand, so it may be larger than memory.

    Get one from `tallyvec.run`, `tallyvec.fit` or `tallyvec.open`. `len`, `in` and iteration are over its words.

    Examples
    --------
    This makes the `model` of the other examples, and the `sliced` one of those about slices.

    >>> from pathlib import Path
    >>> _ = Path("toy.txt").write_text('''the cat drinks milk
    ... the dog drinks water
    ... the cat chases the mouse
    ... the dog chases the cat
    ... the king rules the land
    ... the queen rules the land
    ... ''')
    >>> settings = {
    ...     "vocab": {"min_count": 1},
    ...     "count": {"window": 2, "weighting": "flat"},
    ...     "ppmi": {"downsample": None},
    ...     "svd": {"dims": 4},
    ... }
    >>> model = tallyvec.run({"corpus": {"paths": "toy.txt"}, "output": "runs/toy", **settings}, progress=False)
    >>> len(model), "cat" in model
    (12, True)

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
    >>> config = {"corpus": {"paths": "parties.csv"}, "slices": {"by": "party"}, "output": "runs/parties", **settings}
    >>> sliced = tallyvec.run(config, progress=False)
    """

    def __init__(self, store: Store, run: Run) -> None:
        super().__init__(StoredRun(store, run.upgraded()))  # a run from an old pickle has not been upgraded yet

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduce_model(type(self), self._stored)

    def __repr__(self) -> str:
        return overview.as_line(self._stored)

    def _repr_html_(self) -> str:
        return overview.as_html(self._stored)

    def __len__(self) -> int:
        return self._stored.vocabulary_size

    # Figures and the SVD

    @property
    def summary(self) -> Json:
        """Return the figures of the corpus and of each stage, with the "seconds" by stage and the "versions" used.

        With slices, "slices" has the "documents" and "tokens" of each slice under "sizes", and of the text that is in
        none under "unsliced".

        Examples
        --------
        >>> {key: model.summary[key] for key in ("documents", "tokens", "words", "dims")}
        {'documents': 6, 'tokens': 28, 'words': 12, 'dims': 4}
        """
        return self._stored.summary()

    @property
    def singular_values(self) -> Array:
        """Return S of the truncated SVD, PPMI ≈ U S Vᵀ, largest first.

        Examples
        --------
        >>> model.singular_values.round(1).tolist()
        [5.3, 4.1, 4.0, 3.4]
        """
        return self._stored.singular_values()

    @property
    def u(self) -> DenseView:
        """Return U, the left singular vectors of the PPMI matrix, as orthonormal columns.

        Examples
        --------
        >>> import numpy as np
        >>> np.allclose(model.u.T @ model.u, np.eye(4), atol=1e-4)
        True
        """
        return self._stored.u

    @property
    def v(self) -> DenseView:
        """Return V, the right singular vectors. Each read computes PPMIᵀ U / S, and so costs a pass over the matrix.

        Examples
        --------
        >>> import numpy as np
        >>> np.allclose(model.ppmi.to_scipy() @ model.v[:], model.u * model.singular_values, atol=1e-4)
        True
        """
        return self._stored.v

    def compare(
        self, other: "Model", topn: int | None = 20, *, neighbors: int = 25, restrict_vocab: int = 10_000
    ) -> list[NeighborChange]:
        """List the words whose neighbours differ most between this run and another. They need not be aligned.

        Parameters
        ----------
        other
            A model, as from `tallyvec.open`. Its vocabulary and dimensions may differ.
        topn
            The number of words to list, or None for all. Of words with the same overlap, the commonest comes first.
        neighbors
            The number of each word's nearest neighbours to compare. At most half of the other words are taken.
        restrict_vocab
            Words and neighbours come from this many shared words, the commonest in this run.

        Examples
        --------
        >>> model.compare(model, topn=1)[0].overlap
        1.0
        """
        from tallyvec.model.search.comparing import compare

        if not isinstance(other, Model):
            raise TypeError(f"compare takes a Model, as from tallyvec.open, not {type(other).__name__}")
        return compare(self._stored, other._stored, topn, neighbors, restrict_vocab)

    # Slices and change

    @property
    def slices(self) -> list[str]:
        """List the names of the run's slices, if it has any. Bins and numbers are in rising order, others alphabetical.

        Examples
        --------
        >>> sliced.slices
        ['farm', 'office']
        """
        return list(self._stored.slices.names) if self._stored.is_sliced else []

    def slice(self, name: SideArgument) -> Slice:
        """Return one of `slices` by its `name`, or a bin by its lower edge. An unknown name raises `ConfigError`.

        Here and wherever a slice is named, a group from `where` may stand in its place, as may "party=Whig".

        Examples
        --------
        >>> [sliced.slice(name).pair("mouse", "moves")["count"] for name in sliced.slices]
        [0.0, 2.0]
        """
        side = side_of(self._stored, name)
        return (Group if side.kind == "group" else Slice)(self, side)

    def where(self, conditions: str | Mapping[str, Any] | None = None, /, **fields: Any) -> Group:
        """Return the `Group` of the documents that meet a condition on each of some kept `fields`.

        A condition is a value, a list of values, or a pair that holds its lower edge and not its upper, where None
        leaves an edge open. The value None asks for a missing one. Text is compared without case. `conditions` takes
        the same as a dict, for a field whose name is no identifier, or as the commands' "party=Whig,year=1800..1850".
        A field that was not kept, or an empty group, raises `ConfigError`.

        Examples
        --------
        >>> sliced.where(party="farm").pair("cat", "chases")["count"]
        2.0
        >>> sliced.where(party=["farm", "office"]).documents
        8
        """
        from tallyvec.model.groups.selection import where

        return Group(self, where(self._stored, conditions, fields))

    def keywords(
        self,
        a: SideArgument,
        b: SideArgument | None = None,
        topn: int | None = 20,
        *,
        unit: str | None = None,
        shuffles: int = 999,
        seed: int = 0,
    ) -> list[Keyword]:
        """Rank the words that have a higher rate in the slice or group `a` than in `b`, or than in all other documents.

        Each is a `Keyword(word, score, count_a, count_b, log_ratio, documents_a, documents_b, p)`. `score` is the
        log-likelihood. `log_ratio` is log2 of the rate in `a` over that in `b`, with half an occurrence in place of a
        count of 0. `p` is two-sided, and is not adjusted for the number of words. A model that was saved without its
        documents gives None for the last three.

        Parameters
        ----------
        topn
            The most words to return, or None for all.
        unit
            As in `changes`.
        shuffles, seed
            How often the test assigns the units to the two sides at random, and from what seed. 0 skips the test.

        Examples
        --------
        >>> [best] = sliced.keywords("farm", "office", topn=1)
        >>> best.word, round(best.score, 2), best.count_a, best.count_b
        ('cat', 4.16, 3, 0)
        """
        from tallyvec.model.change.keywords import tested_keywords

        return tested_keywords(self._stored, a, b, topn, unit, shuffles, seed)

    def changes(
        self,
        a: SideArgument,
        b: SideArgument,
        topn: int | None = 20,
        *,
        words: str | Sequence[str] | None = None,
        unit: str | None = None,
        min_documents: int | None = None,
        shuffles: int = 199,
        seed: int = 0,
        progress: bool = False,
    ) -> list[WordChange]:
        """Rank the words whose use differs most between the slices or groups `a` and `b`, which share no document.

        Each is a `WordChange(word, excess, distance, p, q, documents_a, documents_b)`, largest `excess` first.
        `distance` is the cosine distance between the mean vectors of the word's contexts in the two slices. `excess` is
        that distance less the part that chance could explain. `p` is from a permutation test, and `q` is `p` adjusted
        for all the tested words (Benjamini and Hochberg). Slices with too few documents raise `InputError`.

        Parameters
        ----------
        topn
            The most words to return, or None for all. The last result is cached, so another `topn` costs nothing.
        words
            Test only these. They get the `excess` and `distance` of the full comparison, and `q` is adjusted for them
            alone. One that is too rare to test is left out, with a warning.
        unit
            A kept field, such as the author, or "path" for the file. Documents with the same value are shuffled
            together. The default is `slices.unit`, or else 25 ranges of consecutive documents on each side.
        min_documents
            Test the words that are in this many documents of each slice. By default 10, or half of the smaller
            slice's documents if that is less, but at least 5.
        shuffles, seed
            How often the test assigns the units to the two sides at random, and from what seed.
            A word with a very small `p` gets more shuffles, if its `q` needs them.
        progress
            Show the progress on stderr.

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
        >>> [first] = tallyvec.run(config | {"output": "runs/years"}, progress=False).changes(1990, 2010, topn=1)
        >>> first.word, first.q < 0.05
        ('mouse', True)
        """
        from tallyvec.model.change.changes import changes

        return changes(self._stored, a, b, topn, min_documents, shuffles, seed, progress, unit, words)

    def trend(
        self, word: str, *others: str | Sequence[str], topn: int = 5, unit: str | None = None, seed: int = 0
    ) -> list[Any]:
        """Follow a `word` through the slices: its rate and `topn` neighbours, or else its similarity to `others`.

        Without `others`, each slice has a `Rate(slice, word, count, documents, rate, low, high, neighbors)`, whose
        `rate` is per million tokens. With them, each slice and other word has a
        `Likeness(slice, word, other, similarity, low, high, documents, other_documents)`. `neighbors` and `similarity`
        are None where a word is too rare to have a vector. With `topn=0`, no neighbours are searched for.

        `low` and `high` bound a 95% interval from resampling the slice's units, which `unit` names as in
        `changes`; `seed` is for resampling rates. Both are None where a word is in fewer than 5 units. A similarity's
        interval is for a slice of this size, and not for unlimited text. With few documents a cosine is too near 0,
        so compare slices in which the words have about as many.

        Examples
        --------
        >>> [(row.slice, row.count, round(row.rate)) for row in sliced.trend("cat")]
        [('farm', 3, 150000), ('office', 0, 0)]
        >>> farm, office = sliced.trend("mouse", "cat")
        >>> farm.similarity == sliced.slice("farm").similarity("mouse", "cat"), office.similarity
        (True, None)
        """
        from tallyvec.model.change.trends import trend

        return trend(self._stored, word, others, topn, seed, unit)

    def plot_trend(
        self, word: str, *others: str | Sequence[str], unit: str | None = None, seed: int = 0, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the `trend` for a `word`, `others`, `unit` and `seed`, on `ax` or in a new figure.

        This needs the `plot` extra. A point without an interval is hollow. A line joins the others,
        if the slices have an order.

        Examples
        --------
        >>> ax = sliced.plot_trend("mouse", "cat", "cursor")
        >>> [label.get_text() for label in ax.get_xticklabels()]
        ['farm', 'office']
        """
        from tallyvec.model.export.plots import plot_trend

        return plot_trend(self.trend(word, *others, topn=0, unit=unit, seed=seed), ax)

    # Usages

    def usages(self, word: str, *, slice: SideArgument | None = None) -> "Usages":
        """Return the usages of a `word`, which are its mean context vector in each document that has it.

        The result has `.documents` and `.vectors`, in the same order. With `slice`, only that slice or group is read.

        Examples
        --------
        >>> usages = sliced.usages("mouse", slice="farm")
        >>> [row.line for row in usages.documents], usages.vectors.shape
        ([2, 3, 4], (3, 4))
        """
        from tallyvec.model.usages.reader import WordReader
        from tallyvec.model.usages.word_usages import Usages

        return Usages(WordReader(self._stored, word, slice))

    def regress(
        self,
        word: str,
        fields: str | Sequence[str],
        unit: str | None = None,
        *,
        slice: SideArgument | None = None,
        topn: int = 5,
        flips: int = 999,
        seed: int = 0,
    ) -> list[TermEffect]:
        """Regress the usages of a `word` on fields of their documents, and test each term with the others held fixed.

        Parameters
        ----------
        fields
            A number is one term, and so is a date, in years. Any other field has a term for each value but the first
            in sorted order. A document that lacks one of the fields is left out.
        unit
            The field whose values group the documents that depend on each other. The default is `slices.unit`, or
            else 25 ranges of consecutive documents.
        slice
            Use only the documents of this slice or group.
        topn
            List this many of the 30,000 commonest words at each end of an effect.
        flips, seed
            How often the units' signs are flipped at random for `p`, and the seed for that.

        Examples
        --------
        >>> [(row.term, row.baseline, row.documents) for row in sliced.regress("mouse", ["party"])]
        [('party=office', 'farm', 6)]
        """
        from tallyvec.model.usages.regression import regress

        return regress(self._stored, word, fields, unit, slice, topn, flips, seed)

    # Axes

    def axis(self, positive: str | Sequence[str], negative: str | Sequence[str]) -> "Axis":
        """Return the `Axis` between a set of `positive` words and a set of `negative` ones, to project others on.

        Examples
        --------
        >>> [row] = model.axis(["cat", "mouse"], ["king", "queen"]).project("dog")
        >>> row.word, row.score > 0
        ('dog', True)
        """
        from tallyvec.model.axes.axis import Axis

        return Axis(self, positive, negative)

    def weat(
        self,
        x: Sequence[str],
        y: Sequence[str],
        a: str | Sequence[str],
        b: str | Sequence[str],
        *,
        slice: SideArgument | None = None,
        shuffles: int = 99_999,
        seed: int = 0,
    ) -> Association:
        """Test whether the target words `x` lean more than the targets `y` toward the attributes `a`, and from `b`.

        This is the word embedding association test (Caliskan, Bryson and Narayanan, 2017), in the whole corpus or in
        one `slice` or group. The result is an `Association(effect_size, p, statistic)`. `p` is one-sided, and comes
        from every split of the targets, or if there are more, from `shuffles` splits drawn with `seed`. It shows
        whether other target words would do as well, and not whether other documents would.

        Examples
        --------
        >>> found = model.weat(["cat", "dog"], ["king", "queen"], "drinks", "rules")
        >>> found.effect_size > 1, round(found.p, 2)
        (True, 0.17)
        """
        from tallyvec.model.axes.association import weat

        return weat(self._stored, (x, y), (a, b), slice, shuffles, seed)

    # The corpus's text

    def documents(self, *, slice: SideArgument | None = None) -> "DocumentTable":
        """List the documents of the corpus, or of one `slice` or group, by file name and then by position.

        Each is a `Document(document, file, line, record, tokens, ...)`, whose last columns are the kept fields. The
        rows are read as they are needed. `pandas.DataFrame` takes the table as it is, and its `export` writes a file.

        Examples
        --------
        >>> [(row.line, row.tokens, row.party) for row in sliced.documents(slice="office")[:2]]
        [(6, 5, 'office'), (7, 5, 'office')]
        """
        from tallyvec.model.documents.table import DocumentTable

        return DocumentTable(self._stored, None if slice is None else side_of(self._stored, slice).members)

    def document_terms(self, *, slice: SideArgument | None = None) -> "DocumentTerms":
        """Count each of `words` in each of the `documents` of the corpus, or of one `slice` or group.

        The sparse matrix is read with `blocks` or `to_scipy`, and its `export` writes a file.

        Examples
        --------
        >>> model.document_terms().to_scipy()[:, model.get_index("cat")].toarray().tolist()
        [1, 0, 1, 1, 0, 0]
        """
        from tallyvec.model.documents.terms import DocumentTerms

        return DocumentTerms(self._stored, None if slice is None else side_of(self._stored, slice).members)

    def concordance(
        self,
        word: str,
        other: str | None = None,
        *,
        topn: int | None = 20,
        sample: int | None = None,
        seed: int = 0,
        width: int = 6,
        slice: SideArgument | None = None,
        sort: str | None = None,
        written: bool = True,
    ) -> list[Hit]:
        """List the occurrences of a word or a phrase in context, by file name and then by position.

        Each is a `Hit(left, word, right, file, line, record, slice, offset, weight, written_left, written_word,
        written_right)`, followed by its document's fields, with None where one does not apply. `left`, `word` and
        `right` are tokens. Lines and records count from 1. This needs the tokenized text, which `tallyvec clean` frees.

        Parameters
        ----------
        word
            Any token of the corpus, even one that is too rare for the vocabulary, or a phrase. `*` stands for any
            characters within a token, as in "energ*" or "the * of". A query that is itself a token means that token.
        other
            Give a hit for each time that this word or pattern is in the window of `word`. `offset` is then their
            distance in tokens, and the hits' `weight`s sum to the two words' cell of `counts`.
        topn
            The most hits to return, from the first on. None returns all.
        sample, seed
            In place of the first `topn`, draw this many hits at random, from this seed.
        width
            The tokens of context on each side, within the document. A side is longer if `other` lies further off.
        slice
            Search only this slice or group.
        sort
            "left" or "right" sorts the hits by that context, from the hit outwards, before `topn` are taken.
        written
            Whether to read each hit's text from its file, with its capitals and punctuation. The three `written_`
            columns are None if the file is remote, gone or changed, or if the line or record is over 8 MB or a
            million tokens. `==` ignores them. False is much quicker for many hits, or for a large compressed file.

        Examples
        --------
        >>> for hit in model.concordance("cat", "chases"):
        ...     print(f"{hit.file}:{hit.line}", hit.left, hit.word.upper(), hit.right or ".")
        toy.txt:3 the CAT chases the mouse
        toy.txt:4 the dog chases the CAT .
        >>> [(hit.word, hit.right) for hit in model.concordance("chas* the", sort="right")]
        [('chases the', 'cat'), ('chases the', 'mouse')]
        """
        found = self.iter_concordance(word, other, width=width, slice=slice, sort=sort, written=written)
        return list(found.select(topn, sample, seed))

    def iter_concordance(
        self,
        word: str,
        other: str | None = None,
        *,
        width: int = 6,
        slice: SideArgument | None = None,
        sort: str | None = None,
        written: bool = False,
    ) -> "Concordance":
        """Iterate lazily over all the hits of `concordance` for `word`, `other`, `width`, `slice`, `sort`, `written`.

        `written` is off by default here, since the written text of all hits takes many times as long as their tokens.

        The iterator also has `total()`, which counts the hits, `sample(size, seed)`, which draws some,
        `select(topn, sample, seed)`, which gives what `concordance` does, and the hits' `columns`.
        The command's last lines come from `total(quick=True)`, `quick_dispersion()` and `pair_count()`. Each of those
        returns None where it does not apply, or would take a pass over much text.

        Examples
        --------
        >>> [hit.line for hit in model.iter_concordance("cat")]
        [1, 3, 4]
        """
        from tallyvec.model.concordance.concordance import Concordance

        return Concordance(self._stored, word, other, width, slice, sort, written)

    @overload
    def dispersion(self, word: str, *, slice: SideArgument | None = None) -> Dispersion: ...  # type: ignore[overload-overlap]

    @overload
    def dispersion(self, word: Sequence[str], *, slice: SideArgument | None = None) -> list[Dispersion]: ...

    def dispersion(self, word: str | Sequence[str], *, slice: SideArgument | None = None) -> Any:
        """Measure how evenly a `word` is spread over the documents of the corpus, or of one `slice` or group.

        The result is a `Dispersion(word, count, documents, share, dp)`, or a list of them for a list of words, which
        takes a single pass over the text. Any token of the corpus will do. `share` is of all documents. `dp` is
        Gries's deviation of proportions: 0 for a word that is spread as all tokens are, near 1 for one that is confined
        to a small part of them, and None in a slice that lacks the word.

        Examples
        --------
        >>> [(found.count, found.documents, round(found.dp, 2)) for found in model.dispersion(["the", "milk"])]
        [(10, 6, 0.09), (1, 1, 0.86)]
        """
        from tallyvec.model.concordance.dispersion import dispersion

        return dispersion(self._stored, word, slice)

    # New texts

    def tokenize(self, text: str) -> list[str]:
        """Split a `text` as the corpus was split, and join the run's phrases. Stop words and rare words are kept.

        The text is one document, whatever line breaks it has.

        Examples
        --------
        >>> model.tokenize("The cat's asleep.")
        ['the', "cat's", 'asleep']
        """
        from tallyvec.model.text.tokenizing import tokenize

        return tokenize(self._stored, text)

    def embed(self, texts: "Documents") -> Array:
        """Give each document a vector: the mean of its known words' vectors, with frequent words weighted down.

        A word's weight is a / (a + p), where a is 0.001 and p is its share of `word_counts` (Arora, Liang and
        Ma, 2017). No common component is removed, so a document's vector does not depend on the others. The result is
        of float32, with a zero row for None, for NaN and for a document with no known word.

        Parameters
        ----------
        texts : iterable of str, or of lists of str
            As for `tallyvec.fit`, and read in batches. A string is tokenized as the corpus was. A list's tokens
            are not split further, but they get the corpus's case, and its phrases are joined.

        Examples
        --------
        >>> rows = model.embed(["The cat drinks milk.", "Unheard of!", None])
        >>> rows.shape, rows.any(axis=1).tolist()
        ((3, 4), [True, False, False])
        """
        from tallyvec.model.text.embedding import embed

        return embed(self._stored, texts)

    # Sharing

    def methods(self, tests: str | Sequence[str] | None = None, *, unit: str | None = None) -> str:
        """Return a paragraph for a paper's methods, followed by the works that it cites.

        It has the corpus's size, a SHA-256 of its tokens, the settings, the tokenizer's version and the SVD's accuracy.
        The hash takes a pass over the tokens, unless `save` or `tallyvec clean` has recorded it.

        Parameters
        ----------
        tests
            Those to describe, of "keywords", "changes", "trend", "regress", "axis" and "weat". A run does not record
            which you used, so the default is all in a run with slices or fields, and otherwise none.
        unit
            The field that you gave them as `unit`, if it is not `slices.unit`.

        Examples
        --------
        >>> model.methods().split(". ")[1]
        'The corpus has 28 tokens in 6 documents'
        """
        from tallyvec.model.methods.paragraph import methods

        return methods(self._stored, tests, unit)

    def save(
        self, path: PathArgument, storage_options: Mapping[str, Any] | None = None, *, documents: bool = False
    ) -> str:
        """Copy the model to a run folder of its own, which `tallyvec.open` opens, and return the path.

        The copy is meant to be shared. It holds no text, no field, no unlisted rare token and no local path.

        Parameters
        ----------
        path, storage_options
            A new or empty folder, or its URL with options for fsspec. A folder with other files raises `ConfigError`.
        documents
            For a run with fields or slices, also keep each document's fields and file name, the words around every
            token, and the values in `corpus.where`. Groups, `documents`, `changes`, `trend` and `regress` need them.
            Whoever has the copy can then rebuild the documents, except for the words outside the vocabulary.

        Examples
        --------
        >>> len(tallyvec.open(model.save("kept")))
        12
        """
        from tallyvec.model.saving.save import save

        return save(self._stored, os.fspath(path), storage_options, documents)

    def report(
        self,
        path: PathArgument,
        words: Sequence[str] = (),
        *,
        overwrite: bool = False,
        slices: Sequence[SideArgument] = (),
        examples: bool = False,
        axis: "Axis | Sequence[str | Sequence[str]] | None" = None,
        progress: bool = False,
    ) -> str:
        """Write one HTML page about the run to a local `path`, and return the path. The page works offline.

        Parameters
        ----------
        words
            The words of its heat maps. By default, a few common words and a rarer one with its collocates.
            With `examples` or an `axis`, these words get lines and plots too.
        overwrite
            Replace a file even if tallyvec did not write it.
        slices
            Compare every pair of these slices or groups, which must share no document. By default up to 24 slices are
            chosen, and as many pairs as are quick to test.
        examples
            Quote typical lines from each slice or group for the changed words and the keywords, with all their kept
            fields and their files' names. Whoever has the page can read those. This needs the tokenized text.
        axis
            An `Axis`, or its positive and its negative words. Words' scores on it are plotted through the slices or
            groups, with 95% intervals.
        progress
            Show the progress on stderr.

        Examples
        --------
        >>> model.report("toy.html", ["cat", "dog", "milk"])
        'toy.html'
        >>> sliced.report("parties.html", ["eats"], examples=True, axis=("mouse", "cheese"))
        'parties.html'
        """
        from tallyvec.model.report.writing import write_report

        return write_report(self._stored, os.fspath(path), words, slices, examples, axis, overwrite, progress)
