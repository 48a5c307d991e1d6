"""Telling an adaptive cluster how many threads the run can use.

Such a cluster grows only for tasks that wait on its scheduler, and the driver keeps its waiting jobs to itself.
So tasks that no worker can take stand in for them. They also keep the workers, and their caches, between rounds.
"""

import os
import threading
import time

from distributed import Client, Future

from tallyvec.engine.sizing import order_of

LINGER_SECONDS = 20.0  # after the last request: it bridges the driver's own work between rounds and nodes
STAND_INS_A_THREAD = 10  # Dask takes an unknown task for 0.5 s, and adds a thread for each 5 s that wait
MOST_THREADS = 512
_NOBODY_HAS = {"tallyvec-stand-in": 1}  # a Dask resource


class Demand:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._stand_ins: list[Future] = []
        self._lock = threading.Lock()
        self._expires = 0.0

    def ask(self, threads: int) -> None:
        """The request stands until the next, or until it has lingered."""
        manager = self._client.cluster
        if hasattr(manager, "worker_spec") and not order_of(manager).is_adaptive:
            return  # any other cluster may adapt out of this client's sight
        with self._lock:
            self._expires = time.monotonic() + LINGER_SECONDS
            wanted = STAND_INS_A_THREAD * min(threads, MOST_THREADS)
            del self._stand_ins[wanted:]  # Dask releases a future that nothing refers to
            missing = wanted - len(self._stand_ins)
            if not missing:
                return
            is_first = not self._stand_ins
            keys = [f"waiting-{os.urandom(8).hex()}" for _ in range(missing)]
            self._stand_ins += self._client.map(str, keys, key=keys, resources=_NOBODY_HAS, pure=False)
            if is_first:
                threading.Thread(target=self._expire, name="tallyvec-demand", daemon=True).start()

    def _expire(self) -> None:
        while True:
            with self._lock:
                left = self._expires - time.monotonic()
                if left <= 0:
                    self._stand_ins.clear()
                    return
            time.sleep(left)
