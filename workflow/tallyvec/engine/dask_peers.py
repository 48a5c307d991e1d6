"""Fetching arrays straight from other Dask workers, over the connections that Dask keeps between them."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from distributed import get_worker
from distributed.protocol import to_serialize

from tallyvec.engine.cache import Cache, Scope
from tallyvec.engine.peers import Claim, LostError
from tallyvec.kernels.arrays import Array

ANSWER_SECONDS = 20.0
_ROLL_CALL_SECONDS = 0.5  # Dask would try a dead worker's port for half a minute


class DaskPeers:
    def __init__(self, folder: str, cache_of: Callable[[str], Cache]) -> None:
        """`cache_of` finds this process's cache for a run folder, as a cluster may serve several."""
        self._folder = folder
        self._worker = get_worker()
        self._worker.handlers["tallyvec_claim"] = lambda folder, claims: _serve(cache_of(folder), claims)
        self.address: str = self._worker.address

    def fetch(self, claims: Sequence[Claim]) -> list[Array]:
        by_holder = defaultdict(list)
        for claim in claims:
            by_holder[claim.holder].append(claim)
        fetching = asyncio.run_coroutine_threadsafe(self._ask_all(by_holder), self._worker.loop.asyncio_loop)  # type: ignore[attr-defined]
        try:
            answers = dict(zip(by_holder, map(iter, fetching.result(ANSWER_SECONDS)), strict=True))
        except (OSError, TimeoutError) as error:
            raise LostError(f"A worker does not answer {self.address} ({str(error) or 'timed out'}).") from None
        finally:
            fetching.cancel()
        return [next(answers[claim.holder]) for claim in claims]

    async def _ask_all(self, by_holder: dict[str, list[Claim]]) -> list[list[Array]]:
        asked = [asyncio.ensure_future(self._ask(*wanted)) for wanted in by_holder.items()]
        try:
            while (await asyncio.wait(asked, timeout=_ROLL_CALL_SECONDS))[1]:
                present = await self._worker.scheduler.ncores(workers=list(by_holder))
                if gone := by_holder.keys() - present.keys():
                    raise LostError(f"The worker {min(gone)} has left.")
            return [answer.result() for answer in asked]
        finally:
            for answer in asked:
                answer.cancel()
            await asyncio.gather(*asked, return_exceptions=True)

    async def _ask(self, holder: str, claims: list[Claim]) -> list[Array]:
        plain = [(*claim.scope, claim.key, claim.rows.start, claim.rows.stop, claim.rows.step) for claim in claims]
        arrays = await self._worker.rpc(holder).tallyvec_claim(folder=self._folder, claims=plain)
        if arrays is None or len(arrays) < len(claims):  # None is from a new worker on the holder's port
            raise LostError(f"The worker {holder} no longer holds what it computed.")
        return list(arrays)


def _serve(cache: Cache, claims: Sequence[Sequence[Any]]) -> list[Any]:
    found = (Claim("", Scope(kind, age), key, slice(*rows)).served_from(cache) for kind, age, key, *rows in claims)
    return [to_serialize(np.ascontiguousarray(array)) for array in found if array is not None]
