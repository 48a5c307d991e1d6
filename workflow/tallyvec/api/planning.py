"""`plan` works out what a run would reuse and compute, and estimates its memory and disk. It writes nothing."""

import os
import shutil
from dataclasses import asdict
from typing import Any

from tallyvec.api import pipeline
from tallyvec.config.keys import Config
from tallyvec.engine.attempt import ExecutorFor
from tallyvec.engine.budget import MIN_TASK_MEMORY, PROCESS_MEMORY, Allowance, allowance_for, slots_for
from tallyvec.engine.forecast import Forecaster
from tallyvec.engine.graph import Graph
from tallyvec.engine.jobs.executor import Executor
from tallyvec.engine.node import AnyNode
from tallyvec.engine.placement import placement
from tallyvec.engine.progress.display import LineProgress
from tallyvec.engine.runner import check_memory
from tallyvec.engine.survey import GraphSurvey, survey
from tallyvec.errors import warn
from tallyvec.schema.nodes import WordSource
from tallyvec.sizes import format_size
from tallyvec.stages.reduce import Reduce
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store


def plan(config: Config, until: str | None) -> Json:
    store = pipeline.open_output(config)
    whole = pipeline.build_graph(config)
    graph = whole.until(until)
    with placement(config, graph, None, LineProgress()) as executor_for:  # `LineProgress` reports a wait for workers
        found = survey(store, graph)
        whole.identify()
        check_memory(found.due, found.known, executor_for)
        forecaster = make_forecaster(store, found, executor_for)
        source = word_source(whole)
        _warn_of_memory(found, forecaster, executor_for, source.words(forecaster))
        memory, disk = forecast_peaks(found, forecaster)
        reduce = next(node for node in whole if isinstance(node, Reduce))
        estimated = {
            "tokens": source.likely_tokens(forecaster),
            "words": source.words(forecaster),
            "cells": reduce.likely_cells(forecaster),
        }
        planned = vars(source.outline(forecaster)) | {
            "estimated": estimated,
            "runs_on": describe_workers(executor_for(graph.wanted[-1])),
            "stages": [_row(node, found, forecaster) for node in graph],
            "may_reuse": bool(found.unread) and len(found.begun) > len(found.unread),
            "memory": memory,
            "disk": disk,
            "free_disk": _free_disk(store),
        }
    warn_of_disk(store, disk)
    return planned


def word_source(graph: Graph) -> WordSource[Any]:
    return next(node for node in graph if isinstance(node, WordSource))


def make_forecaster(store: Store, found: GraphSurvey, executor_for: ExecutorFor) -> Forecaster:
    def allowance(node: AnyNode, forecaster: Forecaster) -> Allowance:
        budget = executor_for(node).budget
        need = max(node.min_task_memory(forecaster), MIN_TASK_MEMORY)
        return allowance_for(budget, need, node.name) if slots_for(budget, need) else Allowance(need, 1)

    return Forecaster(found.known, store, allowance)


def forecast_peaks(found: GraphSurvey, forecaster: Forecaster) -> tuple[int, int]:
    """Estimate the most memory and the most disk that the run will use, in bytes."""
    memory = disk = kept = 0
    for node in found.due:
        forecast = forecaster.forecast(node)
        allowance = forecaster.allowance(node)
        disk = max(disk, kept + forecast.disk + forecast.scratch)
        kept += forecast.disk
        wanted = allowance.slots * node.min_task_memory(forecaster) + forecast.cached
        memory = max(memory, PROCESS_MEMORY + min(allowance.slots * allowance.memory, wanted))
    return memory, disk


def describe_workers(executor: Executor) -> str:
    count = executor.budget.workers
    unit = f"planned for {count} thread" if executor.is_cluster else f"{count} worker"  # Dask's workers have threads
    return f"{unit}{'s' * (count > 1)} on {executor.name}, {executor.budget.describe()}"


def warn_of_disk(store: Store, needed: int) -> None:
    free = _free_disk(store)
    if free is not None and needed > free:
        warn(
            f"This run may need {format_size(needed)} of disk, and {store!r} has "
            f"{format_size(free)} free. If the disk fills, free some space and run again."
        )


def _row(node: AnyNode, found: GraphSurvey, forecaster: Forecaster) -> Json:
    if node not in found.due:
        tasks = forecaster.result(node).tasks if node in forecaster else 0
        return {"name": node.name, "action": "reuse", "tasks": tasks, "reused": tasks}
    allowance = forecaster.allowance(node)
    work = {"name": node.name, "action": "run", "at_once": allowance.slots, "task_memory": allowance.memory}
    return work | asdict(forecaster.forecast(node))


def _warn_of_memory(found: GraphSurvey, forecaster: Forecaster, executor_for: ExecutorFor, words: int) -> None:
    if neediest := max(found.due, key=lambda node: node.min_task_memory(forecaster), default=None):
        budget = executor_for(neediest).budget
        if not slots_for(budget, need := neediest.min_task_memory(forecaster)):
            warn(f"If there are {words:,} words, as estimated: {budget.refusal(need)}.")


def _free_disk(store: Store) -> int | None:
    if not store.is_local:
        return None
    folder = store.url
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return shutil.disk_usage(folder).free
