"""These base classes let later stages take words and counts alike from text and from an imported matrix."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

from tallyvec.engine.forecast import Forecaster, Known
from tallyvec.engine.node import AnyNode, Facts, Node, OwnPlan
from tallyvec.schema.facts import VocabFacts
from tallyvec.store.arrays.blocks import Edges
from tallyvec.store.arrays.matrices import Matrix


class WordSource(Node[OwnPlan, VocabFacts]):
    """A word source is a node that stores the vocabulary, as the arrays `words` and `counts`."""

    reads = "tokens"
    may_lack_counts = False  # an imported word list need not give the words' frequencies

    def words(self, known: Known) -> int:
        """Return the vocabulary's size. Before it is known, that is an estimate in a forecast, and 0 otherwise."""
        if facts := known.facts(self):
            return facts.words
        return self.likely_words(known) if known.estimates else 0

    @abstractmethod
    def likely_words(self, known: Known) -> int: ...

    @abstractmethod
    def likely_tokens(self, known: Known) -> int: ...

    @abstractmethod
    def describe(self) -> str:
        """Return what the run starts from, for the first line of its progress."""

    @abstractmethod
    def outline(self, forecaster: Forecaster) -> "SourceOutline":
        """Return the size of the input, for `tallyvec plan`."""


@dataclass(frozen=True)
class SourceOutline:
    files: int
    text_bytes: int
    shards: int


class WordNode(Node[OwnPlan, Facts]):
    """A word node takes the vocabulary as an input, and its memory grows with that."""

    reads = "tokens"

    def __init__(self, vocab: WordSource[Any], *others: AnyNode, settings: Any = None, name: str | None = None) -> None:
        super().__init__(vocab, *others, settings=settings, name=name)
        self.vocab = vocab

    def purpose(self, known: Known) -> str:
        words = self.vocab.words(known)
        size = f" with {words:,} words (or lower vocab.max_size)" if words else ""
        return super().purpose(known) + size


@dataclass(frozen=True)
class CountFacts:
    partials: tuple[str, ...]  # the paths of matrices that sum to the counts
    cells: int  # in all of those
    denominator: int
    symmetric: bool
    rows: Edges = ()  # of each partial's bands, if they are stored with their row sums. Otherwise it has one band.

    def matrices(self, words: int) -> list[Matrix]:
        return [
            Matrix(path, self.rows, words, "int64") if self.rows else partial_matrix(path, words)
            for path in self.partials
        ]


class CountSource(WordNode[OwnPlan, CountFacts]):
    """A count source is a node that stores partial matrices, which the reduce stage sums."""

    intermediate = True
    likely_symmetric = True
    shares_partials = False  # whether runs on other corpora have the same path for the same partial matrix

    def likely_partials(self, forecaster: Forecaster) -> int:
        return forecaster.forecast(self).tasks

    @abstractmethod
    def likely_cells(self, known: Known, partials: int = 1) -> int:
        """Estimate the total number of cells if the counts are held as this many partial matrices."""


def partial_matrix(path: str, words: int) -> Matrix:
    """Describe the counts of one task, which are a matrix with a single band."""
    return Matrix(path, (0, words), words, "int64", band_paths=(path,))
