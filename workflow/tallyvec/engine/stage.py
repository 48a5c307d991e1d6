"""What a stage is, and the `Work` through which it gets its tasks done."""

import math
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar

from tallyvec.config import Config
from tallyvec.engine.budget import PROCESS_MEMORY, Budget, room_for, slots_for
from tallyvec.engine.executors import Executor
from tallyvec.engine.progress import Progress
from tallyvec.engine.worker import Job, Task, Terms
from tallyvec.store.documents import Json, digest, seal, write_document
from tallyvec.store.folder import Store
from tallyvec.store.lock import Hold
from tallyvec.store.ownership import spared_files
from tallyvec.store.records import RECORD, Result, all_present, find_record, is_scratch, record_key

_NOTE_EVERY = 2.0  # seconds between writes of progress.json


class Stage(ABC):
    name: ClassVar[str]
    inputs: ClassVar[tuple[str, ...]]
    version: ClassVar[int] = 1  # raise it when the same settings come to give another result
    intermediate: ClassVar[bool] = False  # no model reads it, so `clean` frees it
    exact: ClassVar[bool] = True  # its result is the same for any plan
    fingerprint: str

    def __init__(self, config: Config, upstream: Mapping[str, "Stage"]) -> None:
        self.config = config
        self.upstream = {name: upstream[name] for name in self.inputs}
        self.fingerprint = digest(
            self.name, self.version, self.settings(), [s.fingerprint for s in self.upstream.values()]
        )
        self.folder = f"{self.name}/{self.fingerprint}"

    def settings(self) -> Json:
        """All that the result depends on, besides the inputs."""
        return getattr(self.config, self.name).model_dump(mode="json")

    @property
    def holds_gil(self) -> bool:
        """Whether its tasks run enough Python to be worth starting processes for."""
        return False

    @abstractmethod
    def least_room(self, words: int) -> int:
        """The bytes that a task needs at the least, for a vocabulary of this size."""

    @abstractmethod
    def plan(self, work: "Work") -> Json:
        """Choose the blocks. The plan is stored, and holds `task_memory`: the bytes that its largest task needs."""

    def revise(self, work: "Work", plan: Json) -> Json:
        """The plan to go on with, given the stored one."""
        return plan

    @abstractmethod
    def execute(self, work: "Work", plan: Json) -> Json:
        """Have `work` run the tasks, and return the result's facts. Those under `warnings` are shown to the user."""


@dataclass
class Surroundings:
    store: Store
    hold: Hold
    executor: Executor
    progress: Progress


class Work:
    """One attempt at one stage. It runs only the tasks that have no record, or whose files are not all there."""

    def __init__(self, stage: Stage, around: Surroundings, inputs: Mapping[str, Result], words: int) -> None:
        self.store, self.inputs, self.words = around.store, inputs, words
        self.folder, self.data, self.scratch = stage.folder, f"{stage.folder}/data.zarr", f"{stage.folder}/scratch"
        self.tasks = self.computed = self.expected = 0
        self.note = ""
        self.files: dict[str, int] = {}  # those of the result
        self.present = self.store.listing(stage.folder)
        self._stage, self._around, self._task_memory = stage, around, 0
        self._session, self._noted = os.urandom(8).hex(), -math.inf
        self._deleter = ThreadPoolExecutor(1, "tallyvec-delete")

    @property
    def budget(self) -> Budget:
        return self._around.executor.budget

    @property
    def room(self) -> int:
        """The bytes that each task may plan for."""
        return room_for(self.budget, self._stage.least_room(self.words), f"the {self._stage.name} stage")

    @property
    def slots(self) -> int:
        return slots_for(self.budget, self.room)

    def adopt(self, plan: Json) -> None:
        self._task_memory = plan["task_memory"]
        self.scratch = f"{self.folder}/scratch/{digest(plan)}"  # out of reach of a task left over from another plan

    def run(self, tasks: Sequence[Task], memory: int = 0) -> list[Json]:
        """Get the tasks done, and return their facts. `memory` is their need, where it exceeds the plan's."""
        records = [self._valid_record(task.path) for task in tasks]
        waiting = [index for index, record in enumerate(records) if record is None]
        self.expected = max(self.expected, self.tasks + len(tasks))
        for record in filter(None, records):
            self.count(record)

        def on_done(at: int, outcome: Json | Exception) -> None:
            if isinstance(outcome, Exception):
                raise outcome
            records[waiting[at]] = outcome
            self.present |= outcome["files"]
            self.computed += 1
            self.count(outcome)
            self._report()

        if waiting:
            self._report()
            terms, slots = self._terms(max(memory, self._task_memory))
            self._around.executor.run([Job(terms, tasks[index]) for index in waiting], slots, on_done)
        return [record["facts"] for record in records if record]

    def record(self, path: str) -> Json | None:
        """A task's record, whatever has become of its files."""
        key = record_key(path)
        record = find_record(self.store, key) if key in self.present else None
        return record and record | {"files": record["files"] | {key: len(seal(key, record))}}

    def is_done(self, path: str) -> bool:
        return self._valid_record(path) is not None

    def count(self, record: Json) -> None:
        """Take a finished task into the result."""
        self.tasks += 1
        self.files |= {key: size for key, size in record["files"].items() if not is_scratch(key)}

    def discard(self, *prefixes: str) -> None:
        """Delete the files below these paths, and the records of the tasks there."""
        self.store.delete_surely(self._forget(prefixes))

    def retire(self, *prefixes: str) -> None:
        """Discard paths that nothing will write again, while the next tasks run."""
        self._deleter.submit(self.store.delete, self._forget(prefixes))  # what it fails to delete is swept up later

    def close(self) -> None:
        self._deleter.shutdown()

    def _forget(self, prefixes: Sequence[str]) -> list[str]:
        self._around.hold.check()
        self.present |= self.store.written
        records = (record_key(prefix).removesuffix(RECORD) for prefix in prefixes)
        starts = tuple(f"{path}{end}" for path in {*prefixes, *records} for end in "/.")
        doomed = [key for key in self.present if key.startswith(starts)]
        if any(key.startswith(self.data) for key in doomed):
            spared = spared_files(self.store, self.folder, self.present)
            doomed = [key for key in doomed if key not in spared]
        for key in doomed:
            del self.present[key]
            self.store.written.pop(key, None)
        return sorted(doomed, key=lambda key: not key.endswith(RECORD))

    def _valid_record(self, path: str) -> Json | None:
        record = self.record(path)
        return record if record and all_present(self.store, record["files"], self.present) else None

    def _terms(self, memory: int) -> tuple[Terms, int]:
        room_for(self.budget, memory, f"the {self._stage.name} stage")
        slots = slots_for(self.budget, memory)
        room, together = self.budget.room(slots), self.budget.slots_per_process(slots)
        return Terms(
            self.store,
            session=f"{self._session}-{slots}",
            slots=together,
            cache_bytes=(room - memory) * together,
            trim_above=PROCESS_MEMORY + room * together // 2,
            holder=self._around.hold.token if self._around.executor.outlives_run else None,
        ), slots

    def _report(self) -> None:
        self._around.hold.check()
        self._around.progress.update(self._stage.name, self.tasks, self.expected, self.computed, self.note)
        if time.monotonic() - self._noted > _NOTE_EVERY:
            self._noted = time.monotonic()
            retired = self.tasks - sum(key.endswith(RECORD) for key in self.present)  # their records were scratch
            state = {"tasks": self.expected, "retired": retired, "note": self.note}
            write_document(self.store, f"{self.folder}/progress.json", state)
