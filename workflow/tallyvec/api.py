"""Running a config, and planning it without running."""

import importlib.metadata
import os
import platform
import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, cast

from tallyvec.config import Config
from tallyvec.config_file import ConfigSource, load_config
from tallyvec.corpus.files import list_files
from tallyvec.engine.budget import PROCESS_MEMORY, room_for, slots_for
from tallyvec.engine.executors import Executor
from tallyvec.engine.placement import placement
from tallyvec.engine.progress import Progress, make_progress
from tallyvec.engine.runner import Runner, StageReport, check_memory, finished, survey
from tallyvec.engine.stage import Stage, Surroundings
from tallyvec.errors import ConfigError, TallyvecError, warn
from tallyvec.model.model import Model
from tallyvec.sizes import format_size
from tallyvec.stages.forecast import Size, estimate_size, forecast
from tallyvec.stages.pipeline import build_stages
from tallyvec.stages.tokenize import Tokenize
from tallyvec.store.documents import Json, find_document
from tallyvec.store.folder import Store
from tallyvec.store.lock import holding, timestamp
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.records import STAGES, Result, record_key
from tallyvec.version import __version__

ExecutorFor = Callable[[Stage], Executor]
_LIBRARIES = ("numpy", "scipy", "numba", "dask", "numcodecs")


def run(config: ConfigSource, *, until: str | None = None, client: Any = None, progress: bool = True) -> Model:
    """Run a config, given as a YAML file or a dict, and return its model. Whatever is already computed is reused.

    `until` names the last stage to run, and `client` is a `dask.distributed.Client` to run on.
    """
    return run_config(load_config(config), until, client, progress)[0]


def run_config(config: Config, until: str | None, client: Any, shown: bool) -> tuple[Model, list[StageReport]]:
    store, progress = Store(config.locate(config.output), config.storage_options), make_progress(shown)
    Manifest.read_or_start(store)  # a newer format is refused before anything is written
    stages, wanted, source = _stages(config, until)
    with placement(config, client, progress) as executor_for:
        results, due = survey(store, wanted)
        if due:
            check_memory(due, results, executor_for)
            _check_disk(store, _plan(config, store, wanted, executor_for, look_inside=False))
            progress.say(
                f"{len(source.files):,} files, about {format_size(source.text_bytes)} of text; {_where(executor_for(due[-1]))}"
            )

        with holding(store, config.compute.lease) as hold:
            manifest = Manifest.read_or_start(store)
            if due:
                executor_for(due[0]).check(
                    store, hold.token, source.files if source in due else [], config.corpus_options
                )
            record = Run(config.public(), _versions(), timestamp(), {stage.name: _entry(stage) for stage in wanted})
            manifest.unfinished = record
            manifest.write(store)
            runner = Runner(wanted, Surroundings(store, hold, executor_for(source), progress), executor_for)
            try:
                runner.run()
            finally:
                progress.close()
            _close_record(record, manifest, store, stages, runner)
            hold.check()
            manifest.write(store)

    if source.tokenizer.segmenter:
        source.tokenizer.segmenter.remember(source.folder)
    if due:
        _check_unchanged(config, source)
    return Model(store, record), list(runner.reports.values())


def plan(config: Config, until: str | None) -> Json:
    """What a run would reuse and compute, with estimates of its memory and disk. Nothing is written."""
    store = Store(config.locate(config.output), config.storage_options)
    Manifest.read_or_start(store)
    _, wanted, _ = _stages(config, until)
    with placement(config, None, Progress()) as executor_for:
        results, due = survey(store, wanted)
        check_memory(due, results, executor_for)
        outline = _plan(config, store, wanted, executor_for, look_inside=True)
    _check_disk(store, outline)
    return outline


def _stages(config: Config, until: str | None) -> tuple[dict[str, Stage], list[Stage], Tokenize]:
    if until is not None and until not in STAGES:
        raise ConfigError(f"until: {until!r} is not a stage. The stages are {', '.join(STAGES)}.")
    stages = build_stages(config)
    wanted = [stages[name] for name in STAGES[: STAGES.index(until or STAGES[-1]) + 1]]
    return stages, wanted, cast(Tokenize, stages["tokenize"])


def _plan(config: Config, store: Store, wanted: list[Stage], executor_for: ExecutorFor, look_inside: bool) -> Json:
    source, (results, due) = cast(Tokenize, wanted[0]), survey(store, wanted)
    size = estimate_size(source.text_bytes, config, _known_sizes(results))
    rows, shards, peak, kept, memory = [], 1 + source.text_bytes // (50 * 10**6), 0, 0, 0
    for stage in wanted:
        budget = executor_for(stage).budget
        need = stage.least_room(size.words)
        room = room_for(budget, need, "") if slots_for(budget, need) else need
        slots, reused = max(1, slots_for(budget, room)), 0
        if stage is source and look_inside:
            shards, reused = _count_shards(source, store, room, slots)
        expected, result = forecast(stage.name, size, config, shards, room, slots), results.get(stage.name)
        row = {"name": stage.name, "action": "reuse", "tasks": result.tasks if result else 0, "reused": 0}
        if stage in due:
            row |= {"action": "run", "tasks": expected.tasks, "reused": reused, "at_once": slots, "task_memory": room}
            row |= {"least_task_memory": need, "disk": expected.disk, "scratch": expected.scratch}
            peak, kept = max(peak, kept + expected.disk + expected.scratch), kept + expected.disk
            memory = max(memory, _likely_memory(size, config, room * slots))
            if look_inside and not slots_for(budget, need):
                warn(f"If there are {size.words:,} words, as estimated: {budget.refusal(need)}.")
        rows.append(row if stage in due else row | {"reused": row["tasks"]})
    return {
        "files": len(source.files),
        "text_bytes": source.text_bytes,
        "shards": shards,
        "estimated": asdict(size),
        "runs_on": _where(executor_for(wanted[-1])),
        "stages": rows,
        "memory": memory,
        "disk": peak,
        "free_disk": _free_disk(store),
    }


def _known_sizes(results: Mapping[str, Result]) -> dict[str, int]:
    known = {
        key: results[name].facts[key] for name, key in (("vocab", "words"), ("reduce", "cells")) if name in results
    }
    corpus = next((results[name].facts["corpus"] for name in ("tokenize", "vocab") if name in results), None)
    return known | ({"tokens": corpus["tokens"]} if corpus else {})


def _count_shards(source: Tokenize, store: Store, room: int, slots: int) -> tuple[int, int]:
    """How many shards there will be, and how many of them are tokenized already."""
    stored, present = find_document(store, f"{source.folder}/plan.json"), store.listing(source.folder)
    total = done = 0
    for shard in source.shards(stored and stored["plan"], room, slots):
        total += shard.pieces
        done += shard.pieces * (record_key(f"{source.folder}/data.zarr/{shard.name}") in present)
    return total, done


def _likely_memory(size: Size, config: Config, allowed: int) -> int:
    """A run takes what lets it keep the matrix and the SVD's basis, where it is allowed that much."""
    return PROCESS_MEMORY + min(allowed, 10 * size.cells + 28 * size.words * min(config.svd.dims, size.words))


def _where(executor: Executor) -> str:
    return f"{executor.budget.workers} workers on {executor.name}, {executor.budget.describe()}"


def _free_disk(store: Store) -> int | None:
    folder = store.url
    while store.is_local and not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return shutil.disk_usage(folder).free if store.is_local else None


def _check_disk(store: Store, outline: Json) -> None:
    if outline["free_disk"] is not None and outline["disk"] > outline["free_disk"]:
        warn(
            f"This run may need {format_size(outline['disk'])} of disk, and {store!r} has "
            f"{format_size(outline['free_disk'])} free. If the disk fills, free some space and run again."
        )


def _check_unchanged(config: Config, source: Tokenize) -> None:
    try:
        changed = sorted({file.name for file in set(list_files(config)) ^ set(source.files)})
    except TallyvecError:
        changed = ["corpus.paths"]
    if changed:
        warn(f"{changed[0]} changed during the run. The result is of the corpus as it was: run again to update it.")


def _versions() -> dict[str, str]:
    libraries = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    return {"tallyvec": __version__, "python": platform.python_version(), **libraries}


def _entry(stage: Stage) -> Json:
    return {"folder": stage.folder, "fingerprint": stage.fingerprint}


def _close_record(record: Run, manifest: Manifest, store: Store, stages: Mapping[str, Stage], runner: Runner) -> None:
    """Note each stage's tasks and time, and take in the later stages that are still valid for these."""
    earlier, results = [run for run in (manifest.latest, manifest.complete) if run], dict(runner.results)
    for name, stage in stages.items():
        if name not in runner.reports:
            if result := finished(store, stage, results):
                record.stages[name] = _entry(stage)
            elif previous := next((run for run in earlier if _carries_over(store, run, stage, record, results)), None):
                record.stages[name] = dict(previous.stages[name])
                record.config[name] = previous.config.get(name)
                result = Result.find(store, previous.folder(name))
            else:
                continue
            results |= {name: result} if result else {}
        entry, same = record.stages[name], [run.stages.get(name, {}) for run in earlier]
        freed = next((old for old in same if old.get("fingerprint") == entry["fingerprint"]), {})
        done = vars(results[name]) if name in results else freed
        entry |= {"tasks": done.get("tasks", 0), "seconds": done.get("seconds", 0.0)}
        if name in runner.reports:
            runner.reports[name].tasks = runner.reports[name].tasks or entry["tasks"]
    record.config.pop("reduce", None)
    manifest.latest, manifest.unfinished = record, None
    if "vectors" in record.stages:
        manifest.complete = record


def _carries_over(store: Store, run: Run, stage: Stage, record: Run, results: Mapping[str, Result]) -> bool:
    if stage.name not in run.stages or any(
        record.stages.get(name, {}).get("fingerprint") != run.stages[name]["fingerprint"] for name in stage.inputs
    ):
        return False
    result = Result.find(store, run.folder(stage.name))
    if result is None:
        return stage.intermediate
    return "svd" not in stage.inputs or result.basis["svd"] == results["svd"].edition
