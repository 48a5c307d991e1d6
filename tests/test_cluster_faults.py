"""Clusters that are empty, grow, freeze and die."""

import logging
import os
import signal
from collections import Counter
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from dask_processes import DaskProcesses
from disturbed_svd import ROUNDS_BEFORE_A_FAULT, Svd
from helpers import constants, wait_until
from probe import Probe, cut_off_peers, fetch_from, forget_peers, shorten_patience
from tallyvec.config import ComputeConfig
from tallyvec.engine.cluster import Cluster, connect
from tallyvec.engine.job import Job
from tallyvec.engine.peers import LostError
from tallyvec.engine.session import Terms
from tallyvec.errors import TallyvecError
from tallyvec.store.folder import Store

pytestmark = pytest.mark.slow

NODE = "svd/0123456789abcdef"


class Driver:
    """`each_tick` stands for what happens to the cluster while the run waits."""

    def __init__(self, client, folder, **compute):
        self.said = []
        self.each_tick = lambda: None
        self.store = Store(str(folder / "out"))
        self.trap = folder / "trap"
        self.cluster = Cluster(client, ComputeConfig(**compute), self.said.append, lambda: self.each_tick())

    def run(self, count, homed=False, trapped=None):
        """The id of the process that did each job."""
        terms = Terms(self.store, "session", slots=1, cache_bytes=0, trim_above=1 << 40)
        if trapped is not None:
            self.trap.write_text("")
        tasks = [Probe(f"{NODE}/scratch/{at}", str(self.trap) if at == trapped else None) for at in range(count)]
        jobs = [Job(terms, "svd", task, at if homed else None) for at, task in enumerate(tasks)]
        reports = []
        self.cluster.run(jobs, count, lambda at, report: reports.append((at, report.outcome or report.receipt.facts)))
        assert sorted(at for at, _ in reports) == list(range(count))
        return [pid for _, pid in sorted(reports)]

    def trapped(self):
        return int(self.trap.read_text() or 0) if self.trap.exists() else 0

    def signal_the_trapped(self, number):
        def send():
            if pid := self.trapped():
                self.each_tick = lambda: None
                os.kill(pid, number)

        self.each_tick = send


@pytest.fixture(scope="module")
def svd(tmp_path_factory):
    return Svd(tmp_path_factory.mktemp("svd"))


@pytest.fixture
def undisturbed(svd, pair, caplog):
    caplog.set_level(logging.INFO, "tallyvec")
    if not hasattr(svd, "vectors"):
        svd.vectors = svd.run(pair.client)
        assert "Going back" not in caplog.text
    return svd.vectors


def tasks_done(client, worker):
    return dict(client.run(lambda dask_worker: (os.getpid(), dask_worker.state.executed_count)).values())[worker.pid]


@pytest.fixture(autouse=True)
def quick_ticks():
    with constants({"engine.cluster.TICK_SECONDS": 0.1, "engine.roster.POLL_SECONDS": 0.09}):
        yield


@pytest.fixture(scope="module")
def started():
    clusters = []
    yield clusters
    for processes in clusters:
        processes.close()


@pytest.fixture
def mended(started, tmp_path_factory):
    """The cluster that the tests share, or a new one where a test has killed its scheduler."""
    if not started or started[-1].scheduler.poll() is not None:
        path = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
        started.append(DaskProcesses(tmp_path_factory.mktemp("pair"), PYTHONPATH=path))

    def with_workers(count):
        for _ in range(count - len(started[-1].client.nthreads())):
            started[-1].add_worker(wait=False)
        started[-1].client.wait_for_workers(count, timeout=90)
        return started[-1]

    return with_workers


@pytest.fixture
def pair(mended):
    return mended(2)


def test_an_adaptive_cluster_grows_from_nothing_and_keeps_its_workers_between_rounds(project, tmp_path):
    project.write("corpus/a.txt", "a b c")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, memory_limit="1GB", **loopback) as manager,
        Client(manager, set_as_default=False) as client,
    ):
        impatient = Driver(client, tmp_path, wait=1)
        with constants({"engine.vigil.SAY_SECONDS": 0}), pytest.raises(TallyvecError, match=r"1 s \(compute.wait"):
            impatient.run(1)
        assert impatient.said[0] == "waiting for a worker to join the cluster"
        assert impatient.said[-1].startswith("still waiting")

        adaptive = manager.adapt(maximum=2, interval="100ms")
        assert project.run({"compute.workers": "auto"}, until="vocab", client=client).words == ["a", "b", "c"]
        driver = Driver(client, tmp_path)
        assert driver.cluster.budget.workers == 2
        wait_until(lambda: len(set(driver.run(4, homed=True))) == 2)
        assert client.sync(adaptive.safe_target) == 2
        driver.cluster.release(driver.store)
        adaptive.stop()


def test_jobs_stay_at_their_homes_and_leave_nothing_on_the_cluster(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    first = driver.run(8, homed=True)
    assert sorted(Counter(first).values()) == [4, 4]
    assert [driver.run(8, homed=True), driver.run(3, homed=True)] == [first, first[:3]]
    wait_until(lambda: not any(pair.client.has_what().values()))


def test_a_straggler_gets_a_backup_and_then_writes_nothing(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    with constants({"engine.rota.STRAGGLER_SECONDS": 0.2}):
        pids = driver.run(6, trapped=0)
    assert pids[0] != driver.trapped()

    def withdrawn(dask_worker):
        return [key for key, task in dask_worker.state.tasks.items() if task.state == "cancelled"]

    wait_until(lambda: any(pair.client.run(withdrawn).values()))
    driver.trap.unlink()
    wait_until(lambda: not any(pair.client.run(withdrawn).values()))
    assert int(driver.store.read(f"{NODE}/scratch/0.pid")) == pids[0]


def test_a_frozen_workers_homes_move_and_no_call_hangs_on_it(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    driver.signal_the_trapped(signal.SIGSTOP)
    try:
        with constants({"engine.roster.FROZEN_SECONDS": 1.5}):
            pids = driver.run(4, homed=True, trapped=0)
            assert driver.trapped() not in (pids[0], pids[2])
            driver.cluster.release(driver.store)
            with pytest.raises(TallyvecError, match="cannot see the output") as error:
                driver.cluster.check(driver.store, "no holder", [])
            assert str(error.value).count("Worker") == 1
    finally:
        for process in pair.processes:
            process.send_signal(signal.SIGCONT)
        driver.trap.unlink()
    assert len(set(Driver(pair.client, tmp_path).run(4, homed=True))) == 2


def test_a_dead_workers_homes_move(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    driver.signal_the_trapped(signal.SIGKILL)
    pids = driver.run(4, homed=True, trapped=0)
    assert driver.trapped() not in pids[::2]


def test_a_worker_killed_in_the_svd_changes_no_bit_and_a_later_one_helps(svd, pair, undisturbed, caplog):
    def replace_a_worker():
        pair.remove(pair.workers[0])
        pair.add_worker()

    assert svd.run(pair.client, replace_a_worker) == undisturbed
    assert "Going back" in caplog.text
    assert "through the output folder" not in caplog.text
    assert tasks_done(pair.client, pair.workers[-1]) > ROUNDS_BEFORE_A_FAULT


def test_a_worker_frozen_in_the_svd_changes_no_bit(svd, pair, undisturbed, caplog):
    frozen = pair.workers[0]
    pair.client.run(shorten_patience, True)
    try:
        with constants({"engine.roster.FROZEN_SECONDS": 2}):
            assert svd.run(pair.client, lambda: frozen.send_signal(signal.SIGSTOP)) == undisturbed
    finally:
        frozen.send_signal(signal.SIGCONT)
        pair.client.run(shorten_patience, False)
    assert "does not answer" in caplog.text


def test_workers_that_cannot_reach_each_other_go_through_the_store(svd, pair, undisturbed, caplog):
    pair.client.run(cut_off_peers, True)
    try:
        assert svd.run(pair.client) == undisturbed
    finally:
        pair.client.run(cut_off_peers, False)
    assert "through the output folder" in caplog.text


def test_a_new_worker_on_a_holders_port_counts_as_a_loss(pair):
    holder, asker = pair.client.nthreads()
    pair.client.run(forget_peers, workers=[holder])
    with pytest.raises(LostError, match="no longer holds"):
        pair.client.submit(fetch_from, holder, workers=[asker]).result()


def test_a_scheduler_that_dies_gives_one_message_and_no_traceback(mended, tmp_path, caplog):
    processes = mended(1)

    def kill():
        if driver.trapped() and driver.said:
            processes.scheduler.kill()
            processes.scheduler.wait()

    with connect(str(processes.file)) as client:
        driver = Driver(client, tmp_path)
        driver.each_tick = kill
        with constants({"engine.vigil.SAY_SECONDS": 0}), pytest.raises(TallyvecError, match="scheduler went away"):
            driver.run(1, trapped=0)
        assert "the task svd-probe" in driver.said[-1]
        driver.cluster.release(driver.store)
        with pytest.raises(TallyvecError, match="scheduler went away"):
            driver.cluster.check(driver.store, "holder", [])
    assert not [record for record in caplog.records if record.exc_info]
