"""Jobs on this machine's threads and processes."""

import pytest

from probe import Probe
from tallyvec.engine.budget import LocalBudget
from tallyvec.engine.jobs.job import Job
from tallyvec.engine.jobs.session import SessionSettings
from tallyvec.engine.local import Threads
from tallyvec.sizes import GB
from tallyvec.store.folder import Store


def test_jobs_start_in_the_order_in_which_they_are_given(tmp_path):
    store = Store(str(tmp_path))
    settings = SessionSettings(store, "session", slots=1, trim_above=1000 * GB)
    jobs = [Job(settings, "svd", Probe(f"svd/0123456789abcdef/scratch/{number * 7 % 12}")) for number in range(12)]
    threads, finished = Threads(LocalBudget(GB, workers=1)), []
    threads.run(jobs, 1, lambda job, _: finished.append(job))
    threads.release(store)
    assert finished == jobs


LARGE_TOKENIZER = """
import os, time
held = []

def split(text):
    if text == "grow":
        held.append(b"x" * 350_000_000)
        time.sleep(1.1)  # loky looks at a worker's memory once a second
    return [f"process{os.getpid()}"]
"""


@pytest.mark.slow
def test_a_worker_whose_tokenizer_takes_much_memory_is_not_restarted(project):
    project.write("large.py", LARGE_TOKENIZER)
    project.write("corpus/a.txt", "grow\n")
    project.write("corpus/b.txt", "stay\n")
    compute = {"compute.scheduler": "processes", "compute.workers": 1}
    model = project.run({"tokenize.tokenizer": "large:split", "corpus.shard_size": 100} | compute, until="vocab")
    assert project.tasks["tokenize"] == 2
    assert len(model.words) == 1
