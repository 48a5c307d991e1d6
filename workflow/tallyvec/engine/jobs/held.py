"""The driver keeps a record of the arrays that a node's tasks hold in memory. On a cluster their blocks are futures."""

from collections import defaultdict
from typing import Any

from tallyvec.engine.jobs.job import Submitted
from tallyvec.engine.task import BlockKey, Task


class HeldArrays:
    """This record has each held array's size, and the job that made each of its blocks.

    A stage reserves memory for an array with `admit`, and writes the array to the store if that is refused.
    """

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}
        self._makers: defaultdict[str, dict[int, Submitted]] = defaultdict(dict)  # by array and block

    def __contains__(self, array: str) -> bool:
        return array in self._sizes

    def admit(self, array: str, size: int, limit: int) -> bool:
        """Reserve bytes for an array, if all the arrays then stay within the limit."""
        if sum(self._sizes.values()) + size > limit:
            return False
        self._sizes[array] = size
        return True

    def size(self, folder: str) -> int:
        return sum(size for array, size in self._sizes.items() if array.startswith(f"{folder}/"))

    def record(self, maker: Submitted) -> None:
        for key in getattr(maker.task, "outputs", ()):
            self._makers[key.array][key.block] = maker

    def sources(self, task: Task[Any]) -> list[tuple[Submitted, tuple[BlockKey, ...]]]:
        """Group a task's inputs by the job that made them."""
        keys = defaultdict(list)
        for key in dict.fromkeys(getattr(task, "inputs", ())):
            keys[self._makers[key.array][key.block]].append(key)
        return [(maker, tuple(own)) for maker, own in keys.items()]

    def release(self, *folders: str) -> None:
        """Forget the arrays at and below these paths. Their memory is freed once no task needs them."""
        below = tuple(f"{folder}/" for folder in folders)
        for array in [array for array in self._sizes if f"{array}/".startswith(below)]:
            del self._sizes[array]
            self._makers.pop(array, None)

    def clear(self) -> None:
        self._sizes.clear()
        self._makers.clear()
