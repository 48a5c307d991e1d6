"""What pyarrow raises for a file, as an error that names it."""

import contextlib
from collections.abc import Iterator
from typing import Any

from tallyvec.errors import InputError


@contextlib.contextmanager
def reading_with(arrow: Any, name: str, kind: str, own_error: type[Exception]) -> Iterator[None]:
    """`kind` is the format's name, and `own_error` what its reader raises for damage. Frees pyarrow's memory after."""
    try:
        yield
    except (arrow.ArrowException, OSError, UnicodeDecodeError, own_error) as error:
        if isinstance(error, ConnectionError | MemoryError) or getattr(error, "errno", None):
            raise
        raise InputError(
            f"{name} is truncated, damaged or not {kind} ({error}). Fetch it again, or check corpus.format."
        ) from None
    finally:
        arrow.default_memory_pool().release_unused()
