"""These functions read and check the arguments of a query."""

import os
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tallyvec.errors import ConfigError

PathArgument = str | os.PathLike[str]
Key = str | int | np.integer[Any]  # a word, or the number of its row


def choose(argument: str, value: str, choices: Collection[str]) -> str:
    """Return the one of `choices` that `value` names, ignoring case, hyphens, underscores and spaces."""
    if value in choices:
        return value
    by_letters = {_letters(choice): choice for choice in choices}
    chosen = by_letters.get(_letters(value))
    if chosen is None:
        raise ConfigError(f"{argument}: {value!r} is not one of {', '.join(choices)}.")
    return chosen


def listed(words: str | Sequence[str] | None) -> list[str]:
    if words is None:
        return []
    return [words] if isinstance(words, str) else list(words)


def check_whole(least: int, **arguments: int | None) -> None:
    """Check that each argument is None or an integer of at least `least`."""
    for name, value in arguments.items():
        if value is not None and not (isinstance(value, int | np.integer) and value >= least):
            raise ConfigError(f"{name} must be at least {least}, and a whole number (got {value!r}).")


def is_row_number(key: object) -> bool:
    """Check for an integer other than True and False, since a list of those is meant as a mask."""
    return isinstance(key, int | np.integer) and not isinstance(key, bool)


def is_key(key: object) -> bool:
    return isinstance(key, str) or is_row_number(key)


def _letters(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())
