"""These functions match paths against wildcards and `corpus.exclude`. All paths here are written with /."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from tallyvec.store.layout import belongs_to_runs
from tallyvec.urls import is_url, redact

PathParts = tuple[str, ...]

WILDCARD = re.compile(r"[*?[]")
_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r", "$recycle.bin", "_success"}
_DOT_FILE = re.compile(r"(?:^|/)\.(?!\.?(?:/|\Z))")  # a name that starts with a dot, other than . and ..


def split_path(path: str) -> PathParts:
    return tuple(filter(None, path.split("/")))


def folders_above(files: Iterable[PathParts]) -> set[PathParts]:
    """Return every folder that holds one of the files, at any depth."""
    return {folder[:depth] for folder in {parts[:-1] for parts in files} for depth in range(len(folder) + 1)}


def is_clutter(path: str) -> bool:
    """Tell whether a path is, or lies in, something that a desktop or a tool leaves behind."""
    return path.startswith("~$") or "/~$" in path or not _CLUTTER.isdisjoint(path.lower().split("/"))


def is_hidden(path: str) -> bool:
    return is_clutter(path) or _DOT_FILE.search(path) is not None


def is_output(location: str, output: str, root: str) -> bool:
    """Tell whether a file that was found below `root` belongs to the run folder `output`."""
    if not location.startswith(output + "/"):
        return False
    holds_corpus = (root + "/").startswith(output + "/")
    return not holds_corpus or belongs_to_runs(location[len(output) + 1 :])


def expand_home(pattern: str) -> str:
    """Expand a leading ~, and escape any wildcard in the home folder's own name."""
    first, slash, rest = pattern.partition("/")
    home = os.path.expanduser(first)
    return pattern if home == first else glob.escape(home).replace(os.sep, "/") + slash + rest


def fixed_folder(pattern: str) -> str:
    """Return the folder that a pattern names before its first wildcard."""
    folder, slash, _ = WILDCARD.split(pattern)[0].rpartition("/")
    return folder or slash


def glob_matches(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """Tell whether a path matches as in `glob.glob`, where no wildcard matches a name's leading dot."""
    if not path or not pattern:
        return not path and all(part == "**" for part in pattern)
    is_allowed = pattern[0].startswith(".") or not path[0].startswith(".")
    if pattern[0] == "**":
        return glob_matches(path, pattern[1:]) or (is_allowed and glob_matches(path[1:], pattern))
    return is_allowed and fnmatchcase(path[0], pattern[0]) and glob_matches(path[1:], pattern[1:])


class _ExcludeRule:
    """A rule is one pattern of `corpus.exclude`. pathspec would not do, as it takes no absolute path or URL."""

    def __init__(self, text: str, base: str) -> None:
        pattern = text.removeprefix("!").removeprefix("file://").replace("\\", "/")
        parts = tuple(part for part in split_path(pattern) if part != ".")
        is_bare_name = "/" not in pattern.rstrip("/")
        self.text = text
        self._folders_only = pattern.endswith("/")
        self._relative = ("**", *parts) if is_bare_name else parts
        # Against an absolute path, a leading ** would also match the folders that the corpus lies in.
        is_anchored = not (is_bare_name or pattern.startswith("**/"))
        self._absolute = _absolute(redact(expand_home(pattern)), glob.escape(base)) if is_anchored else None

    def matches(self, relative: PathParts, absolute: PathParts, is_folder: bool) -> bool:
        below = ("*", "**") if self._folders_only and not is_folder else ("**",)
        if glob_matches(relative, self._relative + below):
            return True
        return self._absolute is not None and glob_matches(absolute, self._absolute + below)


class Exclusions:
    """Of the patterns of `corpus.exclude`, the last that matches decides, and ! negates, as in a .gitignore."""

    def __init__(self, patterns: Sequence[str], base: str) -> None:
        self._base = base
        self._rules = [_ExcludeRule(text, base) for text in patterns]
        self.used: set[str] = set()  # the patterns that have matched so far

    def matches(self, name: str, parts: PathParts, is_folder: bool = False) -> bool:
        if not self._rules:
            return False
        absolute = _absolute(name, self._base)
        matching = [rule.text for rule in self._rules if rule.matches(parts, absolute, is_folder)]
        self.used.update(matching)
        return bool(matching) and not matching[-1].startswith("!")


def _absolute(path: str, base: str) -> PathParts:
    return split_path(path if is_url(path) else os.path.normpath(os.path.join(base, path)).replace(os.sep, "/"))
