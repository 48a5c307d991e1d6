"""Whole runs across separate hosts, undisturbed and with faults of the network and the workers.

A driver, a Dask scheduler, three workers and an S3 server each have a host of their own (see `namespaces.py`).
The corpus and the output are on the S3 server, and Dask uses TLS and otherwise its default settings.
"""

import faulthandler
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import fsspec
import numpy as np
from dask.utils import key_split
from distributed import Client, Security
from scipy.sparse import csr_array

import object_store
import tallyvec
from measure import TALLYVEC, Bench
from namespaces import Host, Network, run_isolated, why_unavailable

WORKERS = 3
OUTAGE = 60  # seconds
SLOW_LINK = 100  # megabits a second
TOLERANCE = 0.003  # of the singular values; the default of svd.tolerance
RUN_LIMIT = 900  # seconds
TOTAL_LIMIT = 5400  # seconds
_RUN = [*TALLYVEC, "run", "-v", "config.yaml"]
_CACHE = "/home/user/.cache"
_DASK = [sys.executable, "-m", "dask"]


def hosts(bench: Bench) -> None:
    if reason := why_unavailable():
        return bench.report("across hosts: skipped", reason)
    logs, missed = tempfile.mkdtemp(prefix="tallyvec-hosts-"), bench.missed
    try:
        for line in run_isolated(sys.executable, __file__, bench.corpus, logs):
            bench.report(*json.loads(line))
    except subprocess.CalledProcessError as error:
        bench.report("across hosts", f"it stopped with exit code {error.returncode}", False)
    if bench.missed > missed:
        bench.report("the hosts' logs", logs)
    else:
        shutil.rmtree(logs)


class Failure(Exception):
    """A run failed, or its fault did not strike as intended."""


@dataclass(frozen=True)
class Result:
    words: list[str]
    counts: csr_array
    singular_values: np.ndarray
    vectors: np.ndarray

    def compare(self, expected: "Result") -> tuple[str, bool]:
        """Describe the differences, and say whether they are within what tallyvec promises."""
        same_counts = self.words == expected.words and (self.counts != expected.counts).nnz == 0
        error = np.abs(self.singular_values / expected.singular_values - 1).max()
        figures = (
            f"the same counts: {same_counts}; singular values {error:.2g} apart; "
            f"the same vectors: {np.array_equal(self.vectors, expected.vectors)}"
        )
        return figures, bool(same_counts and error <= TOLERANCE)


class Cluster:
    """The hosts. Each run gets new Dask processes, so that no fault outlasts its run."""

    def __init__(self, network: Network, corpus: Path) -> None:
        self.driver, self.scheduler, storage = map(network.add_host, ("driver", "scheduler", "s3"))
        *self.workers, self.spare = (network.add_host(f"worker{number + 1}") for number in range(WORKERS + 1))
        self.address = f"tls://{self.scheduler.address}:8786"
        self._security = Security.temporary()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        server = storage.start(sys.executable, object_store.__file__, storage.address, **pipes)
        self.s3 = object_store.ObjectStore(f"http://{storage.address}:{int(server.stdout.readline())}")
        self._files = fsspec.filesystem("s3", use_listings_cache=False, **self.s3.options)
        self._files.mkdir(object_store.BUCKET)
        self._files.put_file(corpus, self.s3.url("corpus.txt"))
        config = {
            "corpus": {"paths": self.s3.url("corpus.txt")},
            "output": self.s3.url("run"),
            "storage_options": self.s3.options,
            "svd": {"tolerance": TOLERANCE},
        }
        self.driver.write("/work/config.yaml", json.dumps(config))

    def run_on_threads(self) -> Result:
        """Run on the driver's host alone, and give each worker a copy of the kernels that this compiles."""
        self.driver.output(*_RUN, "--set", "compute.scheduler=threads")
        for host in (*self.workers, self.spare):
            shutil.copytree(self.driver.path(_CACHE), host.path(_CACHE))
        result = self.read_output()
        self._delete_output()
        return result

    @contextmanager
    def run(self, name: str) -> Iterator["Run"]:
        """Start Dask, and then `tallyvec run` on the driver's host."""
        dask_hosts = (self.driver, *self.workers, self.spare, self.scheduler)
        for host in dask_hosts:
            with host.log.open("a") as log:
                print(f"==== {name}", file=log)
        try:
            self._start_dask(self.scheduler, "scheduler")
            for worker in self.workers:
                self.start_worker(worker)
            with Client(self.address, security=self._security, timeout=120, set_as_default=False) as client:
                client.wait_for_workers(WORKERS, timeout=120)
                client.get_task_stream()  # the scheduler records tasks from the first call on
                command = [*_RUN, "--set", f"compute.scheduler={self.address}"]
                yield Run(self, client, self.driver.start(*command, env=self._tls_settings(self.driver)))
        finally:
            for host in dask_hosts:
                host.kill()
            self._delete_output()

    def read_output(self) -> Result:
        model = tallyvec.open(self.s3.url("run"), self.s3.options)
        return Result(model.words, model.counts.to_scipy(), model.singular_values, np.array(model.vectors))

    def start_worker(self, host: Host) -> None:
        self._start_dask(host, "worker", self.address, "--name", host.name, "--nthreads", 1, "--memory-limit", "2GB")

    def host_at(self, address: str) -> Host:
        return next(host for host in (*self.workers, self.spare) if host.address == urlsplit(address).hostname)

    def _delete_output(self) -> None:
        with suppress(FileNotFoundError):
            self._files.rm(self.s3.url("run"), recursive=True)

    def _start_dask(self, host: Host, *arguments: object) -> None:
        binding = ["--protocol", "tls", "--host", host.address, "--dashboard-address", f"{host.address}:0"]
        host.start(*_DASK, *arguments, *binding, "--no-dashboard", env=self._tls_settings(host))

    def _tls_settings(self, host: Host) -> dict[str, str]:
        """Give the host a copy of the cluster's key, and return the variables that tell Dask where it is."""
        path = "/home/user/cluster.pem"
        host.write(path, self._security.tls_client_key + self._security.tls_client_cert)
        names = ("CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT")
        return {f"DASK_DISTRIBUTED__COMM__TLS__{name}": path for name in names}


class Run:
    """A run in progress, as Dask's scheduler sees it. A task's key starts with the name of its stage."""

    def __init__(self, cluster: Cluster, client: Client, driver: subprocess.Popen[str]) -> None:
        self.cluster = cluster
        self._client = client
        self._driver = driver
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def finished_tasks(self) -> Counter[tuple[str, str]]:
        """Count the tasks that have succeeded, by host and stage."""
        records = (record for record in self._client.get_task_stream() if record["status"] == "OK")
        return Counter((self.cluster.host_at(record["worker"]).name, _stage(record["key"])) for record in records)

    def busy_hosts(self, stage: str) -> list[Host]:
        """List the workers that have an unfinished task of the stage."""
        processing = self._client.processing().items()
        return [self.cluster.host_at(address) for address, keys in processing if stage in map(_stage, keys)]

    def connected_hosts(self) -> list[Host]:
        return [self.cluster.host_at(address) for address in self._client.nthreads()]

    def ends_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._driver.wait(seconds)
        if self._driver.returncode:
            raise Failure(f"the run ended with exit code {self._driver.returncode} after {self.seconds:.0f} s")
        if self._driver.returncode is None and self.seconds > RUN_LIMIT:
            raise Failure(f"the run did not end within {RUN_LIMIT} s")
        return self._driver.returncode == 0

    def wait(self) -> None:
        while not self.ends_within(1):
            pass

    def strike(self, stage: str, after: int, stop: Callable[[Host], object], undo: Callable[[Host], object]) -> Host:
        """Stop a worker that has a task of the stage, once `after` tasks of that stage have finished.

        A stopped worker cannot report a task's end. So if the scheduler still lists the task a second later, the
        fault struck in that stage. If not, the task ended just before, and the fault is undone and tried again.
        """
        while _total(self.finished_tasks(), stage=stage) < after and not self.ends_within(0.5):
            pass
        while not self.ends_within(0.02):
            if busy := self.busy_hosts(stage):
                stop(busy[0])
                time.sleep(1)
                if busy[0] in self.busy_hosts(stage):
                    return busy[0]
                undo(busy[0])
        raise Failure(f"the run ended before a worker was caught in the {stage} stage")


# Each fault waits for the end of the run, and returns the evidence that it struck.


def cut_off(run: Run, stage: str, after: int) -> str:
    host = run.strike(stage, after, Host.disconnect, Host.reconnect)
    struck, before = run.seconds, run.finished_tasks()
    try:
        run.ends_within(OUTAGE)
        lasted, during = run.seconds - struck, run.finished_tasks() - before
    finally:
        dropped = host.reconnect()
    if not dropped or _total(during, host=host.name):
        raise Failure(f"{host.name} was not cut off")
    run.wait()
    return (
        f"{host.name} had a task of the stage, of which {_total(before, stage=stage)} had finished; "
        f"in {lasted:.0f} s, {dropped} packets were dropped and the others finished {during.total()} tasks; "
        f"it {'came' if host in run.connected_hosts() else 'did not come'} back"
    )


def kill_and_replace(run: Run, after: int) -> str:
    freeze, thaw = (partial(Host.send_signal, number=number) for number in (signal.SIGSTOP, signal.SIGCONT))
    host, spare = run.strike("svd", after, freeze, thaw), run.cluster.spare
    before = _total(run.finished_tasks(), stage="svd")
    host.kill()
    run.cluster.start_worker(spare)
    run.wait()
    if host in run.connected_hosts() or spare not in run.connected_hosts():
        raise Failure(f"{spare.name} did not replace {host.name}")
    taken = _total(run.finished_tasks(), host=spare.name, stage="svd")
    return f"{host.name} had a task of the stage, of which {before} had finished; {spare.name} then ran {taken} of them"


def slow_link(run: Run) -> str:
    host = run.cluster.workers[0]
    host.limit_rate(SLOW_LINK)
    try:
        before = run.finished_tasks()
        run.wait()
    finally:
        inward, outward = host.lift_limit()
    counted, solved = (_total(run.finished_tasks(), host=host.name, stage=stage) for stage in ("count", "svd"))
    if before or not (inward["overlimits"] and outward["overlimits"] and solved):
        raise Failure(f"the limit did not hold up {host.name} from the start of the run to its SVD")
    return (
        f"{host.name} ran {counted} count and {solved} SVD tasks, received {inward['bytes'] / 1e6:.0f} MB and sent "
        f"{outward['bytes'] / 1e6:.0f} MB; the limit was hit {inward['overlimits'] + outward['overlimits']:,} times"
    )


def _stage(key: object) -> str:
    return key_split(key).partition("-")[0]


def _total(tasks: Counter[tuple[str, str]], *, host: str | None = None, stage: str | None = None) -> int:
    return sum(
        count
        for (its_host, its_stage), count in tasks.items()
        if host in (None, its_host) and stage in (None, its_stage)
    )


def _report(what: str, figures: str, holds: bool) -> None:
    print(json.dumps([what, figures, holds]), flush=True)


def _main(corpus: Path, logs: Path) -> None:
    faulthandler.dump_traceback_later(TOTAL_LIMIT, exit=True)
    network = Network(logs)
    cluster = Cluster(network, corpus)
    separate = network.hosts_are_separate()
    _report(
        f"{len(network.hosts)} hosts",
        f"each finds only its own files, and cannot write to the code: {separate}",
        separate,
    )

    on_threads = cluster.run_on_threads()
    with cluster.run("undisturbed") as run:
        run.wait()
        seconds, tasks, expected = run.seconds, run.finished_tasks(), cluster.read_output()
    figures, holds = expected.compare(on_threads)
    shares = [_total(tasks, host=host.name) for host in cluster.workers]
    figures = f"{seconds:.0f} s; {expected.counts.nnz:,} non-zero counts; {figures}; tasks by worker: {shares}"
    _report("across hosts, undisturbed, against threads on one host", figures, holds and all(shares))

    into_svd = _total(tasks, stage="svd") // 3  # by then each worker holds a part of the basis
    faults = {
        f"a worker cut off for {OUTAGE} s in the count": partial(cut_off, stage="count", after=0),
        f"a worker cut off for {OUTAGE} s in the SVD": partial(cut_off, stage="svd", after=into_svd),
        "a worker killed in the SVD, and replaced": partial(kill_and_replace, after=into_svd),
        f"a worker's link at {SLOW_LINK} Mbit/s throughout": slow_link,
    }
    for name, fault in faults.items():
        try:
            with cluster.run(name) as run:
                evidence = fault(run)
                seconds = run.seconds
                figures, holds = cluster.read_output().compare(expected)
            _report(name, f"{seconds:.0f} s; {figures}; {evidence}", holds)
        except Failure as failure:
            _report(name, str(failure), False)


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
