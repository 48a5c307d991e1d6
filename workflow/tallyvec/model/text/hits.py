"""What questions to the text give. It is apart from the searches, which only those questions should load."""

from typing import NamedTuple

DEFAULT_WIDTH = 6


class Hit(NamedTuple):
    left: str
    word: str
    right: str
    file: str | None
    line: int | None
    record: int | None  # in place of the line, where the format does not go by lines
    slice: str | None
    offset: int | None  # tokens from the word to the other one; negative to the left
    weight: float | None  # what the two add to their count


class Dispersion(NamedTuple):
    word: str
    count: int  # type: ignore[assignment]
    documents: int  # that hold it
    share: float  # of all the documents
    dp: float | None  # None in a slice that lacks the word
