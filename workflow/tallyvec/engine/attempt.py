"""An attempt at a node chooses its plan, executes that plan, and stores the result."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tallyvec.engine.budget import allowance_for, slots_for
from tallyvec.engine.forecast import Known
from tallyvec.engine.jobs.dispatch import Dispatcher
from tallyvec.engine.jobs.executor import Executor
from tallyvec.engine.jobs.tuning import tuned
from tallyvec.engine.ledger import Ledger
from tallyvec.engine.node import AnyNode, Plan
from tallyvec.engine.progress.display import Progress
from tallyvec.engine.progress.meter import Meter
from tallyvec.engine.survey import lineage_of
from tallyvec.engine.work import Work
from tallyvec.sizes import format_size
from tallyvec.store.arrays.dense import declare_group
from tallyvec.store.documents import digest, find_document, from_json, returned_type, to_json, write_document
from tallyvec.store.folder import FileSizes, InvalidFileError, Store
from tallyvec.store.layout import NodeFolder, metadata_key
from tallyvec.store.lock import FolderLock
from tallyvec.store.results import Result
from tallyvec.store.tracking import TrackedStore

ExecutorFor = Callable[[AnyNode], Executor]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunContext:
    """All the nodes of a run share these objects."""

    store: Store
    hold: FolderLock
    executor_for: ExecutorFor
    progress: Progress


@dataclass
class NodeReport:
    """A report says how many tasks a node has, and how many of them this run computed, in what time."""

    name: str
    tasks: int = 0
    computed: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class _StoredPlan:
    plan: Any
    input_editions: list[str]  # an edition tells apart two results that have one fingerprint


def stored_plan(store: Store, node: AnyNode, input_editions: list[str]) -> Plan | None:
    """Return the plan that an earlier attempt stored, if it was made for the same inputs."""
    stored = find_document(store, node.folder.plan, _StoredPlan)
    if stored is None or stored.input_editions != input_editions:
        return None
    try:
        return from_json(node.folder.plan, stored.plan, returned_type(type(node).plan))
    except InvalidFileError:
        return None


def compute(node: AnyNode, known: Known, run: RunContext, report: NodeReport) -> tuple[Result, FileSizes]:
    """Compute a node, and return its result with a listing of the files in its folder."""
    started = time.perf_counter()
    input_editions = [source.edition(known.result(source)) for source in node.inputs]
    work = _begin(node, known, run)
    try:
        work.ledger.keep_other_result(node.fingerprint)
        plan = _choose_plan(node, work, input_editions)
        work.ledger.discard(node.folder.result)
        write_document(work.store, node.folder.plan, _StoredPlan(plan, input_editions))
        # The scratch folder is named after the plan, so a task left over from another plan cannot write into it.
        scratch = f"{node.folder.scratch}/{digest(to_json(plan))}"
        with tuned():  # the driver computes too, on small matrices
            facts = to_json(node.execute(replace(work, scratch=scratch, task_memory=plan.task_memory), plan))
        facts |= node.finish(work)
        _declare_groups(work)
    finally:
        work.dispatcher.close()
        work.ledger.close()
        report.computed += work.meter.computed
        report.tasks = max(report.tasks, work.meter.done)
        report.seconds += time.perf_counter() - started
    result = Result(
        node.folder.path,
        node.fingerprint,
        edition=digest(to_json(plan), input_editions, facts),
        tasks=work.meter.done,
        seconds=report.seconds,
        facts=facts,
        files=work.ledger.result_files,
        lineage=lineage_of(node, known),
        warnings=(*_inherited_warnings(node, known), *work.warnings),
    )
    run.hold.check()
    write_document(run.store, node.folder.result, result)
    written = {key: size for key, size in work.store.written.items() if NodeFolder.containing(key) == node.folder}
    return result, work.ledger.present | written


def _inherited_warnings(node: AnyNode, known: Known) -> list[str]:
    """Return the warnings of a node's intermediate inputs, so that they are still shown once those are deleted."""
    return [message for source in node.inputs if source.intermediate for message in known.result(source).warnings]


def _begin(node: AnyNode, known: Known, run: RunContext) -> Work:
    executor = run.executor_for(node)
    allowance = allowance_for(executor.budget, node.min_task_memory(known), node.purpose(known))
    logger.info(
        "%s: %d at once on %s, with %s each (a task needs at least %s)",
        node.name,
        allowance.slots,
        executor.name,
        format_size(allowance.memory),
        format_size(node.min_task_memory(known)),
    )
    store = TrackedStore(run.store, write_behind=False)  # tasks read what the driver writes
    return Work(
        store,
        node.folder,
        known,
        allowance,
        Ledger(store, node.folder, run.hold),
        Meter(node.name, node.folder, store, run.progress),
        Dispatcher(node.name, executor, run.store, run.hold, node.worker_clean_up()),
    )


def _choose_plan(node: AnyNode, work: Work, input_editions: list[str]) -> Plan:
    """Return the stored plan if it still fits the memory. Otherwise clear the node's folder, and make a new plan."""
    has_plan = node.folder.plan in work.ledger.present
    if has_plan and (stored := stored_plan(work.store, node, input_editions)):
        plan = node.revise(work, stored)
        if slots_for(work.dispatcher.budget, plan.task_memory):
            logger.info("%s: going on with its stored plan, so its finished tasks are kept", node.name)
            return plan
        logger.info("%s: starting again, as its stored plan needs %s a task", node.name, format_size(plan.task_memory))
    elif has_plan:
        logger.info("%s: starting again, as its stored plan is damaged or was made for other inputs", node.name)
    plan = node.plan(work)
    work.ledger.discard(node.folder.path)
    return plan


def _declare_groups(work: Work) -> None:
    """Make each folder above an array a Zarr group, so that Zarr can walk the result."""
    files = work.ledger.result_files
    groups = {work.data} | {group for key in files for group in work.folder.groups_above(key)}
    undeclared = sorted(group for group in groups if metadata_key(group) not in files)

    def declare(group: str) -> None:
        declare_group(work.store, group, is_new=metadata_key(group) not in work.ledger.present)

    work.store.map(declare, undeclared)
