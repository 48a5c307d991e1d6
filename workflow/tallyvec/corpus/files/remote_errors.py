"""These functions sort a remote filesystem's errors into missing files, refusals and failures that are retried."""

import contextlib
import email.utils
import logging
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from tallyvec.errors import InputError, StorageError, TallyvecError
from tallyvec.retries import is_transient, with_retries
from tallyvec.urls import is_web, redact

logger = logging.getLogger(__name__)

T = TypeVar("T")

_LONGEST_RETRY_AFTER = 30.0  # seconds
_MISSING_STATUSES = (404, 410)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class TransientError(ConnectionError):
    """A request may succeed if repeated. As a ConnectionError, it is never mistaken for damaged data."""

    retry_after = 0.0  # seconds


def retry_remote(action: Callable[[], T], name: str, options: Mapping[str, Any]) -> T:
    """Call `action`, which accesses the remote file `name`, and retry it after transient failures."""

    def should_retry(error: Exception) -> bool:
        if isinstance(error, TransientError):
            logger.info("Trying again, since this failure may be temporary: %s", error)
            time.sleep(error.retry_after)
        return isinstance(error, TransientError)

    def attempt() -> T:
        with translating_errors(name, options):
            return action()

    try:
        return with_retries(attempt, should_retry, f"Reading {name}")
    except TransientError as error:
        raise StorageError(f"Cannot read {error}. Check the URL and the connection, or run again later.") from None


@contextlib.contextmanager
def translating_errors(name: str, options: Mapping[str, Any]) -> Iterator[None]:
    """Turn a filesystem's error into FileNotFoundError, TransientError or a TallyvecError, without its secrets."""
    try:
        yield
    except (TallyvecError, MemoryError):
        raise
    except Exception as error:
        raise _translate(error, name, options) from None


def _translate(error: BaseException, name: str, options: Mapping[str, Any]) -> Exception:
    import ftplib  # here, since it loads ssl

    from aiohttp import ClientConnectorCertificateError, ClientResponseError

    if isinstance(error, FileNotFoundError) and is_web(str(error)) and error.__cause__:
        error = error.__cause__  # fsspec reports every HTTP failure as a missing file
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError("there is no such file")
    if isinstance(error, ClientResponseError):
        cause = f"the server answered HTTP {error.status} {redact(error.message, options)}".rstrip()
        if error.status in _MISSING_STATUSES:
            return FileNotFoundError(cause)
        is_permanent = error.status not in _TRANSIENT_STATUSES
        wait = _retry_after(error.headers.get("Retry-After", "") if error.headers else "")
    else:
        cause, wait = redact(str(error) or type(error).__name__, options).rstrip("."), 0.0
        is_refused_login = any(kind.__name__ == "AuthenticationException" for kind in type(error).__mro__)  # paramiko
        permanent = (ftplib.error_perm, zipfile.BadZipFile, tarfile.TarError, ClientConnectorCertificateError)
        is_permanent = is_refused_login or isinstance(error, permanent) or not is_transient(error)
    if is_permanent:
        return InputError(f"Cannot read {name}: {cause}. Check the URL, your access to it and corpus.storage_options.")
    if wait > _LONGEST_RETRY_AFTER:
        return StorageError(f"Cannot read {name}: {cause}, and asks you to wait {wait:,.0f} seconds. Run again then.")
    transient = TransientError(f"{name}: {cause}")
    transient.retry_after = wait
    return transient


def _retry_after(header: str) -> float:
    """Return the seconds to wait, from a Retry-After header that holds a number or a date."""
    if header.isdecimal():
        return float(header)
    date = email.utils.parsedate_tz(header)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else 0.0
