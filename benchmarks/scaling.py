"""Whole runs on Dask worker processes on loopback: their requests to S3, their times, and the SVD's cost model."""

import contextlib
import shutil
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from distributed import Client, LocalCluster

import tallyvec
from measure import Bench
from object_store import HOST, ObjectStore, Traffic, object_store
from tallyvec.api.planning import plan
from tallyvec.config.file import load_config

FEW = 4  # workers
MANY = 12
DELAY = 0.025  # seconds
_WORKER_MEMORY = "1GB"
_TIMED_RUNS = 3


@dataclass(frozen=True)
class Target:
    floor: float
    aim: float

    def report(self, bench: Bench, what: str, figures: str, value: float) -> None:
        bench.report(what, f"{figures} (floor {self.floor:,}, aim {self.aim:,})", value <= self.floor)


REQUESTS = Target(1500, 1500)
MANY_AGAINST_FEW = Target(3, 2)
DISTANT_AGAINST_FOLDER = Target(3, 1.5)
CLUSTER_AGAINST_THREADS = Target(2, 1.3)


def scaling(bench: Bench) -> None:
    """Starting a cluster is not timed, and each process has its kernels loaded."""
    with object_store() as s3:
        on_threads = _seconds_on_a_folder(bench, None)
        with cluster_of(FEW) as client:
            on_a_folder = _seconds_on_a_folder(bench, client)
            few = _requests(bench, s3, client, FEW)
            s3.set_delay(DELAY)
            distant = _seconds(_on_s3(bench, s3, "distant"), client)
            s3.set_delay(0)
        with cluster_of(MANY) as client:
            many = _requests(bench, s3, client, MANY)

    REQUESTS.report(bench, f"requests of a run, {FEW} workers", f"{few:,}", few)
    figures = f"{many:,}; {many / few:.2f} times"
    MANY_AGAINST_FEW.report(bench, f"requests on {MANY} workers, against {FEW}", figures, many / few)
    what = f"S3 at {DELAY * 1000:.0f} ms a request against a folder, {FEW} workers"
    _compare(bench, DISTANT_AGAINST_FOLDER, what, distant, on_a_folder)
    _compare(bench, CLUSTER_AGAINST_THREADS, f"{FEW} workers against threads, on a folder", on_a_folder, on_threads)


@contextlib.contextmanager
def cluster_of(workers: int) -> Iterator[Client]:
    loopback = {"host": HOST, "dashboard_address": f"{HOST}:0", "worker_dashboard_address": f"{HOST}:0"}
    with (
        LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=_WORKER_MEMORY, **loopback) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def _compare(bench: Bench, target: Target, what: str, seconds: float, against: float) -> None:
    target.report(bench, what, f"{seconds:.1f} s and {against:.1f} s; {seconds / against:.2f} times", seconds / against)


def _on_s3(bench: Bench, s3: ObjectStore, name: str) -> dict[str, Any]:
    return {"corpus": {"paths": str(bench.corpus)}, "output": s3.url(name), "storage_options": s3.options}


def _seconds(config: dict[str, Any], client: Client | None) -> float:
    started = time.perf_counter()
    tallyvec.run(config, client=client, progress=False)
    return time.perf_counter() - started


def _seconds_on_a_folder(bench: Bench, client: Client | None) -> float:
    """The median, after a run that loads the kernels."""
    output = bench.work / "scaling"
    runs = []
    for _ in range(1 + _TIMED_RUNS):
        runs.append(_seconds({"corpus": {"paths": str(bench.corpus)}, "output": str(output)}, client))
        shutil.rmtree(output)
    return statistics.median(runs[1:])


def _requests(bench: Bench, s3: ObjectStore, client: Client, workers: int) -> int:
    """Of a whole run. The SVD's are measured in a run of their own, since its tasks read the PPMI's folder too."""
    s3.take()
    tallyvec.run(_on_s3(bench, s3, f"whole-{workers}"), client=client, progress=False)
    whole = s3.take()
    folders = ", ".join(f"{stage} {own.requests:,}" for stage, own in whole.by_stage().items())
    bench.report(f"requests by folder, {workers} workers", folders)

    config = _on_s3(bench, s3, f"staged-{workers}") | {"compute": {"scheduler": client.scheduler.address}}
    tallyvec.run(config, until="ppmi", client=client, progress=False)
    modelled = next(stage["traffic"] for stage in plan(load_config(config), None)["stages"] if stage["name"] == "svd")
    s3.take()
    tallyvec.run(config, until="svd", client=client, progress=False)
    _report_svd(bench, workers, s3.take(), modelled)
    return whole.requests


def _report_svd(bench: Bench, workers: int, run: Traffic, modelled: dict[str, int]) -> None:
    svd = Traffic([request for request in run.log if request.stage in ("ppmi", "svd")])
    figures = [f"{svd.requests:,} requests ({modelled['requests']:,})"]
    for verb, method in (("read", "GET"), ("written", "PUT")):
        figures.append(f"{svd.only(method=method).bytes / 1e6:,.0f} MB {verb} ({modelled[verb] / 1e6:,.0f})")
    bench.report(f"the SVD on {workers} workers (and its cost model)", ", ".join(figures))
