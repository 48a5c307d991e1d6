"""The window that a run's text was counted with."""

from dataclasses import dataclass
from typing import Self

from tallyvec.model.stored.run import StoredRun

_HARMONIC_UNITS = 720720  # as in kernels/counting.py, which cannot be imported without Numba


@dataclass(frozen=True)
class Window:
    left: int
    right: int
    weighting: str
    deletes_rare_words: bool  # so that they take no place in it

    @classmethod
    def of(cls, stored: StoredRun) -> Self:
        settings = stored.settings("count")
        left, right = settings["window"]
        return cls(left, right, settings["weighting"], settings["rare_words"] == "delete")

    @property
    def steps(self) -> list[int]:
        """Its places in the order of the text, counted from its word."""
        return [*range(-self.left, 0), *range(1, self.right + 1)]

    def weight(self, step: int) -> float:
        distance = abs(step)
        if self.weighting == "harmonic":
            return (2 * _HARMONIC_UNITS + distance) // (2 * distance) / _HARMONIC_UNITS  # 1 / distance, rounded
        if self.weighting == "linear":
            width = self.left if step < 0 else self.right
            return (width - distance + 1) / width
        return 1.0
