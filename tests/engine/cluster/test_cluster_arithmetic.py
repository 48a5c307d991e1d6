"""The cluster that a stage plans for."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from tallyvec.api import upkeep
from tallyvec.config.keys import ComputeConfig
from tallyvec.engine.cluster.sizing import RequestedSize, WorkerInfo, budget_for, requested_size, with_enough_memory
from tallyvec.sizes import GB
from tallyvec.store.documents import write_document
from tallyvec.store.folder import Store
from tallyvec.store.layout import is_receipt
from tallyvec.store.results import Receipt


@pytest.mark.parametrize(
    ("requested", "workers", "threads"),
    [(RequestedSize(8), None, 16), (RequestedSize(), 16, 16), (RequestedSize(8), 3, 3)],
)
@pytest.mark.parametrize("host", ["127.0.0.1", "node-{}"])
def test_the_plan_is_the_same_however_many_workers_have_arrived(requested, workers, threads, host):
    members = [WorkerInfo(host.format(at), 2, 8 * GB) for at in range(8)]
    compute = ComputeConfig(workers=workers, memory="16GB")
    [budget] = {budget_for(members[:arrived], requested, compute) for arrived in range(1, 9)}
    assert budget.workers == threads
    assert budget.slots_per_process(threads) <= 2
    assert len(with_enough_memory(dict(enumerate(members)), budget.worker_limit, compute.memory)) == 8


def test_jobs_that_share_a_node_each_keep_their_memory():
    arrivals = ([WorkerInfo("node", 1, 32 * GB)] * count for count in (1, 4))
    limits = {
        budget_for(members, RequestedSize(4, memory=8 * GB), ComputeConfig()).worker_limit for members in arrivals
    }
    assert limits == {8 * GB}


def test_an_unknown_or_adaptive_cluster_is_planned_within_reason():
    def threads(manager, arrived=1):
        return budget_for([WorkerInfo("node", 1, GB)] * arrived, requested_size(manager), ComputeConfig()).workers

    batch = SimpleNamespace(plan={f"{job}-{process}" for job in range(3) for process in range(2)})
    assert [threads(None), threads(None, 7), threads(SimpleNamespace(plan=set())), threads(batch)] == [4, 7, 4, 6]


def test_workers_that_may_never_come_do_not_starve_those_that_are_there():
    members = [WorkerInfo("127.0.0.1", 1, 0)] * 2
    assert budget_for(members, RequestedSize(), ComputeConfig(workers=64, memory="2GB")).worker_limit == GB


def test_a_latecomer_without_the_planned_memory_gets_no_task():
    members = {"a": WorkerInfo("x", 1, 4 * GB), "small": WorkerInfo("y", 1, GB), "crowding": WorkerInfo("x", 1, 4 * GB)}
    assert with_enough_memory(members, 4 * GB, host_limit=6 * GB) == ["a"]


def test_a_receipt_that_a_late_copy_wrote_again_is_no_damage(project):
    project.write("corpus/a.txt", "a b c")
    project.count()
    store = Store(str(project.output))
    [key, *_] = filter(is_receipt, store.listing("reduce"))
    write_document(store, key, replace(Receipt.read(store, key), seconds=123456.789))
    assert not upkeep.verify(store)["damaged"]
    project.count()
    assert not project.computed
