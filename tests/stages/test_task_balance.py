"""A stage is cut so that none of its tasks runs long after the others."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import topic_corpus
from tallyvec.api.pipeline import build_graph
from tallyvec.config.file import load_config
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecaster, Known
from tallyvec.engine.jobs.dispatch import Dispatcher
from tallyvec.stages import ppmi as ppmi_stage
from tallyvec.stages.tokenize.stage import even_shard_size
from tallyvec.store.folder import Store


@given(st.integers(0, 10**12), st.integers(1, 256), st.integers(10**6, 10**7), st.integers(10**6, 10**8))
def test_shards_fill_their_last_round(text, slots, smallest, largest):
    size = even_shard_size(text, slots, smallest, largest)
    shards = -(-text // size)
    assert min(smallest, largest) // 2 <= size <= largest
    assert shards <= slots or shards % slots == 0


def test_the_largest_shards_are_sent_first(project):
    for name, lines in {"a": 110, "b": 300, "c": 190}.items():
        project.write(f"corpus/{name}.txt", "one two\n" * lines)
    with mock.patch.object(Dispatcher, "run", autospec=True, side_effect=Dispatcher.run) as sent:
        project.run({"corpus.shard_size": 1600}, until="tokenize")
    assert [task.shard.files[0].name[-5] for task in sent.call_args.args[1]] == ["c", "b", "b", "a"]


def test_column_marginals_are_summed_in_shares_whatever_the_workers(project):
    project.write("corpus/a.txt", topic_corpus(3, 8, 300))
    project.settings["count.window"] = [2, 1]

    def ppmi(output, workers):
        return project.run({"output": output, "compute.workers": workers}, until="ppmi").ppmi.to_scipy().toarray()

    whole = ppmi("whole", 1)
    with mock.patch.multiple(ppmi_stage, COLUMN_SUM_CELLS=8, _CELLS_WORTH_A_TASK=50):
        one, three = ppmi("one", 1), ppmi("three", 3)
    assert np.array_equal(one, three)
    assert np.allclose(one, whole, atol=1e-6)


@pytest.mark.parametrize(("is_cluster", "shards", "counts"), [(False, 20, 12), (True, 64, 64)])
def test_a_cluster_gets_enough_tasks_to_make_up_for_a_slow_worker(project, is_cluster, shards, counts):
    with project.write("corpus/a.txt", topic_corpus(lines=9000)).open("r+b") as file:
        file.truncate(1_200_000_000)  # sparse: only the forecast is asked for
    config = load_config(project.config({"corpus.format": "text", "corpus.document": "line"}))
    allowance = Allowance(memory=500_000_000, slots=4, is_cluster=is_cluster)
    forecaster = Forecaster(Known(), Store(str(project.output)), lambda *_: allowance)
    tasks = {node.stage: forecaster.forecast(node).tasks for node in build_graph(config).until("count")}
    assert (tasks["tokenize"], tasks["count"]) == (shards, counts)
