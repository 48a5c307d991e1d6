"""Where a part's tokens came from: their file, their line or record, and the field that slices go by."""

from dataclasses import dataclass

from tallyvec.kernels.arrays import Array
from tallyvec.stages.tokenize.parts import Part
from tallyvec.store.folder import Store


@dataclass(frozen=True)
class Source:
    file: str  # the name of a file of the corpus. Its parts follow each other in order.
    name: str  # that, or the name of a member within it
    unit: str  # what the numbers count: "line", "record", "row"…


@dataclass(frozen=True)
class Origins:
    """A part's ids as passages, each from one line or record. The arrays have a value a passage.

    Every id is in one passage, and a passage may be empty. An edge's passage means nothing.
    """

    stops: Array  # passage n is ids[stops[n - 1] : stops[n]]
    source: Array  # its place in `sources`
    numbers: Array  # of its line or record in the whole file or member, from 1
    label: Array  # its place in `labels`, or -1 where the record has no value
    sources: list[Source]
    labels: list[str]  # values of the field that `slices.by` names, as text


def has_origins(part: Part) -> bool:
    """An earlier release's parts have none."""
    raise NotImplementedError


def read_origins(store: Store, part: Part) -> Origins:
    raise NotImplementedError
