"""A run's entry in the manifest, which says what its model is made of."""

import importlib.metadata
import platform
from collections.abc import Mapping

from tallyvec.engine.runner import Runner, finished, rests_on
from tallyvec.engine.stage import Stage
from tallyvec.stages.pipeline import Pipeline
from tallyvec.store.documents import Json
from tallyvec.store.folder import Store
from tallyvec.store.lock import timestamp
from tallyvec.store.manifest import Manifest, Run
from tallyvec.store.records import Result
from tallyvec.version import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "dask", "numcodecs")


def open_record(pipeline: Pipeline) -> Run:
    versions = {"tallyvec": __version__, "python": platform.python_version()}
    versions |= {name: importlib.metadata.version(name) for name in _LIBRARIES}
    stages = {stage.name: _entry(stage) for stage in pipeline.wanted}
    return Run(pipeline.source.config.public(), versions, timestamp(), stages)


def close_record(record: Run, manifest: Manifest, store: Store, pipeline: Pipeline, runner: Runner) -> None:
    """Make the record the latest, with the stages after `until` that are still valid, and each stage's figures."""
    earlier, results = [run for run in (manifest.latest, manifest.complete) if run], dict(runner.results)
    for stage in pipeline.stages[len(pipeline.wanted) :]:
        if result := finished(store, stage, results):
            record.stages[stage.name] = _entry(stage)
        elif previous := next((run for run in earlier if _carries_over(store, run, stage, record, results)), None):
            record.stages[stage.name] = dict(previous.stages[stage.name])
            record.config |= {name: section for name, section in previous.config.items() if name == stage.name}
            result = Result.find(store, previous.folder(stage.name))
        if result:
            results[stage.name] = result

    for name, entry in record.stages.items():
        entries = (run.stages.get(name, {}) for run in earlier)  # they remember a stage that `clean` has freed
        freed = next((old for old in entries if old.get("fingerprint") == entry["fingerprint"]), {})
        figures = vars(results[name]) if name in results else freed
        entry |= {"tasks": figures.get("tasks", 0), "seconds": figures.get("seconds", 0.0)}
    for name, report in runner.reports.items():
        report.tasks = report.tasks or record.stages[name]["tasks"]
    manifest.latest, manifest.unfinished = record, None
    if "vectors" in record.stages:
        manifest.complete = record


def _entry(stage: Stage) -> Json:
    return {"folder": stage.folder, "fingerprint": stage.fingerprint}


def _carries_over(store: Store, run: Run, stage: Stage, record: Run, results: Mapping[str, Result]) -> bool:
    """Whether an earlier run's result of this stage was computed from the inputs that the record has."""
    if stage.name not in run.stages or any(
        record.stages.get(name, {}).get("fingerprint") != run.stages[name]["fingerprint"] for name in stage.inputs
    ):
        return False
    result = Result.find(store, run.folder(stage.name))
    return rests_on(result, stage, results) if result else stage.intermediate
