"""Whether a worker of a cluster sees the files that the driver listed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tallyvec.corpus.files.access import has_changed
from tallyvec.corpus.files.source import SourceFile


@dataclass(frozen=True)
class FileCheck:
    files: Sequence[SourceFile]
    options: Mapping[str, Any] = field(repr=False)

    def __call__(self) -> str | None:
        for file in self.files:
            try:
                is_seen = not has_changed(file, self.options)
            except Exception:  # whatever the cause, the remedy is the same
                is_seen = False
            if not is_seen:
                return f"it cannot see the corpus file {file.name}, or sees another version of it"
        return None
