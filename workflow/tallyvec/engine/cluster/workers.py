"""The driver follows a cluster's workers, retires those that cannot do the run, and says what it is waiting for."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import timedelta
from typing import Any, TypeVar

from distributed import Client

from tallyvec.config.keys import ComputeConfig
from tallyvec.engine.cluster.connection import require_scheduler
from tallyvec.engine.cluster.on_worker import Inspection, Requirements, checking_plugin, sit_out
from tallyvec.engine.cluster.sizing import WorkerInfo, with_enough_memory
from tallyvec.engine.jobs.executor import StrandedError
from tallyvec.errors import ConfigError, TallyvecError
from tallyvec.sizes import format_size

T = TypeVar("T")

POLL_SECONDS = 1.0
SILENT_SECONDS = 30.0  # without a heartbeat, which comes every 0.5 to 5 s
SAY_SECONDS = 60.0
ANSWER_SECONDS = 5.0
_CHECK_POLL_SECONDS = 0.03
_WORKERS_NAMED = 10  # in one message


def in_thread(call: Callable[..., T], *arguments: Any, **options: Any) -> "Future[T]":
    """Make a call that blocks for as long as any worker is frozen. The thread does not hold up the process's exit."""
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(call(*arguments, **options))
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer


class Workers:
    """This is the driver's view of the workers, which it reads from the scheduler about once a second.

    A plugin checks each worker as it joins, and logs the verdict as a Dask event. One that fails is retired. One with
    less memory than a stage was planned for sits that stage out, which means that it declines the stage's jobs.
    """

    def __init__(
        self, client: Client, compute: ComputeConfig, say: Callable[[str], None], on_poll: Callable[[], None]
    ) -> None:
        self.members: dict[str, WorkerInfo] = {}  # those that are running and have not failed the check, oldest first
        self.requirements = Requirements(check="", memory=0, stage="")
        self._client = client
        self._compute = compute
        self._say = say
        self._on_poll = on_poll
        self._inspection: Inspection | None = None
        self._topic = ""  # of the events that hold the verdicts
        self._problems: dict[str, str | None] = {}  # of the workers that have been checked
        self._retired: set[str] = set()
        self._sitting_out: set[str] = set()
        self._heartbeats: dict[str, tuple[float, float]] = {}  # the last, by the scheduler's clock and by the driver's
        self._lack: str | None = None  # what the cluster must get before any task can run
        self._is_idle = False  # whether no usable worker had a task at the last "still waiting"
        self._polled = -math.inf
        self._waiting_since = self._said = time.monotonic()

    @property
    def usable(self) -> dict[str, WorkerInfo]:
        """Return the workers that have passed the check, and have enough memory for the present stage."""
        checked = self._problems if self._topic else self.members
        return {at: member for at, member in self.members.items() if at in checked and at not in self._sitting_out}

    def begin_stage(self, memory: int) -> None:
        """Require this much memory of a worker, from now on, before it gets a task."""
        self.requirements = replace(self.requirements, memory=memory, stage=os.urandom(8).hex())
        self._sitting_out = set()

    def check(self, inspection: Inspection, name: str) -> None:
        """Check the workers that are there, and wait for their verdicts. Later ones are checked as they join."""
        self._inspection = inspection
        self.requirements = replace(self.requirements, check=name)
        self._register(inspection)
        self.poll()
        while self.members.keys() - self._problems.keys():
            time.sleep(_CHECK_POLL_SECONDS)
            self.poll()

    def is_unfit(self, address: str) -> bool:
        """Tell whether a worker on which a task failed can no longer do the run, while another still can."""
        if address not in self._retired and self._inspection and len(self.members) > 1:
            with contextlib.suppress(ConfigError):  # all have failed, and the task's own error says why
                self.check(self._inspection, self.requirements.check)
        return address in self._retired

    def have_all_gone(self, addresses: set[str]) -> bool:
        """Tell whether some of these workers have left, and none of the others is running."""
        return bool(addresses - self._heartbeats.keys()) and addresses.isdisjoint(self.members)

    def close(self) -> None:
        if self.requirements.check and self._client.status == "running":
            with contextlib.suppress(OSError, ValueError):  # it takes effect without the workers' answers
                in_thread(self._client.unregister_worker_plugin, self.requirements.check).result(ANSWER_SECONDS)

    def note_progress(self) -> None:
        self._is_idle = False
        if self._lack is None:
            self._waiting_since = self._said = time.monotonic()

    def poll_if_due(self) -> None:
        require_scheduler(self._client)
        if time.monotonic() - self._polled >= POLL_SECONDS:
            self.poll()

    def poll(self) -> None:
        """Read the list of workers, and act on it. Raise once there has been no worker for `compute.wait`."""
        self._polled = time.monotonic()
        self._on_poll()
        require_scheduler(self._client)
        try:
            listed = in_thread(self._client.scheduler_info, n_workers=-1).result(ANSWER_SECONDS)["workers"]
            self._update_members(listed)
        except OSError:  # a timeout too
            return self._wait("the Dask scheduler to answer")
        self._retire_the_unfit()
        self._leave_out_small_workers()
        if not listed.keys() - self._retired:
            lack = "a worker to join the cluster"
        elif not self.members:
            lack = f"a worker to go on ({len(listed)} seem frozen, or are paused for lack of memory)"
        elif self.members.keys() <= self._sitting_out:
            lack = f"a worker with {format_size(self.requirements.memory)} of memory"
        else:
            lack = None
        self._wait(lack)

    def _update_members(self, listed: dict[str, Any]) -> None:
        """Update the members from the scheduler's list, and fetch the new ones' verdicts.

        A frozen worker stays listed until `worker-ttl`, and nothing should wait that long for its answer.
        """
        now = time.monotonic()
        newest = max((worker["last_seen"] for worker in listed.values()), default=0)
        self._heartbeats = {address: beat for address, beat in self._heartbeats.items() if address in listed}
        for address, worker in listed.items():
            beat = worker["last_seen"]
            if address not in self._heartbeats:
                self._heartbeats[address] = beat, now - (newest - beat)
            elif beat != self._heartbeats[address][0]:
                self._heartbeats[address] = beat, now
        self.members = {}
        for address, (_, seen) in self._heartbeats.items():
            worker = listed[address]
            if now - seen < SILENT_SECONDS and worker["status"] in ("init", "running") and address not in self._retired:
                self.members[address] = WorkerInfo(worker["host"], worker["nthreads"], worker["memory_limit"] or 0)
        if self._topic and self.members.keys() - self._problems.keys():
            events = in_thread(self._client.get_events, self._topic).result(ANSWER_SECONDS)
            self._problems = {event["worker"]: event["problem"] for _, event in events} | self._problems

    def _register(self, inspection: Inspection) -> None:
        name = self.requirements.check
        self._topic = f"{name}-{os.urandom(4).hex()}"
        self._problems = {}
        in_thread(self._client.register_plugin, checking_plugin(inspection, self._topic), name)

    def _retire_the_unfit(self) -> None:
        problems = {address: problem for address in self.members if (problem := self._problems.get(address))}
        if not (problems and self._inspection):
            return
        if self._inspection.drop_failing_checks():  # the corpus was changed or moved since the run began
            return self._register(self._inspection)
        # The workers are not to blame if none has passed yet, or if the driver fails the same check.
        if None not in self._problems.values() or self._inspection():
            if len(problems) < len(self.members):
                return
            named = [f"Worker {address}: {problem}." for address, problem in problems.items()]
            raise ConfigError(self._inspection.redact("\n".join(named[:_WORKERS_NAMED])))
        for address, problem in problems.items():
            self._say(self._inspection.redact(f"retiring the worker {address}, as {problem}"))
            self._retired.add(address)
            del self.members[address]
        in_thread(self._client.retire_workers, list(problems))

    def _leave_out_small_workers(self) -> None:
        memory, stage = self.requirements.memory, self.requirements.stage
        large_enough = with_enough_memory(self.members, memory, self._compute.memory)
        for address in sorted(self.members.keys() - large_enough - self._sitting_out):
            self._sitting_out.add(address)
            self._say(f"worker {address} sits this stage out: it was planned for {format_size(memory)} a process")
            in_thread(self._client.run, sit_out, stage, workers=[address])
        if not self.members.keys() - self._sitting_out and large_enough:  # the others on their host have left
            self.begin_stage(memory)

    def _wait(self, lack: str | None) -> None:
        """Say what the cluster lacks, if anything, and say so again each minute in which no task ends."""
        now = time.monotonic()
        if bool(lack) != bool(self._lack):
            self._waiting_since = self._said = now
            if lack:
                self._say(f"waiting for {lack}")
        self._lack = lack
        self._is_idle &= not lack
        waited = now - self._waiting_since
        if lack and self._compute.wait is not None and waited >= self._compute.wait:
            raise TallyvecError(
                f"No worker for {self._compute.wait:g} s (compute.wait), while waiting for {lack}. "
                "The finished tasks are kept: start workers or raise compute.wait, then run again."
            )
        if now - self._said >= SAY_SECONDS:
            self._said = now
            awaited = lack or self._describe_activity()
            self._say(f"still waiting, after {timedelta(seconds=round(waited))}, for {awaited}")

    def _describe_activity(self) -> str:
        """Name a running task and its worker.

        Raise if the usable workers are all idle for the second time in a row. Dask then keeps sending a task to a
        worker that has its input, and that declines it.
        """
        if self._topic and (unchecked := sorted(self.members.keys() - self._problems.keys())):
            return f"the worker {unchecked[0]} to check that it sees the corpus and the output"
        with contextlib.suppress(OSError):
            processing = in_thread(self._client.processing).result(ANSWER_SECONDS)
            busy = [(keys[0], address) for address, keys in processing.items() if keys]
            was_idle, self._is_idle = self._is_idle, self.usable.keys().isdisjoint(at for _, at in busy)
            if was_idle and self._is_idle and self.requirements.memory:  # a stage has begun
                raise StrandedError
            for key, address in busy[:1]:
                return f"the task {key} on {address}" + f", and {len(busy) - 1} more workers" * (len(busy) > 1)
        return "the workers"
