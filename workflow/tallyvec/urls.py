"""These functions take fsspec URLs apart, open their filesystems, and keep their secrets out of messages."""

import hashlib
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
# The documented options of aiohttp's `ClientSession.request` that suit a download. Its signature has only **kwargs.
_REQUEST_OPTIONS = {
    *("params", "headers", "skip_auto_headers", "cookies", "auth", "allow_redirects", "max_redirects", "timeout"),
    *("proxy", "proxy_auth", "proxy_headers", "ssl", "verify_ssl", "ssl_context", "fingerprint", "server_hostname"),
    *("read_until_eof", "read_bufsize", "auto_decompress", "middlewares"),
    *("max_line_size", "max_field_size", "max_headers"),
}


def is_url(path: str) -> bool:
    return "://" in path and re.match(r"([\w+.-]+::)*[a-zA-Z][\w+.-]+://", path) is not None


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def links(url: str) -> list[str]:
    """Split a chained URL such as zip://a.txt::s3://b/c.zip into its links. The last one stores the bytes.

    A cache at the front is left out: it would serve an old copy of a file that has changed.
    """
    chain = url.split("::")
    while len(chain) > 1 and protocol_of(chain[0]) in CACHES:
        del chain[0]
    return chain


def protocol_of(link: str) -> str:
    return link.partition("://")[0] if "://" in link or link.isalpha() else "file"


def is_in_memory(url: str) -> bool:
    return is_url(url) and protocol_of(links(url)[-1]) == "memory"


def is_in_archive(url: str) -> bool:
    return "::" in url and len(chain := links(url)) > 1 and protocol_of(chain[0]) in ("zip", "tar", "libarchive")


def query_hash(url: str) -> str:
    """Return a suffix for a web file's name that stands for its query, which may be secret yet tell files apart."""
    has_query = is_web(url) and "?" in url
    return "#" + hashlib.sha256(url.partition("?")[2].encode()).hexdigest()[:8] if has_query else ""


def without_query_hash(name: str) -> str:
    return re.sub(r"#[0-9a-f]{8}$", "", name) if "#" in name else name


def redact(text: str, options: Mapping[str, Any] | None = None) -> str:
    """Return `text` without its URLs' passwords and queries, and without the values of storage options."""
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
    """Return the fsspec filesystem of a URL, and the path within it."""
    from fsspec.core import url_to_fs

    chain = links(url)
    try:
        fs, path = url_to_fs("::".join(chain), **_options_by_protocol(chain, options))
    except (ImportError, ValueError, TypeError) as error:
        if isinstance(error, ImportError) and protocol_of(chain[-1]) in ("s3", "s3a"):
            raise missing_extra("s3fs", "s3", redact(url)) from None
        cause = redact(str(error), options)
        raise ConfigError(f"{redact(url)}: {cause}. Check the URL and storage_options.") from None
    if re.search(r"\?[^=]*$", chain[0]) and "?" not in path:  # SFTP, FTP and HDFS take the rest for options
        raise ConfigError(f"{redact(url)}: its filesystem would end the path at the ?. Use a path without one.")
    return fs, path


def _options_by_protocol(chain: list[str], options: Mapping[str, Any]) -> dict[str, Any]:
    """Give each protocol the options under its name, and the last link all the others."""
    from fsspec import available_protocols

    protocols = [protocol_of(link) for link in chain]
    known = {*available_protocols(), *protocols}
    named = {name: value for name, value in options.items() if name in known and isinstance(value, Mapping)}
    plain = {name: value for name, value in options.items() if name not in named}
    chosen = {protocol: dict(named.get(protocol, {})) for protocol in protocols}
    last = protocols[-1]
    chosen[last] = plain | chosen[last]
    if "tar" in chosen and redact(chain[-1]).endswith(".tgz"):  # fsspec knows only .tar.gz
        chosen["tar"].setdefault("compression", "gzip")
    if last in ("http", "https"):
        chosen[last] = _web_options(chosen[last])
    elif last not in ("sftp", "ssh"):  # SFTP caches no listings, and hands every option to paramiko
        chosen[last].setdefault("use_listings_cache", False)  # a cached listing would hide what other workers wrote
    return chosen


def _web_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keep only what the HTTP client takes, since the same options may hold the keys of an object store."""
    from aiohttp import ClientSession, ClientTimeout
    from fsspec.implementations.http import HTTPFileSystem

    for_session = inspect.signature(ClientSession).parameters
    session = {name: value for name, value in (options.get("client_kwargs") or {}).items() if name in for_session}
    session.setdefault("timeout", ClientTimeout(total=None, sock_connect=STALL_SECONDS, sock_read=STALL_SECONDS))
    known = {*_REQUEST_OPTIONS, *inspect.signature(HTTPFileSystem.__init__).parameters}
    return {name: value for name, value in options.items() if name in known} | {"client_kwargs": session}
