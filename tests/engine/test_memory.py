"""The arithmetic of budgets and blocks. test_peak_memory.py measures what a run really takes."""

import json
import re
import resource
import shutil
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import oracle
from helpers import counted, topic_corpus
from tallyvec import ConfigError, TallyvecWarning
from tallyvec.engine.budget import MIN_TASK_MEMORY, PROCESS_MEMORY, Allowance, ClusterBudget, LocalBudget, slots_for
from tallyvec.engine.machine import auto_memory
from tallyvec.linalg.lanczos.blocks import MatrixShape
from tallyvec.sizes import GB, MB, parse_size
from tallyvec.stages.svd.costs import choose_blocks
from tallyvec.store.arrays.blocks import balanced_edges, even_edges, overlaps, spans


@given(st.lists(st.integers(0, 2**40), max_size=40), st.integers(1, 2**42), st.integers(1, 5))
def test_balanced_blocks_cover_the_rows_and_fit(costs, largest, parts):
    edges = balanced_edges(np.array(costs, np.int64), largest, parts)
    assert (edges[0], edges[-1]) == (0, len(costs))
    assert all(
        stop - start == 1 or (stop > start and sum(costs[start:stop]) <= largest) for start, stop in spans(edges)
    )


@given(st.integers(1, 500), st.integers(1, 99), st.integers(1, 9), st.data())
def test_even_blocks_cover_any_range_once(size, largest, multiple, data):
    edges, start = even_edges(size, largest, multiple), data.draw(st.integers(0, size))
    assert all(low % multiple == 0 and 0 < high - low <= max(largest, multiple) for low, high in spans(edges))
    assert [row for *_, low, high in overlaps(edges, start, size) for row in range(low, high)] == list(
        range(start, size)
    )


@given(st.integers(1, 10 * GB), st.integers(1, 64), st.booleans(), st.integers(MIN_TASK_MEMORY, 2 * GB))
def test_a_budget_never_gives_out_more_than_it_has_and_its_least_is_enough(limit, workers, processes, need):
    budget = LocalBudget(limit, workers, processes)
    if slots := slots_for(budget, need):
        assert slots * budget.task_memory(slots) + PROCESS_MEMORY * (1 + slots * processes) <= limit
    for make in (lambda size: LocalBudget(size, workers, processes), lambda size: ClusterBudget(size, 2, 2 * workers)):
        least = parse_size(make(limit).refusal(need).split()[-1])
        assert slots_for(make(least), need) > 0 == slots_for(make(least - 11 * MB), need)


@given(
    st.integers(1000, 5_000_000),
    st.integers(1, 2000),
    st.integers(1, 500),
    st.integers(300 * MB, 50 * GB),
    st.integers(1, 64),
)
def test_the_svds_plan_fits_its_room(words, cells_per_word, dims, room, slots):
    shape = MatrixShape(words, words * cells_per_word, dims, symmetric=True)
    assert choose_blocks(shape, Allowance(room, slots, processes=slots)).task_memory <= room


def test_too_small_a_limit_is_refused_before_any_work_with_one_that_does(project):
    project.write("corpus/a.txt", topic_corpus())
    with pytest.raises(ConfigError, match=r"compute\.memory is too small") as error:
        project.run({"compute.memory": "100MB"})
    assert not project.output.exists()
    least = re.search(r"would do is (\w+)", str(error.value))[1]
    with pytest.warns(TallyvecWarning, match="lowered from 300"):
        assert project.run({"compute.memory": least}).stages[-1] == "vectors"


@pytest.mark.parametrize(
    ("entry", "files"),
    [
        ("0::/job/step", {"job/memory.max": "1000000000", "job/step/memory.max": "max"}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "1000000000"}),
        ("0::/as/the/host/sees/it", {"memory.max": "1000000000"}),
    ],
)
def test_auto_respects_cgroups(project, entry, files):
    project.write("proc/self/cgroup", f"3:cpu:/\n{entry}\n")
    for name, limit in files.items():
        project.write(f"sys/fs/cgroup/{name}", limit)
    assert auto_memory(project.folder) == 850 * MB


@pytest.mark.slow
def test_plan_shows_the_work_and_writes_nothing(project):
    project.write("corpus/a.txt", topic_corpus())
    project.config({"corpus.shard_size": "10KB", "compute.memory": "1GB"})
    outline = json.loads(project.cli("plan", "--json").stdout)
    assert not project.output.exists()
    project.count({"corpus.shard_size": "10KB"})
    assert outline["shards"] == project.tasks["tokenize"] == 4
    assert outline["disk"] > 0
    assert outline["memory"] > 0
    assert re.findall(r"(?m)^\w+ +(reuse|run) ", project.cli("plan").stdout) == ["reuse"] * 4 + ["run"] * 3


def test_a_run_warns_where_the_disk_looks_too_small(project):
    project.write("corpus/a.txt", topic_corpus())
    with (
        mock.patch.object(shutil, "disk_usage", return_value=mock.Mock(free=1000)),
        pytest.warns(TallyvecWarning, match="1 kB free"),
    ):
        project.count()


@pytest.mark.slow
def test_many_more_shards_than_open_files(project):
    text = topic_corpus(lines=400)
    project.write("corpus/a.txt", text)
    project.config({"corpus.shard_size": len(text) // 400, "svd.dims": 4})
    done = project.cli("run", "--json", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    assert json.loads(done.stdout)["stages"][0]["tasks"] >= 400
    assert counted(project.open()) == oracle.counted(oracle.documents(text))
    assert len(project.stored("tokenize/**/*")) < 3 * 400
