"""A round is a set of tasks that run side by side. Rounds pass panels on in memory, or else through the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tallyvec.engine.jobs.job import Submitted
from tallyvec.engine.work import Work
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.panels import Panel, within
from tallyvec.linalg.products import AddUp, LoadSection, MatrixSection, Multiply, Operator, with_cuts
from tallyvec.store.arrays.blocks import Edges, spans


@dataclass
class Rounds:
    """This object starts rounds of tasks, and decides which of their panels stay in memory.

    The n-th task of every round goes in the n-th lane, so that it runs where the earlier ones left their arrays.
    """

    work: Work
    lanes: int  # the number of lanes
    limit: int  # bytes of all held arrays, beyond which new panels go to the store
    has_stored: bool = False  # whether any new panel went to the store

    def start(self, tasks: Sequence[Any]) -> Callable[[], list[Any]]:
        """Start tasks, and return a function that waits for their outcomes. Later tasks need not wait for that."""
        submitted = self._submit(tasks, range(len(tasks)))
        if all(target.is_held for task in tasks for target in task.targets):
            return lambda: self.work.gather(submitted)
        outcomes = self.work.gather(submitted)  # Dask cannot know who reads a file
        return lambda: outcomes

    def run(self, tasks: Sequence[Any]) -> list[Any]:
        return self.start(tasks)()

    def placed(self, panel: Panel) -> Panel:
        """Decide where a new panel goes, and return it marked as held if it fits in memory."""
        is_held = self.work.dispatcher.held.admit(panel.path, panel.nbytes, self.limit)
        self.has_stored |= not is_held
        return replace(panel, is_held=is_held)

    def panels(self, path: str, count: int, edges: Edges, dtype: str) -> list[Panel]:
        return [self.placed(Panel(f"{path}-{number}", edges, dtype)) for number in range(count)]

    def load(self, operator: Operator, limit: int) -> None:
        """Read into memory those of a matrix's sections that are not there yet, and fit the limit."""
        held = self.work.dispatcher.held
        loads = {
            number: LoadSection(section, f"{self.work.scratch}/rows-{section.start}-group-{section.group}")
            for number, section in enumerate(operator.sections)
            if section.name not in held and held.admit(section.name, section.nbytes, limit)
        }
        if loads:
            self._submit(list(loads.values()), list(loads))

    def sections(self, operator: Operator) -> list[MatrixSection]:
        return [replace(section, is_held=section.name in self.work.dispatcher.held) for section in operator.sections]

    def multiply(
        self, operator: Operator, slabs: Sequence[Panel], path: str, row_edges: Edges, measured: bool = False
    ) -> tuple[list[Panel], Callable[[], Array]]:
        """Start `operator @ slabs`, in pieces that each lie within a block of `row_edges`.

        If it is `measured`, the function that is also returned waits for its Gram matrix.
        """
        groups = operator.groups
        dtype = slabs[0].dtype
        edges = with_cuts(operator.edges, row_edges)
        terms = [self.panels(f"{path}/group-{group}", len(slabs), edges, dtype) for group in range(groups)]
        tasks = []
        for section in self.sections(operator):
            span = section.start, section.stop
            targets = within(terms[section.group], *span)
            tasks.append(Multiply(*span, targets, section, tuple(slabs), measured and groups == 1))
        product, grams = terms[0], self.start(tasks)
        if groups > 1:
            product = self.panels(f"{path}/sum", len(slabs), row_edges, dtype)
            by_slab = list(zip(*terms, strict=True))
            grams = self.start(
                [
                    AddUp(*span, within(product, *span), tuple(within(parts, *span) for parts in by_slab), measured)
                    for span in spans(row_edges)
                ]
            )
        return product, lambda: np.asarray(sum(grams()))

    def _submit(self, tasks: Sequence[Any], numbers: Sequence[int]) -> list[Submitted]:
        return self.work.submit(tasks, [number % self.lanes for number in numbers])
