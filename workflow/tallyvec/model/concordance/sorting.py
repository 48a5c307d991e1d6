"""A concordance's hits are sorted by their contexts, on disk where they are too many for the memory."""

import contextlib
import pickle
import sqlite3
from collections.abc import Iterable, Iterator

from tallyvec.errors import StorageError
from tallyvec.results import Hit

SORTS = ("left", "right")


def sort_key(sort: str, left: list[str], right: list[str]) -> str:
    """Return one side's tokens from the hit outwards, without their case."""
    return " ".join(reversed(left) if sort == "left" else right).casefold()


def sorted_hits(keyed: Iterable[tuple[str, Hit]]) -> Iterator[Hit]:
    """Yield hits in the order of their keys. Those with equal keys stay in order."""
    try:
        # Without a name, SQLite makes a private database, which spills to a temporary file that it deletes.
        with contextlib.closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE hits (key TEXT, hit BLOB)")
            database.executemany("INSERT INTO hits VALUES (?, ?)", ((key, pickle.dumps(hit)) for key, hit in keyed))
            for (hit,) in database.execute("SELECT hit FROM hits ORDER BY key, rowid"):
                yield pickle.loads(hit)
    except sqlite3.OperationalError as error:
        raise StorageError(f"Sorting the hits failed: {error}. Set TMPDIR to a folder with more room.") from None
