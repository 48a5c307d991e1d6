"""What a cluster's driver decides, without a cluster."""

import math
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tallyvec.api import upkeep
from tallyvec.config import ComputeConfig
from tallyvec.engine.homes import settle
from tallyvec.engine.rota import MOST_LOSSES, Rota
from tallyvec.engine.sizing import Member, Order, budget_for, having_room, order_of
from tallyvec.errors import TallyvecError
from tallyvec.sizes import GB
from tallyvec.store.folder import Store
from tallyvec.store.layout import is_receipt
from tallyvec.store.results import Receipt
from tallyvec.store.typed import write_typed

ADDRESSES = st.sampled_from("abcde")


def jobs(homes):
    return [SimpleNamespace(key=f"job-{at}", home=home, is_long=False) for at, home in enumerate(homes)]


@given(st.integers(1, 60), st.dictionaries(ADDRESSES, st.integers(1, 4), min_size=1), st.integers(1, 4))
def test_homes_are_even_and_move_only_to_a_joiner_or_from_a_leaver(count, threads, joiner):
    before = settle({}, range(count), threads)
    for address, own in threads.items():
        assert Counter(before.values())[address] >= count * own // sum(threads.values())
    assert settle(before, range(count + 5), threads).items() >= before.items()
    after = settle(before, (), threads | {"new": joiner})
    assert {after[home] for home in before if after[home] != before[home]} <= {"new"}
    assert settle(after, (), threads).items() >= {(home, at) for home, at in after.items() if at != "new"}


@pytest.mark.parametrize(("order", "workers", "ways"), [(Order(8), None, 16), (Order(), 16, 16), (Order(8), 3, 3)])
@pytest.mark.parametrize("host", ["127.0.0.1", "node-{}"])
def test_the_plan_is_the_same_however_many_workers_have_arrived(order, workers, ways, host):
    members = [Member(host.format(at), 2, 8 * GB) for at in range(8)]
    compute = ComputeConfig(workers=workers, memory="16GB")
    [budget] = {budget_for(members[:arrived], order, compute) for arrived in range(1, 9)}
    assert budget.workers == ways
    assert budget.slots_per_process(ways) <= 2
    assert len(having_room(dict(enumerate(members)), budget.worker_limit, compute.memory)) == 8


def test_jobs_that_share_a_node_each_keep_their_memory():
    arrivals = ([Member("node", 1, 32 * GB)] * count for count in (1, 4))
    limits = {budget_for(members, Order(4, memory=8 * GB), ComputeConfig()).worker_limit for members in arrivals}
    assert limits == {8 * GB}


def test_an_unknown_or_boundless_cluster_is_planned_within_reason():
    def ways(manager, arrived=1):
        return budget_for([Member("node", 1, GB)] * arrived, order_of(manager), ComputeConfig()).workers

    adaptive = [SimpleNamespace(_adaptive=SimpleNamespace(maximum=most)) for most in (math.inf, 12, 10_000)]
    batch = SimpleNamespace(worker_spec={job: {"group": ["-0", "-1"]} for job in range(3)})
    assert [ways(None), ways(None, 7), *map(ways, adaptive), ways(batch)] == [4, 7, 4, 12, 256, 6]


@pytest.mark.parametrize(("order", "workers"), [(Order(), 64), (Order(64, is_adaptive=True), None)])
def test_workers_that_may_never_come_do_not_starve_those_that_are_there(order, workers):
    members = [Member("127.0.0.1", 1, 0)] * 2
    assert budget_for(members, order, ComputeConfig(workers=workers, memory="2GB")).worker_limit == GB


def test_a_latecomer_without_the_planned_memory_gets_no_task():
    members = {"a": Member("x", 1, 4 * GB), "small": Member("y", 1, GB), "crowding": Member("x", 1, 4 * GB)}
    assert having_room(members, 4 * GB, host_limit=6 * GB) == ["a"]


@given(st.lists(st.none() | st.integers(0, 5), min_size=1, max_size=12), st.none() | st.integers(1, 3), st.randoms())
def test_each_job_finishes_once_however_workers_come_and_go(homes, most, draw):
    rota = Rota(jobs(homes), most)
    finished = []
    for step in range(200):
        now = 100.0 * step
        if (step < 30 and draw.random() < 0.3) or step in (0, 30):
            lanes = dict.fromkeys(draw.sample("abc", draw.randint(step == 30, 3)), 2)
            rota.staff(lanes, settle({}, range(6), lanes) if lanes else {}, now)
        rota.assign(now, ())
        rota.back_up(now, ())
        if copies := [copy for copy in rota.copies if step < 30 or copy.address in lanes]:
            copy = draw.choice(copies)
            if step < MOST_LOSSES:
                rota.lose(copy, now)
            elif not copy.has_ended:
                rota.end(copy, now)
            else:
                rota.finish(copy, now)
                finished.append(copy.index)
    assert sorted(finished) == list(range(len(homes)))


def test_compute_workers_limits_the_tasks_at_once_and_a_deadly_task_ends_the_run():
    rota = Rota(jobs([None] * 9), most=2)
    rota.staff(dict.fromkeys("abcd", 1), {}, 0)
    deadly, _ = rota.assign(0, ())
    for _ in range(MOST_LOSSES):
        rota.lose(deadly, 0)
        [deadly] = rota.assign(0, ())
    with pytest.raises(TallyvecError, match="Several workers died"):
        rota.lose(deadly, 0)


def test_a_receipt_that_a_late_copy_wrote_again_is_no_damage(project):
    project.write("corpus/a.txt", "a b c")
    project.count()
    store = Store(str(project.output))
    [key, *_] = filter(is_receipt, store.listing("reduce"))
    write_typed(store, key, replace(Receipt.read(store, key), seconds=123456.789))
    assert not upkeep.verify(store)["damaged"]
    project.count()
    assert not project.computed


def test_a_round_takes_further_jobs_and_does_not_back_up_a_long_one():
    listed = jobs([None])
    listed[0].is_long = True
    rota = Rota(listed, None)
    rota.staff({"a": 1, "b": 1}, {}, now=0)
    [long] = rota.assign(0, ())
    listed += jobs([None])
    rota.admit(1)
    [short] = rota.assign(0, ())
    assert (short.index, short.address != long.address) == (1, True)
    rota.end(short, now=2)
    rota.finish(short, now=2)
    assert rota.back_up(1000, ()) == []
    listed[0].is_long = False
    assert [copy.index for copy in rota.back_up(1000, ())] == [0]
