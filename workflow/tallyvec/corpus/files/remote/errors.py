"""What a remote filesystem's failure means: a missing file, a refusal, or something that may pass."""

import contextlib
import email.utils
import ftplib
import logging
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from http import HTTPStatus
from typing import Any, TypeVar

from tallyvec.errors import InputError, StorageError, TallyvecError
from tallyvec.retries import is_passing, with_retries
from tallyvec.urls import is_web, redact

logger = logging.getLogger(__name__)

T = TypeVar("T")

LONGEST_WAIT = 30.0  # seconds of a Retry-After that are waited for
_MISSING = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
_PASSING = (
    HTTPStatus.REQUEST_TIMEOUT,
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
    HTTPStatus.GATEWAY_TIMEOUT,
)
_LASTING = (ftplib.error_perm, zipfile.BadZipFile, tarfile.TarError)


class PassingError(ConnectionError):
    """A ConnectionError, which no decompressor takes for bad data."""

    wait = 0.0  # seconds that the server asked for


def patiently(action: Callable[[], T], name: str, options: Mapping[str, Any]) -> T:
    """Do something to the remote file `name`, and again while its failure may pass."""

    def attempt() -> T:
        with explained(name, options):
            return action()

    try:
        return with_retries(attempt, _wait_if_passing, f"Reading {name}")
    except PassingError as error:
        raise StorageError(f"Cannot read {error}. Check the URL and the connection, or run again later.") from None


def _wait_if_passing(error: Exception) -> bool:
    if not isinstance(error, PassingError):
        return False
    logger.info("Trying again, since this failure may pass: %s", error)  # `_explain` has redacted it
    time.sleep(error.wait)
    return True


@contextlib.contextmanager
def explained(name: str, options: Mapping[str, Any]) -> Iterator[None]:
    """Raise FileNotFoundError, ConnectionError or a TallyvecError in place of a filesystem's many errors."""
    try:
        yield
    except (TallyvecError, MemoryError):
        raise
    except Exception as error:
        raise _explain(error, name, options) from None


def _explain(error: BaseException, name: str, options: Mapping[str, Any]) -> Exception:
    from aiohttp import ClientConnectorCertificateError, ClientResponseError

    if isinstance(error, FileNotFoundError) and is_web(str(error)) and error.__cause__:
        error = error.__cause__  # fsspec reports every HTTP failure as a missing file
    if isinstance(error, ClientResponseError):
        return _explain_status(error.status, redact(error.message, options), error.headers or {}, name)
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError("there is no such file")
    cause = redact(str(error) or type(error).__name__, options).rstrip(".")
    is_refused_login = any(kind.__name__ == "AuthenticationException" for kind in type(error).__mro__)  # paramiko's
    if is_refused_login or isinstance(error, (*_LASTING, ClientConnectorCertificateError)) or not is_passing(error):
        return _refusal(name, cause)
    return PassingError(f"{name}: {cause}")


def _explain_status(status: int, reason: str, headers: Mapping[str, str], name: str) -> Exception:
    cause = f"the server answered HTTP {status} {reason}".rstrip()
    if status in _MISSING:
        return FileNotFoundError(cause)
    if status not in _PASSING:
        return _refusal(name, cause)
    wait = _seconds_asked(headers.get("Retry-After", ""))
    if wait > LONGEST_WAIT:
        return StorageError(f"Cannot read {name}: {cause}, and asks for {wait:,.0f} seconds of rest. Run again then.")
    error = PassingError(f"{name}: {cause}")
    error.wait = wait
    return error


def _refusal(name: str, cause: str) -> InputError:
    return InputError(f"Cannot read {name}: {cause}. Check the URL, your access to it and corpus.storage_options.")


def _seconds_asked(retry_after: str) -> float:
    """The header holds a number of seconds, or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = email.utils.parsedate_tz(retry_after)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else 0.0
