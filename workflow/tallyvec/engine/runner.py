"""Bringing a graph to its results: reusing what is there, and recomputing what is damaged."""

import logging
from collections import Counter
from collections.abc import Sequence

from tallyvec.engine.attempt import ExecutorFor, NodeReport, Surroundings, compute
from tallyvec.engine.budget import allowance_for
from tallyvec.engine.graph import Graph
from tallyvec.engine.jobs.executor import StrandedError
from tallyvec.engine.node import AnyNode
from tallyvec.engine.outlook import Known
from tallyvec.engine.survey import is_current, stored_result, survey
from tallyvec.errors import DamagedError, StorageError, warn
from tallyvec.store.checking import mark_damaged
from tallyvec.store.folder import Listing, Store
from tallyvec.store.layout import NodeFolder, is_superseded
from tallyvec.store.ownership import spared_files
from tallyvec.store.results import Result, superseded_files

_MOST_REPAIRS = 3  # of one file in one run
_MOST_LOSSES = 3  # of all a stage's workers, with no progress between

logger = logging.getLogger(__name__)


def check_memory(due: Sequence[AnyNode], known: Known, executor_for: ExecutorFor) -> None:
    """Refuse now, not hours from now, a limit that a later node cannot work in."""
    if neediest := max(due, key=lambda node: node.least_room(known), default=None):
        allowance_for(executor_for(neediest).budget, neediest.least_room(known), neediest.purpose(known))


class Runner:
    def __init__(self, graph: Graph, around: Surroundings) -> None:
        self.known = Known()
        self.reports = {node.name: NodeReport(node.name) for node in graph}
        self._graph = graph
        self._around = around
        self._shown: set[str] = set()
        self._warned: set[str] = set()

    def run(self) -> None:
        self._around.progress.begin(self.reports)
        repairs: Counter[str] = Counter()
        losses: Counter[int] = Counter()  # by the most tasks that were ever done
        while True:
            try:
                return self._run_what_is_due()
            except StrandedError:
                furthest = sum(report.tasks for report in self.reports.values())
                losses[furthest] += 1
                if losses[furthest] > _MOST_LOSSES:
                    raise
                self._around.progress.say("the stage's workers have left: it goes on from what is saved")
            except DamagedError as damage:
                repairs[damage.key] += 1
                if repairs[damage.key] > _MOST_REPAIRS:
                    raise StorageError(
                        f"{damage.key} is damaged again each time it is written ({damage.reason}). Check the disk."
                    ) from None
                logger.warning("repairing %s: %s", damage.key, damage.reason)
                self._around.progress.say(f"{damage.key} is damaged ({damage.reason}): recomputing it")
                mark_damaged(self._around.store, damage)

    def _run_what_is_due(self) -> None:
        found = survey(self._around.store, self._graph)
        self.known = found.known
        for node in self._graph:
            files = None
            if node in found.due:
                check_memory(found.due[found.due.index(node) :], self.known, self._around.executor_for)
                result, files = self._result_of(node, node in found.begun or node in self.known)
                self.known.add(node, result)
            if node in self.known:
                node.check_result(self.known.result(node))
                self.reports[node.name].tasks = max(self.known.result(node).tasks, self.reports[node.name].computed)
                _sweep_up(self._around.store, node.folder, self.known.result(node), files)
            if node in found.due or node.name not in self._shown:
                self._show(node)

    def _result_of(self, node: AnyNode, is_begun: bool) -> tuple[Result, Listing | None]:
        """An inexact node above it may have come out as before, and another node may have the same fingerprint."""
        result = stored_result(self._around.store, node) if is_begun else None
        if result and is_current(result, node, self.known):
            return result, None
        if result:
            logger.info("%s: stale, as an inexact node above it was computed again", node.name)
        return compute(node, self.known, self._around, self.reports[node.name])

    def _show(self, node: AnyNode) -> None:
        report = self.reports[node.name]
        if report.computed:
            logger.info(
                "%s: computed %d tasks in %.1f s, into %s", node.name, report.computed, report.seconds, node.folder
            )
        elif node in self.known:
            logger.info("%s: reused, as %s has its fingerprint and all its files", node.name, node.folder)
        else:
            logger.info("%s: passed over, as it was freed and nothing needs it", node.name)
        self._around.progress.finish(node.name, report.tasks, report.computed, report.seconds)
        self._shown.add(node.name)
        for message in self.known.result(node).warnings if node in self.known else ():
            if message not in self._warned:
                self._warned.add(message)
                warn(message)


def _sweep_up(store: Store, folder: NodeFolder, result: Result, known_files: Listing | None) -> None:
    """Delete what a finished node has no more use for: scratch, unused shards, and writes that a kill cut short."""
    if known_files is None or store.is_local:
        listing = store.listing(folder.path)
    else:  # a remote listing is slow, and what a task leaves there without a receipt lies in scratch
        listing = known_files | store.listing(folder.scratch)
    if folder.progress not in listing and any(map(is_superseded, listing)):
        return  # no task has run since the last sweep, and the superseded results may be many
    kept = {folder.result, *result.files, *superseded_files(store, listing)}
    kept |= spared_files(store, folder, listing, result)
    store.delete(sorted(listing.keys() - kept, key=lambda key: key == folder.progress))  # it vouches for cut writes
