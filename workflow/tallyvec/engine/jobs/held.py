"""The driver's list of the arrays that a node's tasks leave in memory. On a cluster they are futures."""

from collections import defaultdict
from typing import Any

from tallyvec.engine.jobs.job import Submitted
from tallyvec.engine.task import Part, Task


class HeldArrays:
    """A stage admits an array before its tasks make it, and writes to the store what is not admitted."""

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
        for part in getattr(maker.task, "outputs", ()):
            self._makers[part.array][part.block] = maker

    def sources(self, task: Task[Any]) -> list[tuple[Submitted, tuple[Part, ...]]]:
        """Group a task's inputs by the job that made them."""
        parts = defaultdict(list)
        for part in dict.fromkeys(getattr(task, "inputs", ())):
            parts[self._makers[part.array][part.block]].append(part)
        return [(maker, tuple(own)) for maker, own in parts.items()]

    def release(self, *folders: str) -> None:
        """Let go of the arrays at and below these paths. The memory is freed once no task needs them."""
        below = tuple(f"{folder}/" for folder in folders)
        for array in [array for array in self._sizes if f"{array}/".startswith(below)]:
            del self._sizes[array]
            self._makers.pop(array, None)

    def clear(self) -> None:
        self._sizes.clear()
        self._makers.clear()
