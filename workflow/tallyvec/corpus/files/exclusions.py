"""The patterns of `corpus.exclude`, which read as those of a .gitignore."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass

from tallyvec.corpus.files.selection import Steps, shell_matches, steps_of, with_home
from tallyvec.urls import is_url, redact


@dataclass(frozen=True)
class _Rule:
    text: str
    takes_back: bool  # it starts with !
    folders_only: bool  # it ends with /
    below: Steps  # as a pattern for the path from an entry's folder
    whole: Steps | None  # as one for the absolute path or URL; None for a bare name

    @classmethod
    def of(cls, text: str, base: str) -> "_Rule":
        pattern = text.removeprefix("!").removeprefix("file://").replace("\\", "/")
        steps = tuple(step for step in steps_of(pattern) if step != ".")
        is_bare = "/" not in pattern.rstrip("/")
        # From the root, a leading ** would also match the folders that the corpus lies in.
        is_floating = is_bare or pattern.startswith("**/")
        whole = None if is_floating else _absolute(redact(with_home(pattern)), glob.escape(base))
        return cls(text, text.startswith("!"), pattern.endswith("/"), ("**", *steps) if is_bare else steps, whole)

    def matches(self, below: Steps, whole: Steps, is_folder: bool) -> bool:
        """Whether it matches the path, or a folder that the path lies in."""
        within = ("*", "**") if self.folders_only and not is_folder else ("**",)
        if shell_matches(below, self.below + within):
            return True
        return self.whole is not None and shell_matches(whole, self.whole + within)


class Exclusions:
    def __init__(self, patterns: Sequence[str], base: str) -> None:
        self._base = base
        self._rules = [_Rule.of(text, base) for text in patterns]
        self.used: set[str] = set()

    def matches(self, name: str, below: Steps, is_folder: bool) -> bool:
        """The last pattern that matches decides."""
        if not self._rules:
            return False
        whole = _absolute(name, self._base)
        matching = [rule for rule in self._rules if rule.matches(below, whole, is_folder)]
        self.used.update(rule.text for rule in matching)
        return bool(matching) and not matching[-1].takes_back

    @property
    def idle(self) -> list[str]:
        """The patterns that have matched nothing so far."""
        return [rule.text for rule in self._rules if rule.text not in self.used]


def idle_warnings(patterns: Sequence[str]) -> list[str]:
    """A misspelt pattern would otherwise leave its files in the counts without a word."""
    if not patterns:
        return []
    return [
        "corpus.exclude: no file in the folders, patterns and archives of corpus.paths matches "
        f"{', '.join(map(redact, patterns))}. Mend the pattern, or remove it."
    ]


def _absolute(path: str, base: str) -> Steps:
    return steps_of(path if is_url(path) else os.path.normpath(os.path.join(base, path)).replace(os.sep, "/"))
