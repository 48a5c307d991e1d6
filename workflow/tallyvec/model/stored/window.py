"""The co-occurrence window that a run's text was counted with."""

from dataclasses import dataclass

_HARMONIC_UNITS = 720720  # as in kernels/counting.py, which cannot be imported without Numba


@dataclass(frozen=True)
class Window:
    left: int
    right: int
    weighting: str
    deletes_rare_words: bool  # if so, they take up no position in the window

    @property
    def steps(self) -> list[int]:
        """The window's positions relative to its word, from left to right."""
        return [*range(-self.left, 0), *range(1, self.right + 1)]

    def weight(self, step: int) -> float:
        distance = abs(step)
        if self.weighting == "harmonic":
            return (2 * _HARMONIC_UNITS + distance) // (2 * distance) / _HARMONIC_UNITS  # 1 / distance, rounded
        if self.weighting == "linear":
            width = self.left if step < 0 else self.right
            return (width - distance + 1) / width
        return 1.0
