"""What a folder or a pattern leaves out, wherever the files are. Paths here are written with /."""

import glob
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from tallyvec.store.layout import belongs_to_runs

Steps = tuple[str, ...]  # the names along a path

_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "__pycache__", "icon\r", "$recycle.bin", "_success"}
_DOTTED = re.compile(r"(?:^|/)\.(?!\.?(?:/|\Z))")  # a name that starts with a dot, other than . and ..
_WILDCARD = re.compile(r"[*?[]")


def is_hidden(path: str) -> bool:
    """Whether a relative path is, or lies in, something that a desktop hides."""
    return is_clutter(path) or _DOTTED.search(path) is not None


def is_clutter(path: str) -> bool:
    return path.startswith("~$") or "/~$" in path or not _CLUTTER.isdisjoint(path.lower().split("/"))


def steps_of(path: str) -> Steps:
    return tuple(filter(None, path.split("/")))


def has_wildcard(pattern: str) -> bool:
    return _WILDCARD.search(pattern) is not None


def with_home(pattern: str) -> str:
    """The pattern with its leading ~ expanded. The home folder's own name is no pattern."""
    first, slash, rest = pattern.partition("/")
    home = os.path.expanduser(first)
    return pattern if home == first else glob.escape(home).replace(os.sep, "/") + slash + rest


def fixed_folder(pattern: str) -> str:
    """The folder that a pattern names before its first wildcard."""
    folder, slash, _ = _WILDCARD.split(pattern)[0].rpartition("/")
    return folder or slash


def shell_matches(names: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a path matches as in `glob.glob`, where no wildcard stands for a name's leading dot."""
    if not names or not pattern:
        return not names and all(step == "**" for step in pattern)
    is_allowed = pattern[0].startswith(".") or not names[0].startswith(".")
    if pattern[0] == "**":
        return shell_matches(names, pattern[1:]) or (is_allowed and shell_matches(names[1:], pattern))
    return is_allowed and fnmatchcase(names[0], pattern[0]) and shell_matches(names[1:], pattern[1:])


def is_output(location: str, output: str, root: str) -> bool:
    """Whether a file found below `root` belongs to the run folder."""
    if not location.startswith(output + "/"):
        return False
    holds_corpus = (root + "/").startswith(output + "/")
    return not holds_corpus or belongs_to_runs(location[len(output) + 1 :])
