"""A small SVD in two lanes, that a test can disturb at a chosen round."""

import itertools
import shutil
from unittest import mock

from helpers import Project, topic_corpus
from svd_checks import in_several_lanes
from tallyvec.engine.cluster.executor import Cluster

ROUNDS_BEFORE_A_FAULT = 16


class SvdProject:
    """A project whose SVD is computed again and again."""

    def __init__(self, folder):
        self.project = Project(folder)
        self.project.write("corpus/a.txt", topic_corpus(topics=4, words=100, lines=3000))
        self.project.settings |= {"svd.dims": 4}
        self.project.run(until="ppmi")

    def forget(self):
        for stage in ("svd", "vectors"):
            shutil.rmtree(self.project.output / stage, ignore_errors=True)

    def on_threads(self, changes=None):
        self.forget()
        with in_several_lanes():
            return self.project.run(changes).vectors[:].tobytes()

    def run(self, client=None, midway=lambda: None, changes=None, when=None):
        """Its vectors. `midway` is called once, when two workers hold results and `when` holds for a round's jobs."""
        rounds = itertools.count()
        submit = Cluster.submit
        self.is_disturbed = False

        def disturbed(cluster, jobs, slots):
            if (number := next(rounds)) == 0:
                cluster._client.wait_for_workers(2, timeout=90)
                while len(cluster._workers.usable) < 2:
                    cluster._workers.poll()
            is_due = not self.is_disturbed and (when(jobs) if when else number >= ROUNDS_BEFORE_A_FAULT)
            if is_due and sum(map(bool, cluster._client.has_what().values())) == 2:
                self.is_disturbed = True
                midway()
            return submit(cluster, jobs, slots)

        self.forget()
        with mock.patch.object(Cluster, "submit", disturbed), in_several_lanes():
            vectors = self.project.run(changes, client=client).vectors[:].tobytes()
        assert self.is_disturbed
        return vectors
