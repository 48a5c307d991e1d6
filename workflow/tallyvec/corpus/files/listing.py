"""What one entry of `corpus.paths` finds, and what it leaves out."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tallyvec.corpus.files.exclusions import Exclusions
from tallyvec.corpus.files.folder_contents import Surroundings
from tallyvec.corpus.files.selection import Steps
from tallyvec.corpus.files.source import SourceFile

_SHOWN_NAMES = 3


class Reason(enum.StrEnum):
    """Each ends the sentence "It was left out"."""

    METADATA = "as a dataset's metadata"
    UNLISTED = "as not in a dataset's own list of files"
    EXCLUDED = "by corpus.exclude"
    HIDDEN = "as hidden or a desktop's clutter"
    OWN = "as an output or a file of the config"


@dataclass(frozen=True, slots=True)
class LeftOut:
    name: str  # of a file, or of a whole folder
    reason: Reason

    @property
    def is_routine(self) -> bool:
        """Whether nobody would take it for corpus, so that a run need not mention it."""
        return self.reason in (Reason.HIDDEN, Reason.OWN)


class Found(NamedTuple):
    file: SourceFile
    below: Steps  # from the entry's folder down to the file; none where the entry names the file itself


@dataclass
class Listing:
    exclusions: Exclusions | None = None
    found: dict[str, Found] = field(default_factory=dict)  # by address, which is the same however a file is reached
    left_out: list[LeftOut] = field(default_factory=list)
    surroundings: Surroundings | None = None  # None where no folder can be listed, as on the web

    def add(self, address: str, file: SourceFile, below: Steps) -> None:
        self.found.setdefault(address, Found(file, below))

    def leave_out(self, name: str, reason: Reason) -> None:
        self.left_out.append(LeftOut(name, reason))

    def excludes(self, name: str, below: Steps, is_folder: bool = False) -> bool:
        """Whether `corpus.exclude` leaves it out, which is then noted. What an entry names outright stays."""
        if not (below and self.exclusions and self.exclusions.matches(name, below, is_folder)):
            return False
        self.leave_out(name, Reason.EXCLUDED)
        return True


def left_out_line(left_out: Sequence[LeftOut]) -> str | None:
    """One line on what was left out of a dataset, or by `corpus.exclude`. None where nothing was."""
    clauses = []
    for reason in Reason:
        names = [each.name for each in left_out if each.reason == reason and not each.is_routine]
        if names:
            clauses.append(f"{len(names):,} file{'s' * (len(names) > 1)} {reason} ({_examples(names)})")
    return f"Left out {' and '.join(clauses)}." if clauses else None


def _examples(paths: Sequence[str]) -> str:
    names = list(dict.fromkeys(path.rpartition("/")[2] for path in paths))
    return ", ".join(names[:_SHOWN_NAMES]) + ", ..." * (len(names) > _SHOWN_NAMES)
