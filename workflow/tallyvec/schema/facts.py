"""A stage's facts are the figures in its result.json, which later stages and models read.

The fields' names are part of the run folder's format. Opening a model imports this module, so it must stay light.
"""

from dataclasses import dataclass

import msgspec

from tallyvec.corpus.fields.dates import DateStyle
from tallyvec.corpus.fields.field_types import FieldType
from tallyvec.store.arrays.tables import Table


@dataclass(frozen=True)
class CorpusFigures:
    files: int
    bytes: int
    documents: int
    tokens: int
    skipped_records: int = 0
    skipped_tokens: int = 0
    duplicate_documents: int = 0  # that were dropped; `documents` and `tokens` are without them
    duplicate_tokens: int = 0


@dataclass(frozen=True)
class CorpusFacts:
    corpus: CorpusFigures


@dataclass(frozen=True)
class TalliedFigures(CorpusFigures):
    """The vocab stage adds what is known only once all the words have been counted."""

    distinct_tokens: int = 0


@dataclass(frozen=True)
class VocabFacts:
    words: int
    text_bytes: int
    tokens: int  # those of the kept words
    corpus: TalliedFigures
    seen: tuple[str, ...] = ()  # the Zarr groups that hold every distinct token, kept or not
    token_rules: int = 0  # the version of the rules by which the words were normalized
    has_word_counts: bool = True  # else an imported matrix's row sums stand in for them
    phrases: tuple[tuple[str, ...], ...] = ()  # for each pass, the Zarr groups that hold its phrases
    text_problems: tuple[str, ...] = ()  # as `text_checks.find_problems` names them; they outlast the token ids
    tokens_sha256: str | None = None  # set by `clean` and `save`, since it cannot be computed without the tokens


class InputFile(msgspec.Struct, frozen=True, gc=False):  # there may be millions, and a dataclass is slow to make
    name: str
    size: int
    version: str


@dataclass(frozen=True)
class VocabInputs:
    """The vocab stage records its inputs, and they are kept when `clean` frees the token ids."""

    files: list[InputFile]
    stopwords: list[str]


@dataclass(frozen=True)
class GroupInputs:
    """A query stores this with what it computed for a group, so that `clean` can tell when that is outdated."""

    folders: list[str]  # of the model's nodes


@dataclass(frozen=True)
class SliceFacts:
    names: tuple[str, ...]  # in order; a slice's number is its place here
    documents: tuple[int, ...]
    tokens: tuple[int, ...]  # including those outside the vocabulary
    unsliced_documents: int
    unsliced_tokens: int
    dates: DateStyle | None = None  # how the field's dates were read, where the slices go by dates


def slice_group(number: int) -> str:
    """Return the Zarr group for a slice's arrays. A slice's name is users' text, so it never enters a path."""
    return f"slice-{number}"


@dataclass(frozen=True)
class SliceCountFacts:
    cells: tuple[int, ...]  # by slice
    totals: tuple[int, ...]  # of the stored values


@dataclass(frozen=True)
class ReduceFacts:
    cells: int
    total: int  # of the stored values, before they are divided by the matrix's denominator


@dataclass(frozen=True)
class PpmiFacts:
    cells: int


@dataclass(frozen=True)
class SvdFacts:
    dims: int
    accuracy: float
    precision: str
    words_without_contexts: int


@dataclass(frozen=True)
class DocumentFacts:
    table: Table  # by document, with the columns that stages/documents/columns.py names
    fields: dict[str, FieldType]  # in the order of their columns
    parts: str  # a hash of the parts of the tokens that the group `numbering` describes


@dataclass(frozen=True)
class ContextFacts:
    documents: int
    occurrences: Table  # by word * documents + document: the ids in its window, the left side first and nearest first


@dataclass(frozen=True)
class SlicedContextFacts:
    """In format 2, the contexts stage has only the slices' documents, and numbers them slice by slice."""

    firsts: tuple[int, ...]  # the number of each slice's first document, followed by the number of all their documents
    occurrences: Table
    lengths: Table  # by document: its number of tokens, and in later folders a hash of its file's name


@dataclass(frozen=True)
class ContextVectorFacts:
    weights: tuple[float, ...]  # of the places in a window


@dataclass(frozen=True)
class SliceDocumentFacts:
    document_counts: Table  # by slice * words + word: the documents that hold it


@dataclass(frozen=True)
class UsageFacts:
    means: tuple[Table, ...]  # by slice * words + word: the mean of its usages. Each table has some of the columns.
