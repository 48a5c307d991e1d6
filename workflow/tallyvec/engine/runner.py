"""Bringing stages to their results: reusing what is there, and recomputing what is damaged."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from tallyvec.engine.budget import room_for, slots_for
from tallyvec.engine.executors import Executor
from tallyvec.engine.stage import Stage, Surroundings, Work
from tallyvec.errors import DamagedError, StorageError, warn
from tallyvec.store.arrays import declare_group
from tallyvec.store.checking import mark_damaged
from tallyvec.store.documents import digest, find_document, write_document
from tallyvec.store.folder import Store
from tallyvec.store.ownership import spared_files
from tallyvec.store.records import Result, all_present

ExecutorFor = Callable[[Stage], Executor]
_MOST_REPAIRS = 3  # of one file in one run


@dataclass
class StageReport:
    name: str
    tasks: int = 0
    computed: int = 0
    seconds: float = 0.0


def finished(store: Store, stage: Stage, results: Mapping[str, Result]) -> Result | None:
    """The stage's result, where all its files are there and it rests on the `results` of its inputs."""
    result = Result.find(store, stage.folder)
    if (
        not result
        or result.fingerprint != stage.fingerprint
        or not all_present(store, result.files, store.listing(stage.folder))
    ):
        return None
    return result if rests_on(result, stage, results) else None


def rests_on(result: Result, stage: Stage, inputs: Mapping[str, Result]) -> bool:
    """An inexact input that was computed again, with another plan, outdates what was made from it."""
    inexact = (name for name, source in stage.upstream.items() if not source.exact)
    return all(name in inputs and inputs[name].edition == result.basis[name] for name in inexact)


def survey(store: Store, stages: Sequence[Stage]) -> tuple[dict[str, Result], list[Stage]]:
    """The results that can be reused, and the stages to run. One that `clean` freed runs only where it is needed."""
    results: dict[str, Result] = {}
    for stage in stages:
        if result := finished(store, stage, results):
            results[stage.name] = result
    needed, due = {stages[-1].name}, []
    for stage in reversed(stages):
        if stage.name not in results and (stage.name in needed or not stage.intermediate or _is_begun(store, stage)):
            due.append(stage)
            needed.update(stage.inputs)
    return results, due[::-1]


def _is_begun(store: Store, stage: Stage) -> bool:
    return any("/data.zarr/" not in key for key in store.listing(stage.folder))  # users' arrays outlast `clean`


def _words(results: Mapping[str, Result]) -> int:
    return results["vocab"].facts["words"] if "vocab" in results else 0


def check_memory(due: Sequence[Stage], results: Mapping[str, Result], executor_for: ExecutorFor) -> None:
    """Refuse now, not hours from now, a limit that a later stage cannot work in."""
    words = _words(results)
    for stage in sorted(due, key=lambda stage: -stage.least_room(words))[:1]:
        purpose = f"the {stage.name} stage" + (f" with {words:,} words (or lower vocab.max_size)" if words else "")
        room_for(executor_for(stage).budget, stage.least_room(words), purpose)


class Runner:
    def __init__(self, stages: Sequence[Stage], around: Surroundings, executor_for: ExecutorFor) -> None:
        self._stages, self._around, self._executor_for = stages, around, executor_for
        self.reports = {stage.name: StageReport(stage.name) for stage in stages}
        self.results: dict[str, Result] = {}
        self._shown: set[str] = set()

    def run(self) -> None:
        repairs: Counter[str] = Counter()
        while True:
            try:
                return self._attempt()
            except DamagedError as damage:
                repairs[damage.key] += 1
                if repairs[damage.key] > _MOST_REPAIRS:
                    raise StorageError(
                        f"{damage.key} is damaged again each time it is written ({damage.reason}). Check the disk."
                    ) from None
                self._around.progress.say(f"{damage.key} is damaged ({damage.reason}): recomputing it")
                mark_damaged(self._around.store, damage)

    def _attempt(self) -> None:
        store = self._around.store
        self.results, due = survey(store, self._stages)
        for stage in self._stages:
            report = self.reports[stage.name]
            if stage in due:
                check_memory(due[due.index(stage) :], self.results, self._executor_for)
                self.results[stage.name] = finished(store, stage, self.results) or self._compute(stage, report)
            if result := self.results.get(stage.name):
                report.tasks = max(result.tasks, report.computed)
                _sweep(store, result)
            if stage in due or stage.name not in self._shown:
                self._around.progress.finish(stage.name, report.tasks, report.computed, report.seconds)
            if result and stage.name not in self._shown:
                for message in result.facts.get("warnings", ()):
                    warn(message)
            self._shown.add(stage.name)

    def _compute(self, stage: Stage, report: StageReport) -> Result:
        store, started = self._around.store, time.perf_counter()
        around = replace(self._around, executor=self._executor_for(stage))
        inputs = {name: self.results[name] for name in stage.inputs}
        basis = {name: result.edition for name, result in inputs.items()}
        store.written.clear()
        work = Work(stage, around, inputs, _words(self.results))
        try:
            stored = find_document(store, f"{stage.folder}/plan.json")
            plan = stage.revise(work, stored["plan"]) if stored and stored["basis"] == basis else None
            if plan is None or not slots_for(work.budget, plan["task_memory"]):
                plan = stage.plan(work)
                work.discard(stage.folder)
            work.discard(f"{stage.folder}/result")
            write_document(store, f"{stage.folder}/plan.json", {"plan": plan, "basis": basis})
            declare_group(store, work.data)
            work.adopt(plan)
            facts = stage.execute(work, plan)
        finally:
            around.executor.release(store)
            work.close()
            report.computed += work.computed
            report.seconds += time.perf_counter() - started
        own = {key: size for key, size in store.written.items() if key.startswith(f"{stage.folder}/")}
        files = work.files | {
            key: size for key, size in own.items() if "/scratch/" not in key and "/progress." not in key
        }
        edition = digest(plan, basis, facts)
        result = Result(stage.folder, stage.fingerprint, edition, basis, work.tasks, report.seconds, facts, files)
        around.hold.check()
        result.write(store)
        return result


def _sweep(store: Store, result: Result) -> None:
    """Delete what a finished stage has no more use for: scratch, outdated shards, and writes that a kill cut short."""
    listing = store.listing(result.folder)
    kept = {f"{result.folder}/result.json", *result.files, *spared_files(store, result.folder, listing, result)}
    store.delete(sorted(listing.keys() - kept, key=lambda key: key.endswith("/progress.json")))
