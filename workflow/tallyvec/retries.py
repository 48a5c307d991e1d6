"""Trying again where a disk or a connection fails in passing."""

import errno
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from tallyvec.errors import TallyvecError

T = TypeVar("T")

RETRY_PAUSES = (0.1, 0.5, 2.0, 5.0)  # seconds
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
BUGS = (ArithmeticError, AssertionError, AttributeError, LookupError, NameError, RecursionError)
_BAD_ARGUMENTS = (ImportError, NotImplementedError, TypeError, ValueError)  # from fsspec, these mean a wrong option
_LASTING = (FileNotFoundError, FileExistsError, PermissionError, NotADirectoryError, IsADirectoryError)
_LASTING_CODES = (*DISK_FULL, errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP)

logger = logging.getLogger(__name__)


class StoppedError(Exception):
    """The run has ended, so this task gives up."""


def is_passing(error: BaseException) -> bool:
    """Whether trying again may help. Remote filesystems raise all kinds of errors, so lasting ones are named."""
    if isinstance(error, (*_LASTING, *BUGS, *_BAD_ARGUMENTS, TallyvecError, StoppedError, MemoryError)):
        return False
    return getattr(error, "errno", None) not in _LASTING_CODES


def with_retries(action: Callable[[], T], retried: Callable[[Exception], bool] = is_passing, doing: str = "") -> T:
    """`doing` is for the log, which gets only the error's kind: its text may hold a secret."""
    for pause in RETRY_PAUSES:
        try:
            return action()
        except Exception as error:
            if not retried(error):
                raise
            logger.warning("%s failed (%s): trying again in %g s", doing or "A request", type(error).__name__, pause)
        time.sleep(pause)
    return action()
