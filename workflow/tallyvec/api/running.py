"""`run` brings each node of a config to its result, and records the run in the manifest."""

import contextlib
from typing import Any

from tallyvec.api import pipeline
from tallyvec.api.history import begin_run, end_run, entries_of, replaced_model
from tallyvec.api.planning import describe_workers, forecast_peaks, make_forecaster, warn_of_disk, word_source
from tallyvec.config.file import ConfigSource, load_config
from tallyvec.config.keys import Config
from tallyvec.corpus.files.datasets import cache_folder
from tallyvec.engine.attempt import NodeReport, RunContext
from tallyvec.engine.compiling import watch_compiling
from tallyvec.engine.graph import Graph
from tallyvec.engine.placement import OwnCluster, placement
from tallyvec.engine.progress.display import make_progress
from tallyvec.engine.runner import Runner, check_memory
from tallyvec.engine.survey import survey
from tallyvec.errors import BusyError, ConfigError, InputError, StorageError
from tallyvec.model.model import Model
from tallyvec.store.lock import FolderLock, locked
from tallyvec.store.manifest import Manifest, Run


def run(config: ConfigSource, *, until: str | None = None, client: Any = None, progress: bool = True) -> Model:
    """Run a config. Whatever is already computed is reused, and an interrupted run goes on.

    Parameters
    ----------
    config : str, path-like or mapping
        A YAML file, or its contents as a dict. docs/reference/config.md lists the keys.
    until : str, optional
        The last stage to run: "tokenize", "duplicates", "phrases", "vocab", "count", "reduce", "ppmi", "svd" or
        "vectors". With fields or slices, also "documents", "contexts" or "contextvectors". With slices, also "slices",
        "slicecounts", "sliceppmi", "slicedocuments" or "usages". With `vectors.align_to`, also "unaligned". Only what
        that stage needs is run.
    client : dask.distributed.Client, optional
        A cluster to run on, in place of the config's `compute.scheduler` or `compute.cluster`.
    progress : bool
        Whether to show the progress on stderr.

    Returns
    -------
    Model

    Examples
    --------
    >>> model = tallyvec.run("toy.yaml", progress=False)
    >>> model.vectors.shape
    (12, 4)
    """
    return run_config(load_config(config), until, client, progress)[0]


def run_config(
    config: Config,
    until: str | None,
    client: Any,
    shown: bool,
    shared: OwnCluster | None = None,
    lock: FolderLock | None = None,
) -> tuple[Model, list[NodeReport]]:
    """Run a loaded config, and return the model and a report on each node.

    `shown` turns the progress display on. A sweep's runs have a `shared` cluster, and `fit` already has the `lock`.
    """
    store = pipeline.open_output(config)
    progress = make_progress(shown)
    if config.corpus.dataset:  # its first use takes a while
        progress.say(f"dataset: {config.corpus.dataset}, kept in {cache_folder()}")
    whole = pipeline.build_graph(config)
    graph = whole.until(until)

    with placement(config, graph, client, progress, shared) as executor_for:
        found = survey(store, graph)
        if found.due:
            check_memory(found.due, found.known, executor_for)
            if store.is_local:
                _, disk = forecast_peaks(found, make_forecaster(store, found, executor_for))
                warn_of_disk(store, disk)
            progress.say(f"{word_source(whole).describe()}; {describe_workers(executor_for(found.due[-1]))}")
        with contextlib.nullcontext(lock) if lock else locked(store, config.compute.lease) as taken:
            if found.due:
                checks = [check for node in found.due if (check := node.worker_check())]
                executor_for(found.due[0]).check(store, taken.token, checks)
            context = RunContext(store, taken, executor_for, progress)
            with watch_compiling(executor_for(found.due[-1]), progress) if found.due else contextlib.nullcontext():
                ended, reports = _run_and_record(config, graph, whole, context, has_work=bool(found.due))

    for node in graph:
        node.after_run(anything_computed=bool(found.due))
    return Model(store, ended), reports


def _run_and_record(
    config: Config, graph: Graph, whole: Graph, context: RunContext, *, has_work: bool
) -> tuple[Run, list[NodeReport]]:
    """Run `graph`, which is the part of the `whole` that `until` asks for, and update the manifest around that."""
    manifest = Manifest.read_or_start(context.store)
    history = manifest.resume(config.name)
    current = history.unfinished = begin_run(config, graph, reused=None if has_work else history.latest)
    history.refusal = None
    manifest.write(context.store)

    def record_nodes() -> None:
        if (entries := entries_of(graph)) != current.stages:
            current.stages = entries
            context.hold.check()
            manifest.write(context.store)

    runner = Runner(graph, context, record_nodes)
    try:
        runner.run()
    except (ConfigError, InputError) as error:
        history.refusal = str(error)
        with contextlib.suppress(StorageError, BusyError):  # the refusal is the error to show
            context.hold.check()
            manifest.write(context.store)
        raise
    finally:
        context.progress.close()
    earlier = history.ended
    end_run(current, history, context.store, whole, runner.known)
    replaced = replaced_model(earlier, current)
    backup = manifest.back_up(config.name, replaced) if config.name and replaced else None
    context.hold.check()
    manifest.write(context.store)
    if backup:
        context.progress.say(
            f"The model that had the name {config.name} is kept as {backup}, "
            f"until `tallyvec clean` or the next run that replaces {config.name}."
        )
    for name, report in runner.reports.items():
        report.tasks = report.tasks or current.stages[name].tasks
    return current, list(runner.reports.values())
