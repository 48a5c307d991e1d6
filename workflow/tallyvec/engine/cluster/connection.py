"""These functions connect to a Dask scheduler, and notice when it has gone."""

import asyncio
import contextlib
import json
import logging
import os
from collections.abc import Iterator

import dask
from distributed import Client

from tallyvec.errors import ConfigError, TallyvecError
from tallyvec.urls import is_url, redact

CONNECT_SECONDS = 15
CLOSE_SECONDS = 5
_REMEDY = "Use auto, threads, processes, the tcp:// or tls:// address of a running scheduler, or its scheduler file."
_TLS_REMEDY = (
    "For tls://, Dask's configuration needs distributed.comm.tls.ca-file, .client.cert and .client.key, "
    "from the authority that the scheduler trusts."
)


def address_of(scheduler: str) -> str:
    """Return a scheduler's address, given either that address or a scheduler file."""
    if is_url(scheduler):
        return scheduler
    if not os.path.isfile(scheduler):
        raise ConfigError(f"compute.scheduler: there is no file {scheduler}. {_REMEDY}")
    try:
        with open(scheduler, "rb") as file:
            return str(json.load(file)["address"])
    except (OSError, ValueError, KeyError, TypeError):
        raise ConfigError(f"compute.scheduler: cannot read an address from {scheduler}. {_REMEDY}") from None


class _TidyClient(Client):
    """This client closes itself if it fails to connect.

    Otherwise the garbage collector would close it, which deadlocks if another client is starting at that moment.
    """

    def __init__(self, address: str) -> None:
        try:
            super().__init__(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception:
            with contextlib.suppress(OSError):
                self.close(timeout=CLOSE_SECONDS)
            raise


@contextlib.contextmanager
def connected(scheduler: str) -> Iterator[Client]:
    """Yield a client for an address or a scheduler file. Closing it cannot hang on a scheduler that has gone."""
    address = address_of(scheduler)
    try:
        client = _TidyClient(address)
    except TypeError as error:
        if "ssl_context" not in str(error):  # how Dask says that it has no certificates
            raise
        raise ConfigError(f"compute.scheduler: no certificate is set for {redact(scheduler)}. {_TLS_REMEDY}") from None
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        remedy = _REMEDY
        if address.startswith("tls://") or dask.config.get("distributed.comm.tls.ca-file", None):
            remedy += f" {_TLS_REMEDY}"
        raise ConfigError(redact(f"compute.scheduler: cannot connect to {scheduler} ({error}). {remedy}")) from None
    try:
        yield client
    finally:
        with contextlib.suppress(OSError):  # a timeout too
            client.close(timeout=CLOSE_SECONDS)


def require_scheduler(client: Client) -> None:
    if client.status != "running":
        logging.getLogger("distributed.client").addFilter(_is_no_cancelled_call)
        raise TallyvecError(
            "The Dask scheduler went away. Start it, then run again: the finished tasks are kept."
        ) from None


def _is_no_cancelled_call(record: logging.LogRecord) -> bool:
    """Filter out the traceback that a client logs when it is closed while it tries to reconnect."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))
