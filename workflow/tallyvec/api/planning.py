"""Work out what a run would reuse and compute, and estimate its memory and disk, without writing anything."""

import os
import shutil
from dataclasses import asdict
from typing import Any

from tallyvec.api import pipeline
from tallyvec.config.keys import Config
from tallyvec.engine.attempt import ExecutorFor
from tallyvec.engine.budget import LEAST_ROOM, PROCESS_MEMORY, Allowance, allowance_for, slots_for
from tallyvec.engine.graph import Graph
from tallyvec.engine.jobs.executor import Executor
from tallyvec.engine.node import AnyNode
from tallyvec.engine.outlook import Outlook
from tallyvec.engine.placement import placement
from tallyvec.engine.progress.display import Lines
from tallyvec.engine.runner import check_memory
from tallyvec.engine.survey import Survey, survey
from tallyvec.errors import warn
from tallyvec.sizes import format_size
from tallyvec.stages.reduce import Reduce
from tallyvec.stages.shared.roles import WordSource
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest


def plan(config: Config, until: str | None) -> Json:
    store = Store(config.locate(config.output), config.storage_options)
    Manifest.read_or_start(store)  # refuses a newer format
    whole = pipeline.build_graph(config)
    graph = whole.until(until)
    with placement(config, graph, None, Lines()) as executor_for:  # `Lines` reports a wait for workers
        found = survey(store, graph)
        check_memory(found.due, found.known, executor_for)
        outlook = look_ahead(store, found, executor_for)
        source = word_source(whole)
        _warn_of_memory(found, outlook, executor_for, source.words(outlook))
        memory, disk = forecast_peaks(found, outlook)
        reduce = next(node for node in whole if isinstance(node, Reduce))
        estimated = {
            "tokens": source.likely_tokens(outlook),
            "words": source.words(outlook),
            "cells": reduce.likely_cells(outlook),
        }
        planned = vars(source.outline(outlook)) | {
            "estimated": estimated,
            "runs_on": describe(executor_for(graph.wanted[-1])),
            "stages": [_row(node, found, outlook) for node in graph],
            "memory": memory,
            "disk": disk,
            "free_disk": _free_disk(store),
        }
    check_disk(store, disk)
    return planned


def word_source(graph: Graph) -> WordSource[Any]:
    return next(node for node in graph if isinstance(node, WordSource))


def look_ahead(store: Store, found: Survey, executor_for: ExecutorFor) -> Outlook:
    def allowance(node: AnyNode, outlook: Outlook) -> Allowance:
        budget = executor_for(node).budget
        need = max(node.least_room(outlook), LEAST_ROOM)
        return allowance_for(budget, need, node.name) if slots_for(budget, need) else Allowance(need, 1)

    return Outlook(found.known, store, allowance)


def forecast_peaks(found: Survey, outlook: Outlook) -> tuple[int, int]:
    """Estimate the most memory and the most disk that the run will use, in bytes."""
    memory = disk = kept = 0
    for node in found.due:
        forecast = outlook.forecast(node)
        allowance = outlook.allowance(node)
        disk = max(disk, kept + forecast.disk + forecast.scratch)
        kept += forecast.disk
        wanted = allowance.slots * node.least_room(outlook) + forecast.cached
        memory = max(memory, PROCESS_MEMORY + min(allowance.slots * allowance.room, wanted))
    return memory, disk


def describe(executor: Executor) -> str:
    workers = executor.budget.workers
    return f"{workers} worker{'s' * (workers > 1)} on {executor.name}, {executor.budget.describe()}"


def check_disk(store: Store, needed: int) -> None:
    free = _free_disk(store)
    if free is not None and needed > free:
        warn(
            f"This run may need {format_size(needed)} of disk, and {store!r} has "
            f"{format_size(free)} free. If the disk fills, free some space and run again."
        )


def _row(node: AnyNode, found: Survey, outlook: Outlook) -> Json:
    if node not in found.due:
        tasks = outlook.result(node).tasks if node in outlook else 0
        return {"name": node.name, "action": "reuse", "tasks": tasks, "reused": tasks}
    allowance = outlook.allowance(node)
    work = {"name": node.name, "action": "run", "at_once": allowance.slots, "task_memory": allowance.room}
    return work | asdict(outlook.forecast(node))


def _warn_of_memory(found: Survey, outlook: Outlook, executor_for: ExecutorFor, words: int) -> None:
    if neediest := max(found.due, key=lambda node: node.least_room(outlook), default=None):
        budget = executor_for(neediest).budget
        if not slots_for(budget, need := neediest.least_room(outlook)):
            warn(f"If there are {words:,} words, as estimated: {budget.refusal(need)}.")


def _free_disk(store: Store) -> int | None:
    if not store.is_local:
        return None
    folder = store.url
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return shutil.disk_usage(folder).free
