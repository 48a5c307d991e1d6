"""URLs, and keeping their secrets out of messages and stored files."""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tallyvec.errors import ConfigError, missing_extra

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

CACHES = ("simplecache", "filecache", "blockcache", "cached")
STALL_SECONDS = 60.0  # a web server may be silent for this long; a download as a whole has no limit

_CREDENTIALS = re.compile(r"(?<=://)(?<!abfs://)(?<!abfss://)(?<!az://)[^/\s]*@")  # Azure has a container there
_QUERY = re.compile(r"(https?://[^\s?]*)\?[^\s'\"]*")
_PUBLIC_OPTIONS = ("endpoint_url", "region_name")
_WEB = ("http", "https")
_SSH = ("sftp", "ssh")


def is_url(path: str) -> bool:
    return re.match(r"([\w+.-]+::)*[a-zA-Z][\w+.-]+://", path) is not None


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def links(url: str) -> list[str]:
    """The links of a chain such as zip://a.txt::s3://b/c.zip. The last one is where the bytes are kept.

    A cache at the front is left out: it would serve an old copy of a file that has changed.
    """
    chain = url.split("::")
    while len(chain) > 1 and protocol_of(chain[0]) in CACHES:
        del chain[0]
    return chain


def protocol_of(link: str) -> str:
    if "://" in link or link.isalpha():
        return link.partition("://")[0]
    return "file"


def is_in_memory(url: str) -> bool:
    return is_url(url) and protocol_of(links(url)[-1]) == "memory"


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

    chain = links(url)
    protocols = [protocol_of(link) for link in chain]
    try:
        fs, path = url_to_fs("::".join(chain), **_options_by_protocol(protocols, options))
    except (ImportError, ValueError, TypeError) as error:
        if isinstance(error, ImportError) and protocols[-1] in ("s3", "s3a"):
            raise missing_extra("s3fs", "s3", redact(url)) from None
        cause = redact(str(error), options)
        raise ConfigError(f"{redact(url)}: {cause}. Check the URL and storage_options.") from None
    if re.search(r"\?[^=]*$", chain[0]) and "?" not in path:  # SFTP, FTP and HDFS take the rest for options
        raise ConfigError(f"{redact(url)}: its filesystem would end the path at the ?. Use a path without one.")
    return fs, path


def _options_by_protocol(protocols: list[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Options under a protocol's name are for that protocol. The others are for the last link."""
    from fsspec import available_protocols

    known = {*available_protocols(), *protocols}
    named = {name: value for name, value in options.items() if name in known and isinstance(value, Mapping)}
    plain = {name: value for name, value in options.items() if name not in named}
    chosen = {protocol: dict(named.get(protocol, {})) for protocol in protocols}
    last = protocols[-1]
    chosen[last] = plain | chosen[last]
    if last in _WEB:
        chosen[last] = _web_options(chosen[last])
    elif last not in _SSH:  # which keeps no listings, and hands every option to paramiko
        chosen[last].setdefault("use_listings_cache", False)  # a kept listing would hide what other workers wrote
    return chosen


def _web_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Only what the HTTP client takes: the same options may hold the keys of an object store."""
    from aiohttp import ClientSession, ClientTimeout
    from fsspec.implementations.http import HTTPFileSystem

    session = _taken_by(ClientSession.__init__, options.get("client_kwargs") or {})
    session.setdefault("timeout", ClientTimeout(total=None, sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS))
    request = _taken_by(ClientSession._request, options)  # `get` hides these parameters behind **kwargs
    return request | _taken_by(HTTPFileSystem.__init__, options) | {"client_kwargs": session}


def _taken_by(function: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: value for name, value in options.items() if name in parameters}
