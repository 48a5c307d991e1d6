"""When a cluster's jobs are replaced, with a real scheduler and a batch system in memory."""

import itertools
from types import SimpleNamespace

import dask
import pytest
from distributed import Scheduler, SpecCluster
from distributed.deploy import ProcessInterface

from helpers import wait_until
from tallyvec import TallyvecError
from tallyvec.engine.cluster.launch import monitor
from tallyvec.engine.cluster.launch.scheduler import NO_SCHEDULER_DASHBOARD, UniqueJobNames
from tallyvec.engine.cluster.launch.systems import CommandError


class Job(ProcessInterface):
    def __init__(self, scheduler, name, batch):
        super().__init__()
        self.batch = batch
        self.job_id = str(next(batch.numbers))
        self.rejection = "no controller" if batch.is_down else None
        batch.names.append(name)
        if not self.rejection:
            batch.queue.add(self.job_id)

    async def close(self):
        self.batch.queue.discard(self.job_id)
        await super().close()


class Cluster(UniqueJobNames, SpecCluster):
    pass


class BatchSystem:
    """It has a cluster of one job, and a clock that moves a second at each check."""

    def __init__(self, logs):
        self.queue, self.names, self.numbers, self.is_down, self.now = set(), [], itertools.count(1), False, 0
        self.workers = monitor.JobWorkers()
        self.cluster = Cluster(
            scheduler={"cls": Scheduler, "options": {"host": "127.0.0.1", **NO_SCHEDULER_DASHBOARD}},
            worker={"cls": Job, "options": {"batch": self}},
        )
        self.monitor = monitor.JobMonitor(self.cluster, 1, self.workers, self.listed, logs, str)

    def listed(self, jobs):
        if self.is_down:
            raise CommandError("no controller")
        return dict.fromkeys(self.queue)

    def wait(self, seconds):
        for _ in range(seconds):
            self.now += 1
            self.monitor.check(print)
            wait_until(lambda: self.cluster.requested == self.cluster.plan)

    def work(self, seconds):
        scheduler = SimpleNamespace(workers={"a": SimpleNamespace(name=f"{self.names[-1]}-0")})
        self.workers.add_worker(scheduler, "a")
        self.wait(seconds)
        self.workers.remove_worker(scheduler, "a")


@pytest.fixture
def batch(tmp_path, monkeypatch):
    batch = BatchSystem(tmp_path)
    monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: batch.now))
    with batch.cluster:
        batch.wait(1)
        yield batch


def test_a_waiting_job_and_a_silent_queue_are_no_failure(batch):
    batch.wait(100)
    batch.is_down = True
    batch.wait(100)
    assert len(batch.names) == 1


def test_jobs_that_worked_are_replaced_at_once_under_new_names(batch):
    for _ in range(5):
        batch.work(70)
        batch.queue.clear()
        batch.wait(3)
    assert batch.queue == {"6"}
    assert len(set(batch.names)) == 6


def test_jobs_whose_workers_are_retired_at_once_are_replaced_ever_more_slowly(batch):
    for _ in range(1000):
        if batch.queue:
            batch.work(0)
            batch.queue.clear()
        batch.wait(1)
    assert 8 <= len(batch.names) <= 11


def test_a_job_that_outlives_its_worker_is_cancelled(batch):
    with dask.config.set({monitor.LOST_WORKER_TIMEOUT: "60s"}):
        batch.work(1)
        batch.wait(59)
        assert batch.queue == {"1"}
        batch.wait(32)
    assert batch.queue == {"2"}


def test_jobs_that_vanish_are_not_submitted_for_ever(batch):
    with pytest.raises(TallyvecError, match="left no log"):
        for _ in range(100):
            batch.queue.clear()
            batch.wait(1)
    assert len(batch.names) == 3


def test_once_a_job_has_worked_the_third_rejection_ends_the_run(batch):
    batch.work(70)
    batch.is_down = True
    with pytest.raises(TallyvecError, match="could not be submitted:\nno controller"):
        batch.wait(200)
    assert len(batch.names) == 4


@pytest.mark.parametrize("name", ["dask-worker-1.err", "1.server.ER", "dask-worker.o1", "worker-1.0.err"])
def test_each_systems_log_is_found(batch, tmp_path, name):
    (tmp_path / name).write_text("no python here")
    (tmp_path / name.replace("1", "11")).write_text("another job")
    batch.queue.clear()
    with pytest.raises(TallyvecError, match="Its log ends:\n  no python here\nCheck"):
        batch.wait(3)
