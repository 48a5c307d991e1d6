"""Queries return these named tuples. A list of them makes a pandas DataFrame with named columns.

Users' pickles refer to these classes by module and name, so neither may change, nor may the order of the fields.
"""

from typing import NamedTuple


class Neighbor(NamedTuple):
    """A neighbour is a word with its similarity to the query. It prints as a plain tuple, as in gensim."""

    word: str
    score: float

    def __repr__(self) -> str:
        return repr(tuple(self))


class Match(NamedTuple):
    """A match is one neighbour of one query in a batch."""

    query: str | int  # the word, or for any other query its position in the batch
    rank: int  # from 1
    word: str
    score: float


class Collocate(NamedTuple):
    """A collocate is a word that occurs in the window of the query word."""

    word: str
    score: float
    count: float  # type: ignore[assignment]
    expected: float  # the count if the two words were independent


class Collocation(NamedTuple):
    """A collocation is a pair of words that occur together more often than expected."""

    first: str
    second: str
    score: float
    count: float  # type: ignore[assignment]
    expected: float  # the count if the two words were independent


class Keyword(NamedTuple):
    """A keyword has a higher rate in one slice or group than in another."""

    word: str
    score: float  # the log-likelihood
    count_a: int
    count_b: int
    log_ratio: float  # log2 of the ratio of the two rates
    documents_a: int | None = None  # that contain the word; None, like p, where the run does not have its documents
    documents_b: int | None = None
    p: float | None = None  # from shuffling units, and not adjusted for the number of words


class WordChange(NamedTuple):
    """This is the difference in a word's use between two slices or groups."""

    word: str
    excess: float  # the distance, less the part that chance could explain
    distance: float
    p: float
    q: float  # p, adjusted for the number of words tested
    documents_a: int
    documents_b: int


class Rate(NamedTuple):
    """A rate is a word's frequency in one slice, with a 95% interval and the word's neighbours there."""

    slice: str
    word: str
    count: int  # type: ignore[assignment]
    documents: int
    rate: float | None  # per million tokens
    low: float | None
    high: float | None
    neighbors: list[str] | None


class Likeness(NamedTuple):
    """This is the cosine of two words in one slice, with a 95% interval."""

    slice: str
    word: str
    other: str
    similarity: float | None
    low: float | None
    high: float | None
    documents: int
    other_documents: int


class Hit(NamedTuple):
    """A hit is one line of a concordance. Where a run keeps fields, the document's follow as further columns."""

    left: str
    word: str
    right: str
    file: str | None
    line: int | None
    record: int | None  # in place of `line`, for a format that is not read line by line
    slice: str | None
    offset: int | None  # the tokens from the word to the other word; negative to the left
    weight: float | None  # what this occurrence adds to the pair's count
    written_left: str | None = None  # these three are the same line as it stands in the file, if that is unchanged
    written_word: str | None = None
    written_right: str | None = None

    # A hit is the same hit whether or not its file could be read, so comparisons leave out the written text.

    def __eq__(self, other: object) -> bool:
        return self._compared() == other._compared() if isinstance(other, Hit) else NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._compared())

    def _compared(self) -> tuple[object, ...]:
        start = Hit._fields.index("written_left")
        return self[:start] + self[len(Hit._fields) :]


class Dispersion(NamedTuple):
    """A word's dispersion says how evenly it is spread over the documents."""

    word: str
    count: int  # type: ignore[assignment]
    documents: int  # that contain the word
    share: float  # of all documents
    dp: float | None  # Gries's deviation of proportions; None in a slice that lacks the word


class Projection(NamedTuple):
    """A projection is a word's cosine with an axis, with a 95% interval."""

    word: str
    score: float | None  # None in a slice where the word is too rare to have a vector
    low: float | None
    high: float | None


class SliceProjection(NamedTuple):
    """This is a word's cosine with an axis in one slice, with a 95% interval."""

    slice: str
    word: str
    score: float | None
    low: float | None
    high: float | None
    count: int  # type: ignore[assignment]


class Association(NamedTuple):
    """An association is the result of the word embedding association test (WEAT)."""

    effect_size: float
    p: float  # one-sided
    statistic: float


class TermEffect(NamedTuple):
    """This is the effect of one term of a regression on a word's usages, with the other terms held fixed."""

    term: str  # a numeric field's name, or as in "party=Whig"
    size: float  # the coefficient's squared length, less what noise adds to it
    p: float
    baseline: str | None  # the value that a category is compared with
    documents: int  # in the whole regression
    units: int
    near_high: list[str]  # the words nearest to the coefficient: to this category, or to higher numbers
    near_low: list[str]  # the words nearest to its opposite


class NeighborChange(NamedTuple):
    """This is the difference between a word's nearest neighbours in two runs."""

    word: str
    overlap: float  # the share of its neighbours that both runs have
    count_a: int
    count_b: int
    only_a: tuple[str, ...]  # the nearest five that only the first run has
    only_b: tuple[str, ...]
