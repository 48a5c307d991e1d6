"""Temporary: the features are moving to `StoredRun`'s properties."""

from operator import attrgetter
from typing import Any

is_imported = attrgetter("is_imported")
is_symmetric = attrgetter("is_symmetric")


def is_counted(stored: Any) -> bool:
    return "reduce" in stored.stages
