"""The SVD in each layout that a plan may choose, and the choice among them."""

from dataclasses import replace
from unittest import mock

import pytest

from helpers import dying_at, results
from svd_checks import check_against_numpy, in_float32, layout, random_corpus, saving_every
from tallyvec.api import planning
from tallyvec.config.file import load_config
from tallyvec.engine.budget import Allowance, LocalBudget
from tallyvec.linalg.lanczos import blocks
from tallyvec.linalg.lanczos.blocks import MatrixShape
from tallyvec.sizes import GB, MB
from tallyvec.stages.svd import costs
from tallyvec.stages.svd import stage as svd_stage
from tallyvec.store.arrays.matrices import Matrix
from tallyvec.store.backends.local import LocalBackend

DIMS = 40
ENGLISH = MatrixShape(words=75_000, cells=20_000_000, dims=300, symmetric=True)
WEB = MatrixShape(words=5_000_000, cells=5 * 10**9, dims=300, symmetric=True)


@pytest.fixture
def project(project):
    project.write("corpus/a.txt", random_corpus(900, 5000))
    project.settings |= {"svd.dims": DIMS, "count.window": [1, 2]}
    return project


def spare_memory(size):
    return mock.patch.object(LocalBudget, "spare", lambda *_: size)


@pytest.mark.slow
@pytest.mark.parametrize(("width", "groups", "streamed"), [(3, 1, False), (2, 3, False), (4, 1, True)])
def test_each_layout_agrees_with_numpy_and_no_lack_of_memory_or_stop_changes_a_bit(project, width, groups, streamed):
    with layout(width, groups, streamed):
        model = project.run({"output": "clean"})
        check_against_numpy(model, DIMS, 0.003)
        with spare_memory(0), dying_at(lambda _, key: "/step-3/" in key):
            project.run()
        with spare_memory(1 * MB):  # for some of the matrix or the basis
            assert results(project.run()) == results(model)
    assert project.computed["svd"] < project.tasks["svd"]


def test_with_room_to_spare_a_step_writes_nothing(project):
    with layout(1), saving_every(3600), dying_at(lambda *_: False) as written:
        project.run()
    assert {key.split("/step-")[1].split("/")[0] for key in written if "/step-" in key} == {"0"}


def test_a_streamed_step_reads_the_matrix_once_and_stores_only_the_basis(project):
    project.settings["count.window"] = 2
    project.run(until="ppmi")
    scans = mock.patch.object(Matrix, "scan", autospec=True, side_effect=Matrix.scan)
    with layout(4, streamed=True), spare_memory(0), scans as scan, dying_at(lambda *_: False) as written:
        project.run(until="svd")
    steps = {key.split("/step-")[1].split("/")[0] for key in written if "/slab-" in key}
    assert 0 < scan.call_count < len(steps)
    assert not [key for key in written if "/step-2/passing/" in key and "/shares-" not in key]


@pytest.mark.slow
def test_plan_shows_the_traffic_of_a_run_without_a_cache(project):
    project.settings["count.window"] = 2
    project.run(until="ppmi")
    written = []
    write = LocalBackend.write

    def measuring(backend, key, *arguments, **options):
        write(backend, key, *arguments, **options)
        written.append((project.output / key).stat().st_size if "/rows-" in key else 0)

    def filling_the_room(shape, allowance):
        return replace(blocks.cut(shape, allowance, 2, 1), task_memory=allowance.memory)

    with in_float32(), mock.patch.object(svd_stage, "choose_blocks", filling_the_room):
        stage = planning.plan(load_config(project.config()), "svd")["stages"][-1]
        with mock.patch.object(LocalBackend, "write", measuring):
            project.run(until="svd")
    assert stage["traffic"]["written"] == pytest.approx(sum(written), rel=0.3)
    assert "svd: reads about" in project.cli("plan", "--set", "svd.seed=1").stdout


def test_steps_are_narrow_where_all_is_cached_and_wide_where_it_is_not():
    assert costs.choose_blocks(ENGLISH, Allowance(4 * GB, 2)).step_size.width == 1
    tight = costs.choose_blocks(ENGLISH, Allowance(136 * MB, 1))
    assert (tight.step_size.width > 1, tight.streamed) == (True, True)


def test_many_workers_get_a_grid_and_gain_from_it():
    seconds = {}
    for workers in (16, 64):
        allowance = Allowance(10 * GB, workers, workers)
        chosen = costs.choose_blocks(WEB, allowance)
        seconds[workers] = costs.cost(WEB, chosen, allowance).seconds(costs.USUAL_NETWORK)
    assert chosen.groups > 1
    assert seconds[16] > 1.7 * seconds[64]


def test_more_workers_are_never_planned_slower():
    allowances = [Allowance(2 * GB, 8 * jobs, jobs) for jobs in (16, 64, 256)]
    plans = [costs.cost(WEB, costs.choose_blocks(WEB, each), each) for each in allowances]
    seconds = [plan.seconds(costs.USUAL_NETWORK) for plan in plans]
    assert seconds == sorted(seconds, reverse=True)
