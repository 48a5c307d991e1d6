"""Rounds of tasks whose results stay with the workers, for the stages that iterate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from tallyvec.engine.cache import Scope
from tallyvec.engine.task import Task
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.stages.panels import Panel, within
from tallyvec.stages.products import AddUp, Made, Multiply, Operator, with_cuts
from tallyvec.store.blocks import Edges, spans

T = TypeVar("T")


@dataclass(frozen=True)
class Rounds:
    work: Work
    ways: int
    scope: Scope  # of what these rounds pass to each other
    direct: bool  # whether that may stay in the workers' memory

    def run(self, tasks: Sequence[Task[T]]) -> list[T]:
        """A round's n-th task always has the same home, where it finds what the n-th of earlier rounds left."""
        return self.work.compute(tasks, [index % self.ways for index in range(len(tasks))], self.direct)

    def panels(self, path: str, count: int, edges: Edges, dtype: str) -> list[Panel]:
        return [Panel(f"{path}-{number}", edges, dtype, self.scope) for number in range(count)]

    def multiply(
        self, operator: Operator, slabs: Sequence[Panel], path: str, row_edges: Edges, measured: bool = False
    ) -> tuple[list[Panel], Array]:
        """`operator @ slabs`, in pieces that each lie within a block of `row_edges`. If `measured`, its Gram matrix."""
        groups = operator.groups
        dtype = slabs[0].dtype
        edges = with_cuts(operator.edges, row_edges)
        terms = [self.panels(f"{path}/group-{group}", len(slabs), edges, dtype) for group in range(groups)]
        is_whole = groups == 1
        made = self.run(
            [
                Multiply(part, tuple(slabs), within(terms[part.group], part.start, part.stop), measured and is_whole)
                for part in operator.sections
            ]
        )
        terms = [held(panels, operator.edges, made[group::groups]) for group, panels in enumerate(terms)]
        if is_whole:
            return terms[0], _gram(made)

        sums = self.panels(f"{path}/sum", len(slabs), row_edges, dtype)
        by_slab = list(zip(*terms, strict=True))
        made = self.run(
            [
                AddUp(*span, tuple(within(parts, *span) for parts in by_slab), within(sums, *span), measured)
                for span in spans(row_edges)
            ]
        )
        return held(sums, row_edges, made), _gram(made)


def held(panels: Sequence[Panel], edges: Edges, made: Sequence[Made]) -> list[Panel]:
    """The panels once they are written, by a task for each block of `edges`."""
    return [panel.held_by(edges, [block.holders[index] for block in made]) for index, panel in enumerate(panels)]


def _gram(made: Sequence[Made]) -> Array:
    return np.asarray(sum(block.gram for block in made if block.gram is not None))
