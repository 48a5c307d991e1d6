"""How much memory a query may use to cache what it has read."""

import math

CACHE_SHARE = 0.5  # of the available memory; the rest is left to the user's program


def cache_budget(memory_limit: int | None) -> float:
    """Return the bytes that a query may cache, within the machine's free memory and a limit for the whole process."""
    from tallyvec.engine.budget import PROCESS_MEMORY
    from tallyvec.engine.machine import available_memory

    return CACHE_SHARE * min(available_memory(), (memory_limit or math.inf) - PROCESS_MEMORY)
