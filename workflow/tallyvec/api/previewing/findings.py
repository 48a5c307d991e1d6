"""These classes hold what a preview finds. `tallyvec preview --json` prints their fields."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tallyvec.corpus.files.listing import LeftOut
from tallyvec.corpus.reading.inspecting import FileKind
from tallyvec.errors import ReaderMemoryError, TallyvecError
from tallyvec.urls import redact


@dataclass(frozen=True)
class FilesOfAKind(FileKind):
    files: int
    bytes: int
    example: str


@dataclass(frozen=True)
class PreviewedDocument:
    file: str
    text: str  # its start
    tokens: list[str]
    value: str | None = None  # of the field or path that slices.by names
    slice: str | None = None
    fields: dict[str, str | None] = field(default_factory=dict)  # the start of each kept one, as text


@dataclass(frozen=True)
class SplitString:
    """A split string is a candidate for `tokenize.user_words`."""

    text: str
    count: int
    tokens: list[str]  # what the tokenizer usually makes of it


@dataclass
class Preview:
    files: int
    bytes: int
    left_out: list[LeftOut]
    kinds: list[FilesOfAKind] = field(default_factory=list)
    documents: list[PreviewedDocument] = field(default_factory=list)
    sampled_files: int = 0
    sampled_tokens: int = 0
    commonest: list[tuple[str, int]] = field(default_factory=list)
    phrases: str | None = None  # what a run would join in the tokens that are shown
    slices_by: str | None = None
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # any of which would stop the run
    fields: dict[str, str] = field(default_factory=dict)  # the type that each kept field has in the sample
    matching_records: int = 0  # those of the sample that corpus.where keeps
    unmatched_records: int = 0
    sampled_documents: int = 0
    duplicates: int = 0  # the sampled documents that have the same tokens as an earlier one
    duplicate_tokens: int = 0
    suggestions: list[str] = field(default_factory=list)  # the settings that the sample's language calls for
    split_strings: list[SplitString] = field(default_factory=list)
    dropped: list[tuple[str, int]] = field(default_factory=list)  # frequent strings that give no token

    @contextlib.contextmanager
    def noting_errors(self, name: str = "", options: Mapping[str, Any] | None = None) -> Iterator[None]:
        """Record an error that would stop a run, and go on. The secrets in `options` are kept out of its message."""
        try:
            yield
        except ReaderMemoryError as error:
            self.errors.append(f"{error.place}: {error.cause}. Raise compute.memory, or {error.remedy}.")
        except TallyvecError as error:
            self.errors.append(str(error))
        except OSError as error:
            self.errors.append(redact(f"Reading {name} failed: {error}.", options))
