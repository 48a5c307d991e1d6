"""The runner brings each node of a graph to its result."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence

from tallyvec.engine.attempt import ExecutorFor, NodeReport, RunContext, compute
from tallyvec.engine.budget import allowance_for
from tallyvec.engine.forecast import Known
from tallyvec.engine.graph import Graph
from tallyvec.engine.jobs.executor import StrandedError
from tallyvec.engine.node import AnyNode
from tallyvec.engine.survey import is_current, stored_result, survey
from tallyvec.errors import DamagedError, StorageError, warn
from tallyvec.store.checking import mark_damaged
from tallyvec.store.folder import FileSizes, Store
from tallyvec.store.layout import NodeFolder, is_superseded
from tallyvec.store.ownership import spared_files
from tallyvec.store.results import Result, superseded_files

_MOST_REPAIRS = 3  # of one file in one run
_MOST_LOSSES = 3  # times that all a stage's workers may leave with no progress in between

logger = logging.getLogger(__name__)


def check_memory(due: Sequence[AnyNode], known: Known, executor_for: ExecutorFor) -> None:
    """Refuse a memory limit that is too small for a later node now, rather than after hours of work."""
    if neediest := max(due, key=lambda node: node.min_task_memory(known), default=None):
        allowance_for(executor_for(neediest).budget, neediest.min_task_memory(known), neediest.purpose(known))


class Runner:
    """A runner reuses finished nodes and computes the others. It resumes after damage, or the loss of all workers."""

    def __init__(self, graph: Graph, context: RunContext, on_identified: Callable[[], None]) -> None:
        """`on_identified` is called whenever the fingerprints may have changed, as they do once the text is read."""
        self._on_identified = on_identified
        self.known = Known()
        self.reports = {node.name: NodeReport(node.name) for node in graph}
        self._graph = graph
        self._context = context
        self._shown: set[str] = set()
        self._warned: set[str] = set()

    def run(self) -> None:
        self._context.progress.begin(self.reports)
        repairs: Counter[str] = Counter()
        losses: Counter[int] = Counter()  # by how far the run had come, so that progress starts a new count
        while True:
            try:
                return self._run_what_is_due()
            except StrandedError:
                furthest = sum(report.tasks for report in self.reports.values())
                losses[furthest] += 1
                if losses[furthest] > _MOST_LOSSES:
                    raise
                self._context.progress.say("the stage's workers have left: resuming it from what is stored")
            except DamagedError as damage:
                repairs[damage.key] += 1
                if repairs[damage.key] > _MOST_REPAIRS:
                    raise StorageError(
                        f"{damage.key} is damaged again each time it is written ({damage.reason}). Check the disk."
                    ) from None
                logger.warning("repairing %s: %s", damage.key, damage.reason)
                self._context.progress.say(f"{damage.key} is damaged ({damage.reason}): recomputing it")
                mark_damaged(self._context.store, damage)

    def _run_what_is_due(self) -> None:
        found = survey(self._context.store, self._graph)
        self.known = found.known
        self._on_identified()
        for node in filter(self.known.__contains__, self._graph):  # first, so that no warning precedes a refusal
            node.check_result(self.known.result(node))
        for node in self._graph:
            files = None
            if node in found.due:
                check_memory(found.due[found.due.index(node) :], self.known, self._context.executor_for)
                may_exist = node not in found.unread and (node in found.begun or node in self.known)
                result, files = self._result_of(node, may_exist)
                self.known.add(node, result)
                node.check_result(result)
            if node in self.known:
                self.reports[node.name].tasks = max(self.known.result(node).tasks, self.reports[node.name].computed)
                _delete_leftovers(self._context.store, node.folder, self.known.result(node), files)
            if node in found.due or node.name not in self._shown:
                self._show(node)
            if node in found.due and self._graph.identify():
                return self._run_what_is_due()
        return None

    def _result_of(self, node: AnyNode, is_begun: bool) -> tuple[Result, FileSizes | None]:
        """Return a node's result, and compute it unless a valid one has appeared since the run began.

        That happens when an SVD upstream was computed again and came out as before, or two nodes have one fingerprint.
        """
        result = stored_result(self._context.store, node) if is_begun else None
        if result and is_current(result, node, self.known):
            return result, None
        if result:
            logger.info("%s: stale, as an inexact node above it was computed again", node.name)
        return compute(node, self.known, self._context, self.reports[node.name])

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
        self._context.progress.finish(node.name, report.tasks, report.computed, report.seconds)
        self._shown.add(node.name)
        for message in node.warnings(self.known.result(node) if node in self.known else None):
            if message not in self._warned:
                self._warned.add(message)
                warn(message)


def _delete_leftovers(store: Store, folder: NodeFolder, result: Result, known_files: FileSizes | None) -> None:
    """Delete the files that a finished node does not need: scratch files, unused shards and partial writes."""
    if known_files is None or store.is_local:
        listing = store.listing(folder.path)
    else:  # a remote listing is slow, and what a task leaves there without a receipt lies in scratch
        listing = known_files | store.listing(folder.scratch)
    if folder.progress not in listing and any(map(is_superseded, listing)):
        return  # no task has run since the last clean-up, and the superseded results may be many
    kept = {folder.result, *result.files, *superseded_files(store, listing)}
    kept |= spared_files(store, folder, listing, result)
    # The progress file goes last, as it is the sign that partial writes may be left.
    store.delete(sorted(listing.keys() - kept, key=lambda key: key == folder.progress))
