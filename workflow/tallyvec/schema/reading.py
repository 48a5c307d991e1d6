"""Each version of the corpus that was read has a record of its files and its content, which outlasts the tokens.

Later stages are shared by all versions with the same content, so whatever may differ between those is kept here.
"""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from tallyvec.schema.facts import CorpusFigures, InputFile
from tallyvec.schema.parts import Part
from tallyvec.store.documents import read_document, to_json, write_document
from tallyvec.store.folder import InvalidFileError, Store
from tallyvec.store.layout import FILES, NodeFolder
from tallyvec.store.manifest import Run
from tallyvec.store.results import Result
from tallyvec.store.tracking import TrackedStore

NAMES = "names"  # among the hashes of the content, and the facts of a node that stores files' names

Figures = TypeVar("Figures", bound=CorpusFigures)


@dataclass(frozen=True)
class ReadingFacts:
    content: dict[str, str]  # the hashes that stages/tokenize/content.py describes
    corpus: CorpusFigures


@dataclass(frozen=True)
class ReadingInputs:
    files: list[InputFile]
    without_tokens: list[str]


@dataclass(frozen=True)
class StoredNames:
    """A node that stores files' names also lists them in order, so that they can be matched with later names."""

    names: list[str]


class Reading:
    def __init__(self, store: Store, result: Result) -> None:
        facts = result.facts_as(ReadingFacts)
        self.content, self.corpus, self.warnings = facts.content, facts.corpus, result.warnings
        self._store = store
        self._folder = NodeFolder(result.folder)

    @staticmethod
    def folder_for(fingerprint: str) -> NodeFolder:
        """Return the folder of the record for a fingerprint of the tokenize stage."""
        return NodeFolder.named(FILES, fingerprint)

    @staticmethod
    def of(store: Store, run: Run) -> "Reading | None":
        """Read a run's record. Older runs, saved models and imported counts have none, and need none."""
        return Reading(store, Result.read(store, NodeFolder(run.reading.folder))) if run.reading else None

    @staticmethod
    def write(
        store: TrackedStore, fingerprint: str, facts: ReadingFacts, inputs: ReadingInputs, warnings: Sequence[str]
    ) -> None:
        folder = Reading.folder_for(fingerprint)
        write_document(store, folder.inputs, inputs)
        files = {folder.inputs: store.written[folder.inputs]}
        result = Result(folder.path, fingerprint, fingerprint, 0, 0.0, to_json(facts), files, warnings=tuple(warnings))
        write_document(store, folder.result, result)

    def files(self) -> list[InputFile]:
        return self._inputs().files

    def names(self) -> list[str]:
        """Return the names of the files that have tokens, in the corpus's order."""
        inputs = self._inputs()
        return sorted({file.name for file in inputs.files}.difference(inputs.without_tokens))

    def figures(self, stored: Figures) -> Figures:
        """Correct those of a later stage's figures that do not follow from the tokens."""
        names = ("files", "bytes", "skipped_records", "skipped_tokens")
        return replace(stored, **{name: getattr(self.corpus, name) for name in names})

    def new_names(self, result: Result) -> dict[str, str]:
        """Map the files' names in a node's arrays to those of this version of the corpus, if any differ."""
        if result.facts.get(NAMES, self.content[NAMES]) == self.content[NAMES]:
            return {}
        key = NodeFolder(result.folder).inputs
        old, new = read_document(self._store, key, StoredNames).names, self.names()
        if len(old) != len(new):
            raise InvalidFileError(key, "it does not list the corpus's files")
        return dict(zip(old, new, strict=True))

    def renamed_parts(self, result: Result, parts: list[Part]) -> list[Part]:
        """Return a node's parts, each with the new names of its own files."""
        if not (new := self.new_names(result)):
            return parts
        old = list(new)

        def renamed(part: Part) -> Part:
            own = old[bisect.bisect_left(old, part.first_file) : bisect.bisect_right(old, part.last_file)]
            first, last = (new.get(name, name) for name in (part.first_file, part.last_file))
            return replace(part, first_file=first, last_file=last, new_names={name: new[name] for name in own})

        return list(map(renamed, parts))

    def _inputs(self) -> ReadingInputs:
        return read_document(self._store, self._folder.inputs, ReadingInputs)
