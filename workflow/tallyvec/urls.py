"""URLs, and keeping their secrets out of messages and stored files."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tallyvec.errors import ConfigError, missing_extra

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")
_PUBLIC_OPTIONS = ("endpoint_url", "region_name")


def is_url(path: str) -> bool:
    return re.match(r"([\w+.-]+::)*[a-zA-Z][\w+.-]+://", path) is not None


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def redact(text: str, options: Mapping[str, Any] | None = None) -> str:
    """`text` without its URLs' passwords and queries, and without the values of storage options."""
    for secret in sorted(_secrets(options or {}), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def _secrets(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _secrets(value)
        elif isinstance(value, str) and len(value) > 3 and name not in _PUBLIC_OPTIONS:
            yield value


def filesystem(url: str, options: Mapping[str, Any]) -> tuple["AbstractFileSystem", str]:
    """The fsspec filesystem of a URL, and the path within it."""
    from fsspec.core import url_to_fs

    # A cached listing would hide what other workers have written.
    defaults = {} if is_web(url) else {"use_listings_cache": False}
    try:
        return url_to_fs(url, **{**defaults, **options})
    except (ImportError, ValueError, TypeError) as error:
        if isinstance(error, ImportError) and url.startswith(("s3://", "s3a://")):
            raise missing_extra("s3fs", "s3", redact(url)) from None
        raise ConfigError(redact(f"{url}: {error}. Check the URL and storage_options.", options)) from None
