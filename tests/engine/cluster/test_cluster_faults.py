"""Clusters that are empty, grow, freeze and die, and workers that cannot do the run."""

import contextlib
import logging
import os
import signal
from pathlib import Path
from unittest import mock

import pytest
from dask.utils import key_split
from distributed import Client, LocalCluster, SchedulerPlugin

from dask_processes import DaskProcesses
from disturbed_svd import ROUNDS_BEFORE_A_FAULT, SvdProject
from helpers import SUPPORT, wait_until
from probe import Environment, Probe
from svd_checks import in_several_lanes, layout, saving_every, with_restarts
from tallyvec.config.keys import ComputeConfig
from tallyvec.engine.budget import ClusterBudget
from tallyvec.engine.cluster import workers
from tallyvec.engine.cluster.connection import connected
from tallyvec.engine.cluster.executor import Cluster
from tallyvec.engine.jobs.executor import StrandedError
from tallyvec.engine.jobs.job import Job, Report, Submitted
from tallyvec.engine.jobs.session import SessionSettings
from tallyvec.errors import ConfigError, StorageError, TallyvecError
from tallyvec.sizes import MB
from tallyvec.store.folder import Store
from tallyvec.store.lock import locked

pytestmark = pytest.mark.slow

NODE = "svd/0123456789abcdef"
WORKER_TTL = "6s"


class Driver:
    """`each_poll` stands for what happens to the cluster while the run waits."""

    def __init__(self, client, folder, **compute):
        self.said = []
        self.each_poll = lambda: None
        self.store = Store(str(folder / "out"))
        self.trap = folder / "trap"
        self.cluster = Cluster(client, ComputeConfig(**compute), self.said.append, lambda: self.each_poll())

    @contextlib.contextmanager
    def checking(self, *checks):
        with locked(self.store) as hold, contextlib.closing(self.cluster):
            self.cluster.check(self.store, hold.token, [Environment("LACKS"), *checks])
            yield

    def run(self, count, trapped=None, seconds=0):
        """The id of the process that did each job."""
        assert self.cluster.budget.workers
        settings = SessionSettings(self.store, "session", slots=1, trim_above=1 << 40)
        if trapped is not None:
            self.trap.write_text("")
        traps = [str(self.trap) if at == trapped else None for at in range(count)]
        jobs = [Job(settings, "svd", Probe(f"{NODE}/scratch/plan/{at}", traps[at], seconds)) for at in range(count)]
        reports = []
        self.cluster.run(jobs, count, lambda job, report: reports.append((job.task, report.receipt.facts)))
        assert len(reports) == count
        return [dict(reports)[job.task] for job in jobs]

    def trapped(self):
        return int(self.trap.read_text() or 0) if self.trap.exists() else 0

    def once_trapped(self, action):
        def look():
            if self.trapped():
                self.each_poll = lambda: None
                action()

        self.each_poll = look


@pytest.fixture(scope="module")
def svd(tmp_path_factory):
    return SvdProject(tmp_path_factory.mktemp("svd"))


@pytest.fixture(scope="module")
def undisturbed(svd):
    return svd.on_threads()


@pytest.fixture(autouse=True)
def quick_polls():
    with mock.patch.object(workers, "POLL_SECONDS", 0.1):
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
        path = os.pathsep.join(map(str, [SUPPORT, Path(__file__).parent, *filter(None, [os.getenv("PYTHONPATH")])]))
        environment = {"PYTHONPATH": path, "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": WORKER_TTL}
        started.append(DaskProcesses(tmp_path_factory.mktemp("pair"), **environment))

    def with_workers(count):
        for _ in range(count - len(started[-1].client.nthreads())):
            started[-1].add_worker(wait=False)
        started[-1].client.wait_for_workers(count, timeout=90)
        return started[-1]

    return with_workers


@pytest.fixture
def pair(mended):
    return mended(2)


@contextlib.contextmanager
def recording(client):
    """Yields a list that is filled, at the end, with each started task's group, worker, and whether it was forced."""

    class Record(SchedulerPlugin):
        def start(self, scheduler):
            self.scheduler, self.started = scheduler, []

        def transition(self, key, start, finish, *_, **__):
            if finish == "processing" and (task := self.scheduler.tasks[key]).processing_on:
                is_restricted = task.worker_restrictions or task.host_restrictions or task.resource_restrictions
                is_forced = bool(is_restricted) and not task.loose_restrictions
                self.started.append((key_split(key), task.processing_on.address, is_forced))

    started = []
    client.register_plugin(Record(), "record")
    yield started
    started += client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.plugins["record"].started)
    client.unregister_scheduler_plugin("record")


def refusing_writes():
    def refuse():  # local, so that the workers need not import this module
        from tallyvec.store.backends.local import LocalBackend

        mock.patch.object(LocalBackend, "write", side_effect=PermissionError(13, "Permission denied")).start()

    return refuse


def test_an_adaptive_cluster_grows_from_no_worker(project, tmp_path):
    project.write("corpus/a.txt", "a b c")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, memory_limit="1GB", **loopback) as manager,
        Client(manager, set_as_default=False) as client,
    ):
        impatient = Driver(client, tmp_path, wait=1)
        with (
            mock.patch.object(workers, "SAY_SECONDS", 0),
            pytest.raises(TallyvecError, match=r"1 s \(compute.wait"),
        ):
            impatient.run(1)
        assert impatient.said[0] == "waiting for a worker to join the cluster"
        assert impatient.said[-1].startswith("still waiting")

        adaptive = manager.adapt(maximum=2, interval="100ms", target_duration="1s", wait_count=100)
        assert project.run({"compute.workers": "auto"}, until="vocab", client=client).words == ["a", "b", "c"]
        wait_until(lambda: len(set(Driver(client, tmp_path).run(12, seconds=0.2))) == 2)
        adaptive.stop()


def test_no_task_is_forced_onto_a_worker_and_nothing_stays_on_the_cluster(svd, pair, undisturbed):
    with recording(pair.client) as started:
        assert svd.run(pair.client) == undisturbed
    assert len({worker for group, worker, _ in started if group == "svd-multiply"}) == 2
    assert not any(is_forced for _, _, is_forced in started)
    assert [group for group, _, _ in started].count("svd-load-section") == 2
    wait_until(lambda: not any(pair.client.has_what().values()))
    plugins = pair.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "tallyvec" not in str(plugins)


def test_a_grid_on_workers_gives_the_bits_of_threads_with_any_memory(svd, pair):
    def vectors(client):
        svd.forget()
        return svd.project.run({"vectors.subwords": 0.5}, client=client).vectors[:].tobytes()

    with layout(width=2, groups=2), in_several_lanes():
        on_threads = vectors(None)
        for spare in (0, 400_000, 100 * MB):
            with mock.patch.object(ClusterBudget, "spare", return_value=spare):
                assert vectors(pair.client) == on_threads, spare


def test_compute_workers_limits_the_tasks_at_once(pair, tmp_path):
    driver = Driver(pair.client, tmp_path, workers=1)
    at_once = []
    driver.each_poll = lambda: at_once.append(sum(map(len, pair.client.processing().values())))
    driver.run(6, seconds=0.1)
    assert max(at_once) == 1


def test_a_dead_workers_tasks_go_to_another(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    driver.once_trapped(lambda: os.kill(driver.trapped(), signal.SIGKILL))
    assert driver.run(4, trapped=0)[0] != driver.trapped()


def test_a_worker_killed_in_the_svd_changes_no_bit_and_a_later_one_helps(svd, pair, undisturbed):
    before = set(pair.client.nthreads())

    def replace_a_worker():
        pair.remove(pair.workers[0])
        pair.add_worker()

    with recording(pair.client) as started, saving_every(0):
        assert svd.run(pair.client, replace_a_worker) == undisturbed
    assert sum(worker not in before for _, worker, _ in started) > ROUNDS_BEFORE_A_FAULT
    # What was lost is computed again from a checkpoint, and not from the start.
    assert [group for group, _, _ in started].count("svd-draw") == 2


def test_a_result_that_is_lost_after_restarts_needs_no_deleted_file(svd, pair, caplog):
    """Only a restart saves a checkpoint here, and each deletes the basis from which the steps before it began."""
    steps_since_restarts = []

    def is_late(jobs):
        if caplog.text.count("compressing the basis") >= 2 and jobs[0].group == "svd-measure":
            steps_since_restarts.append(jobs)
        return len(steps_since_restarts) >= 2

    caplog.set_level(logging.INFO, "tallyvec")
    exact = {"svd.dims": 30, "svd.tolerance": 1e-4}
    with with_restarts(5), saving_every(3600):
        disturbed = svd.run(pair.client, lambda: pair.remove(pair.workers[0]), exact, when=is_late)
        assert disturbed == svd.on_threads(exact)
    assert "repairing" not in caplog.text


def test_losing_every_worker_in_the_svd_changes_no_bit(svd, pair, undisturbed):
    def replace_both():
        for worker in pair.workers:
            pair.remove(worker)
        pair.add_worker(wait=False)

    assert svd.run(pair.client, replace_both) == undisturbed


def test_a_worker_frozen_in_the_svd_changes_no_bit(svd, pair, undisturbed):
    frozen = pair.workers[0]
    try:
        assert svd.run(pair.client, lambda: frozen.send_signal(signal.SIGSTOP)) == undisturbed
    finally:
        frozen.kill()
        frozen.wait()


def test_a_late_worker_that_cannot_do_the_run_is_retired_and_named(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    good = {worker.pid for worker in pair.workers}
    late = []

    def free_the_task():
        if late[0].poll() is not None:
            driver.trap.unlink(missing_ok=True)

    def join():
        late.append(pair.add_worker(LACKS="a.txt"))
        driver.each_poll = free_the_task

    driver.once_trapped(join)
    with driver.checking():
        assert set(driver.run(30, trapped=0, seconds=0.1)) == good
    [said] = driver.said
    assert said.startswith("retiring the worker tcp://127.0.0.1:")
    assert "as it cannot see the corpus file a.txt" in said


def test_a_late_worker_is_not_blamed_for_a_corpus_that_has_moved(pair, tmp_path):
    corpus = tmp_path / "a.txt"
    corpus.touch()
    driver = Driver(pair.client, tmp_path)
    with driver.checking(lambda: None if corpus.exists() else "it cannot see the corpus file a.txt"):
        corpus.unlink()
        late = pair.add_worker()
        wait_until(lambda: driver.said or late.pid in driver.run(6, seconds=0.05))
    assert not driver.said
    pair.remove(late)


def test_a_late_worker_without_tallyvec_is_named_before_a_task_crashes_it(pair, tmp_path):
    (tmp_path / "tallyvec.py").write_text("raise ImportError('No tallyvec')")
    driver = Driver(pair.client, tmp_path)
    with driver.checking():
        late = pair.add_worker(PYTHONPATH=str(tmp_path))
        driver.run(8, seconds=0.05)
    late.kill()
    [said] = driver.said
    assert said.startswith("retiring the worker tcp://127.0.0.1:")
    assert "it lacks a package (No tallyvec)" in said


def test_a_check_that_raises_names_the_workers(pair, tmp_path):
    driver, here = Driver(pair.client, tmp_path), os.getpid()
    with (
        locked(driver.store) as hold,
        contextlib.closing(driver.cluster),
        pytest.raises(ConfigError, match=r"Worker tcp://127.*its check raised ZeroDivisionError"),
    ):
        driver.cluster.check(driver.store, hold.token, [lambda: None if os.getpid() == here else 1 / 0])
    assert len(pair.client.nthreads()) == 2


def test_a_worker_that_loses_the_output_is_retired_unless_all_do(pair, tmp_path):
    first, second = pair.client.nthreads()
    driver = Driver(pair.client, tmp_path)
    with driver.checking():
        pair.client.run(refusing_writes())
        with pytest.raises(StorageError, match=r"Permission denied.*On the worker tcp://127"):
            driver.run(4)
    assert not driver.said

    pair.client.run(mock.patch.stopall)
    driver = Driver(pair.client, tmp_path)
    with driver.checking():
        pair.client.run(refusing_writes(), workers=[first])
        assert len(set(driver.run(8, seconds=0.05))) == 1
    assert f"retiring the worker {first}, as it cannot write the output" in driver.said[0]
    wait_until(lambda: list(pair.client.nthreads()) == [second])


def test_jobs_whose_input_failed_on_a_retired_worker_are_tried_again(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    cluster, settings = driver.cluster, SessionSettings(driver.store, "session", slots=1, trim_above=1 << 40)

    def submit(number, lane, sources=()):
        job = Job(settings, "svd", Probe(f"{NODE}/scratch/plan/{number}"), lane, sources, stores_receipt=False)
        return Submitted(cluster.submit([job], 1)[0], lane, job.task)

    with driver.checking():
        assert cluster.budget.workers
        unfit = cluster.worker_of(0)
        pair.client.run(refusing_writes(), workers=[unfit])
        first = submit(0, lane=0)
        reports = cluster.gather([submit(number, 1, [(first, ())]) for number in (1, 2, 3)])
    assert len({report.outcome for report in reports}) == 1
    assert f"retiring the worker {unfit}" in driver.said[0]
    wait_until(lambda: unfit not in pair.client.nthreads())


def test_an_interrupted_run_leaves_no_task_on_the_cluster(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    driver.once_trapped(mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt) as kept:  # a notebook keeps the traceback too
        driver.run(40, trapped=0, seconds=0.2)
    driver.cluster.release(driver.store)
    driver.trap.unlink()
    wait_until(lambda: not pair.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
    assert kept.traceback
    assert len(list(tmp_path.rglob("*.pid"))) < 40


def test_a_late_worker_with_too_little_memory_sits_the_stage_out(pair, tmp_path):
    driver = Driver(pair.client, tmp_path)
    assert driver.cluster.budget.worker_limit == 1000 * MB
    small = pair.add_worker(memory="500MB")
    assert small.pid not in driver.run(8, seconds=0.05)
    assert "sits this stage out" in driver.said[0]

    # Dask sends a job that has lost its lane's worker to whichever has its input, however often that declines it.
    [address] = [at for at in pair.client.nthreads() if at in driver.said[0]]
    source = Submitted(pair.client.submit(Report, None, [], workers=[address]), None, None)
    settings = SessionSettings(driver.store, "session", slots=1, trim_above=1 << 40)
    job = Job(settings, "svd", Probe(f"{NODE}/scratch/plan/stuck"), None, [(source, ())], stores_receipt=False)
    with mock.patch.object(workers, "SAY_SECONDS", 1), pytest.raises(StrandedError):
        driver.cluster.gather([Submitted(driver.cluster.submit([job], 1)[0], None, job.task)])
    driver.cluster.release(driver.store)
    pair.remove(small)


def test_a_scheduler_that_cannot_unpickle_a_task_gives_a_plain_error(pair, tmp_path):
    class Unknown:
        def __reduce__(self):
            return eval, (f"__import__('os').getpid() == {os.getpid()} or __import__('no_such_module')",)

    driver = Driver(pair.client, tmp_path)
    job = Job(
        SessionSettings(driver.store, "session", slots=1, trim_above=0),
        "svd",
        Probe(f"{NODE}/scratch/plan/0", Unknown()),
    )
    with pytest.raises(ConfigError, match="scheduler cannot read the run's tasks"):
        driver.cluster.run([job], 1, print)


def test_a_scheduler_that_dies_gives_one_message_and_no_traceback(mended, tmp_path, caplog):
    processes = mended(1)

    def kill():
        if driver.said and "svd-probe" in driver.said[-1]:
            processes.scheduler.kill()
            processes.scheduler.wait()

    def speak_and_kill(patches):
        patches.enter_context(mock.patch.object(workers, "SAY_SECONDS", 0))
        driver.each_poll = kill

    with connected(str(processes.file)) as client:
        driver = Driver(client, tmp_path)
        with contextlib.ExitStack() as patches, pytest.raises(TallyvecError, match="scheduler went away"):
            driver.once_trapped(lambda: speak_and_kill(patches))
            driver.run(1, trapped=0)
        driver.cluster.release(driver.store)
        with pytest.raises(TallyvecError, match="scheduler went away"):
            driver.cluster.check(driver.store, "holder", [])
    assert not [record for record in caplog.records if record.exc_info]
