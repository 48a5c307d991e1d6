"""A task that a test can hold up, and faults for a worker. Dask's processes import this, so it imports little."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from tallyvec.engine.cache import PASSING, Scope
from tallyvec.engine.dask_peers import DaskPeers
from tallyvec.engine.peers import Claim

_SHORT_PATIENCE = mock.patch("tallyvec.engine.dask_peers.ANSWER_SECONDS", 2)
_NO_ROUTE = mock.patch("tallyvec.engine.dask_peers.DaskPeers._ask", side_effect=OSError("No route to host"))


@dataclass(frozen=True)
class Probe:
    """Returns its process's id. The first copy to find the file `trap` puts its id there, and waits for it to go."""

    path: str
    trap: str | None = None

    def run(self, context) -> int:
        if self.trap and Path(self.trap).exists() and not Path(self.trap).read_text():
            Path(self.trap).write_text(str(os.getpid()))
            while Path(self.trap).exists():
                time.sleep(0.01)
        context.store.write(f"{self.path}.pid", str(os.getpid()).encode())
        return os.getpid()


def shorten_patience(is_on):
    _SHORT_PATIENCE.start() if is_on else _SHORT_PATIENCE.stop()


def cut_off_peers(is_on):
    _NO_ROUTE.start() if is_on else _NO_ROUTE.stop()


def forget_peers(dask_worker):
    """As if it had been started again on the same port."""
    dask_worker.handlers.pop("tallyvec_claim", None)


def fetch_from(holder):
    claim = Claim(holder, Scope(PASSING, 0), "slab", slice(0, 1))
    return DaskPeers("folder", lambda _: None).fetch([claim])
