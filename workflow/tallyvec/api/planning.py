"""What a run would reuse and compute, with estimates of its memory and disk. Nothing is written."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from tallyvec.config import Config
from tallyvec.engine.budget import LEAST_ROOM, PROCESS_MEMORY, Budget, slots_for
from tallyvec.engine.executors import Executor
from tallyvec.engine.placement import placement
from tallyvec.engine.progress import Progress
from tallyvec.engine.runner import ExecutorFor, check_memory, survey
from tallyvec.engine.stage import Stage
from tallyvec.errors import warn
from tallyvec.sizes import MB, format_size
from tallyvec.stages.forecast import cacheable_bytes, estimate_size, forecast
from tallyvec.stages.pipeline import Pipeline
from tallyvec.stages.tokenize import Tokenize
from tallyvec.store.documents import Json, find_document
from tallyvec.store.folder import Store
from tallyvec.store.manifest import Manifest
from tallyvec.store.records import Result, record_key


def plan(config: Config, until: str | None) -> Json:
    store = Store(config.locate(config.output), config.storage_options)
    Manifest.read_or_start(store)  # refuses a newer format
    pipeline = Pipeline(config, until)
    with placement(config, len(pipeline.source.files), None, Progress()) as executor_for:
        results, due = survey(store, pipeline.wanted)
        check_memory(due, results, executor_for)
        shards = _count_shards(pipeline.source, store, executor_for(pipeline.source).budget)
        planned = outline(pipeline, store, results, due, executor_for, shards)
        words, budget = planned["estimated"]["words"], executor_for(pipeline.wanted[-1]).budget
        need = max((stage.least_room(words) for stage in due if stage is not pipeline.source), default=0)
        if not slots_for(budget, need):
            warn(f"If there are {words:,} words, as estimated: {budget.refusal(need)}.")
    check_disk(store, planned)
    return planned


def outline(
    pipeline: Pipeline,
    store: Store,
    results: Mapping[str, Result],
    due: Sequence[Stage],
    executor_for: ExecutorFor,
    shards: tuple[int, int] | None = None,
) -> Json:
    """`shards` are how many there are, and how many of them are done. Without them, they are estimated too."""
    source, config = pipeline.source, pipeline.source.config
    size = estimate_size(source.text_bytes, config, _known_sizes(results))
    total, tokenized = shards or (1 + source.text_bytes // (50 * MB), 0)
    rows, peak, kept, memory = [], 0, 0, 0
    for stage in pipeline.wanted:
        if stage not in due:
            tasks = results[stage.name].tasks if stage.name in results else 0
            rows.append({"name": stage.name, "action": "reuse", "tasks": tasks, "reused": tasks})
            continue
        room, slots = _share(executor_for(stage).budget, stage.least_room(size.words))
        expected = forecast(stage.name, size, config, total, room, slots)
        work = {"action": "run", "reused": tokenized if stage is source else 0, "at_once": slots, "task_memory": room}
        rows.append({"name": stage.name, **work, **asdict(expected)})
        peak, kept = max(peak, kept + expected.disk + expected.scratch), kept + expected.disk
        wanted = slots * stage.least_room(size.words) + cacheable_bytes(size, config)
        memory = max(memory, PROCESS_MEMORY + min(slots * room, wanted))
    return {
        "files": len(source.files),
        "text_bytes": source.text_bytes,
        "shards": total,
        "estimated": asdict(size),
        "runs_on": describe(executor_for(pipeline.wanted[-1])),
        "stages": rows,
        "memory": memory,
        "disk": peak,
        "free_disk": _free_disk(store),
    }


def describe(executor: Executor) -> str:
    workers = executor.budget.workers
    return f"{workers} worker{'s' * (workers > 1)} on {executor.name}, {executor.budget.describe()}"


def check_disk(store: Store, planned: Json) -> None:
    if planned["free_disk"] is not None and planned["disk"] > planned["free_disk"]:
        warn(
            f"This run may need {format_size(planned['disk'])} of disk, and {store!r} has "
            f"{format_size(planned['free_disk'])} free. If the disk fills, free some space and run again."
        )


def _share(budget: Budget, need: int) -> tuple[int, int]:
    """Each task's room, and how many run at once. An estimate that is over the limit refuses nothing."""
    need = max(need, LEAST_ROOM)
    slots = slots_for(budget, need)
    return (budget.room(slots), slots) if slots else (need, 1)


def _known_sizes(results: Mapping[str, Result]) -> dict[str, int]:
    known = {
        key: results[name].facts[key] for name, key in (("vocab", "words"), ("reduce", "cells")) if name in results
    }
    corpus = next((results[name].facts["corpus"] for name in ("tokenize", "vocab") if name in results), None)
    return known | ({"tokens": corpus["tokens"]} if corpus else {})


def _count_shards(source: Tokenize, store: Store, budget: Budget) -> tuple[int, int]:
    stored, present = find_document(store, f"{source.folder}/plan.json"), store.listing(source.folder)
    shards = source.shards(stored and stored["plan"], *_share(budget, source.least_room(0)))
    done = (shard for shard in shards if record_key(f"{source.folder}/data.zarr/{shard.name}") in present)
    return sum(shard.pieces for shard in shards), sum(shard.pieces for shard in done)


def _free_disk(store: Store) -> int | None:
    folder = store.url
    while store.is_local and not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return shutil.disk_usage(folder).free if store.is_local else None
