"""Reading and checking the arguments of a query."""

import os
import re
from collections.abc import Collection, Sequence

from tallyvec.errors import ConfigError

Path = str | os.PathLike[str]
Query = str | Sequence[str] | None


def choose(argument: str, value: str, choices: Collection[str]) -> str:
    """One of `choices`, in any case and with any hyphens."""
    by_letters = {_letters(choice): choice for choice in choices}
    chosen = by_letters.get(_letters(value))
    if chosen is None:
        raise ConfigError(f"{argument}: {value!r} is not one of {', '.join(choices)}.")
    return chosen


def listed(words: Query) -> list[str]:
    if words is None:
        return []
    return [words] if isinstance(words, str) else list(words)


def check_positive(**arguments: int | None) -> None:
    for name, value in arguments.items():
        if value is not None and value < 1:
            raise ConfigError(f"{name} must be at least 1 (got {value}).")


def _letters(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())
