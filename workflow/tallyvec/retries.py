"""These functions retry an action after a transient failure of a disk or a connection."""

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
_PERMANENT = (FileNotFoundError, FileExistsError, PermissionError, NotADirectoryError, IsADirectoryError)
_PERMANENT_CODES = (*DISK_FULL, errno.EROFS, errno.ENAMETOOLONG, errno.ELOOP)

logger = logging.getLogger(__name__)


class StoppedError(Exception):
    """The run has ended, so this task gives up."""


def is_transient(error: BaseException) -> bool:
    """Tell whether a retry may help. Remote filesystems raise all kinds of errors, so the permanent ones are listed."""
    if isinstance(error, (*_PERMANENT, *BUGS, *_BAD_ARGUMENTS, TallyvecError, StoppedError, MemoryError)):
        return False
    return getattr(error, "errno", None) not in _PERMANENT_CODES


def with_retries(action: Callable[[], T], retried: Callable[[Exception], bool] = is_transient, doing: str = "") -> T:
    """Call `action`, and again after each error that `retried` accepts. The log omits its text, which may be secret."""
    for pause in RETRY_PAUSES:
        try:
            return action()
        except Exception as error:
            if not retried(error):
                raise
            logger.warning("%s failed (%s): trying again in %g s", doing or "A request", type(error).__name__, pause)
        time.sleep(pause)
    return action()
