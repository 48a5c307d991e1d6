"""Jobs on this machine's threads."""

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
