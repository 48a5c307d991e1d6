"""The facts of the results that a model reads. They are part of the folder's format, and import nothing heavy."""

from dataclasses import dataclass

from tallyvec.corpus.slicing.dates import DateStyle
from tallyvec.corpus.tokenizers.normalize import RULES


@dataclass(frozen=True)
class CorpusFigures:
    files: int
    bytes: int
    documents: int
    tokens: int
    skipped_records: int = 0
    skipped_tokens: int = 0


@dataclass(frozen=True)
class CorpusFacts:
    corpus: CorpusFigures


@dataclass(frozen=True)
class TalliedFigures(CorpusFigures):
    distinct_tokens: int = 0


@dataclass(frozen=True)
class VocabFacts:
    words: int
    text_bytes: int
    tokens: int  # those of the kept words
    corpus: TalliedFigures
    seen: tuple[str, ...] = ()  # the groups that hold every distinct token
    token_rules: int = RULES
    has_word_counts: bool = True  # else an imported matrix's row sums stand in for them
    phrases: tuple[tuple[str, ...], ...] = ()  # for each pass, the groups that hold its phrases


@dataclass(frozen=True)
class InputFile:
    name: str
    size: int
    version: str


@dataclass(frozen=True)
class VocabInputs:
    """What the vocabulary was made from. It outlasts the token ids, which `clean` frees."""

    files: list[InputFile]
    stopwords: list[str]


@dataclass(frozen=True)
class SliceFacts:
    names: tuple[str, ...]  # in order; a slice's number is its place here
    documents: tuple[int, ...]
    tokens: tuple[int, ...]  # within the vocabulary or not
    unsliced_documents: int
    unsliced_tokens: int
    dates: DateStyle | None = None  # how the field's dates were read, where the slices go by dates


def slice_group(number: int) -> str:
    """Where a stage keeps a slice's arrays. Its name is users' text, and no part of a path."""
    return f"slice-{number}"


@dataclass(frozen=True)
class SliceCountFacts:
    cells: tuple[int, ...]  # by slice
    totals: tuple[int, ...]  # in the matrices' units


@dataclass(frozen=True)
class SlicePpmiFacts:
    cells: tuple[int, ...]


@dataclass(frozen=True)
class ReduceFacts:
    cells: int
    total: int  # in the matrix's units


@dataclass(frozen=True)
class PpmiFacts:
    cells: int


@dataclass(frozen=True)
class SvdFacts:
    dims: int
    accuracy: float
    precision: str
    words_without_contexts: int
