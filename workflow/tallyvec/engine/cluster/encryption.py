"""Storage keys travel to the workers with every task, so they are kept off a network that is not encrypted."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from tallyvec.config.keys import Config
from tallyvec.errors import ConfigError
from tallyvec.urls import redact

_PROTECTED = ("tls", "wss", "gateway", "inproc")  # Dask Gateway uses TLS, and inproc has no socket
_PUBLIC_OPTIONS = (
    *("endpoint_url", "region_name", "profile", "signature_version", "addressing_style", "verify", "ACL"),
    *("account_name", "project", "host", "user", "username", "key_filename", "cache_storage"),
)
_GCS_METHODS = ("anon", "cache", "cloud", "google_default")  # as a `token`, these say where gcsfs finds the key
_BARE_LOGIN = re.compile(r"\b(s?ftp|ssh)://[^/:@]*@")  # a user's name with no password


def needs_encryption(config: Config) -> bool:
    """Tell whether the config may hold a secret that the user has not allowed to travel unencrypted."""
    options = [config.storage_options, config.corpus.storage_options]
    has_keys = any(map(_may_be_secret, options)) or any(map(_has_secret, config.locations))
    return has_keys and not config.compute.allow_unencrypted_keys


def require_encryption(address: str) -> None:
    """Refuse a scheduler's address through which keys could leave this machine in the clear."""
    if address.partition("://")[0] not in _PROTECTED and not is_loopback(address):
        raise ConfigError(
            f"The Dask cluster at {redact(address)} is on a network without TLS, so others could read the keys in "
            "storage_options or in the config's URLs. Use a tls:// scheduler, or take the keys out of the config and "
            "set them on each worker. If you trust the network, set compute.allow_unencrypted_keys: true."
        )


def is_loopback(address: str) -> bool:
    """Tell whether an address is this machine's loopback, without looking up a name."""
    try:
        host = urlsplit(address if "://" in address else f"//{address}").hostname or ""
        is_local = host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
    return is_local and "," not in address  # a dashboard may be given several addresses


def _may_be_secret(value: Any, name: str = "") -> bool:
    if isinstance(value, Mapping):
        return any(_may_be_secret(each, key) for key, each in value.items())
    if name in _PUBLIC_OPTIONS:
        return _has_secret(str(value))
    if isinstance(value, int | float):  # a flag, port or size, unless YAML made a number of a password
        return name in ("password", "secret", "key", "token")
    return bool(value) and not (name == "token" and value in _GCS_METHODS)


def _has_secret(url: str) -> bool:
    url = _BARE_LOGIN.sub("", url)
    return redact(url) != url
