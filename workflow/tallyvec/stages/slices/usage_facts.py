"""The facts of the contexts and usages stages. They are part of the folder's format, and import nothing heavy."""

from dataclasses import dataclass

from tallyvec.store.tables import Table


@dataclass(frozen=True)
class ContextFacts:
    firsts: tuple[int, ...]  # the number of each slice's first document, and then how many all the slices have
    occurrences: Table  # by word * documents + document: the ids in its window, the left side first and nearest first
    lengths: Table  # by document: its tokens and, from version 2 of the stage, a checksum of its file's name
    document_counts: Table  # by slice * words + word: the documents that hold it

    @property
    def documents(self) -> int:
        return self.firsts[-1]


@dataclass(frozen=True)
class UsageFacts:
    weights: tuple[float, ...]  # of the places in a window
    means: tuple[Table, ...]  # by slice * words + word: the mean of its usages. Each table has some of the columns.
