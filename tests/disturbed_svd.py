"""A small SVD in two ways, that a test can disturb at a chosen round."""

import itertools
import shutil
from unittest import mock

from helpers import Project, constants, topic_corpus
from tallyvec.engine.cluster import Cluster

ROUNDS_BEFORE_A_FAULT = 6
WORTH_SHARING = {"stages.svd.blocks._CELLS_WORTH_A_TASK": 1000}


class Svd:
    """A project whose SVD is computed again and again."""

    def __init__(self, folder):
        self.project = Project(folder)
        self.project.write("corpus/a.txt", topic_corpus(topics=4, words=100, lines=3000))
        self.project.settings |= {"svd.dims": 4}
        self.project.run(until="ppmi")

    def forget(self):
        for stage in ("svd", "vectors"):
            shutil.rmtree(self.project.output / stage, ignore_errors=True)

    def run(self, client=None, midway=lambda: None, changes=None):
        """Its vectors. `midway` is called when two workers hold slabs that are not in the store."""
        rounds = itertools.count()
        run = Cluster.run

        def disturbed(cluster, jobs, *arguments):
            number = None if jobs[0].home is None else next(rounds)
            if number == 0:
                cluster._client.wait_for_workers(2, timeout=90)
                cluster._await_workers()
            if number == ROUNDS_BEFORE_A_FAULT:
                assert len(set(cluster._owners.values())) == 2
                midway()
            run(cluster, jobs, *arguments)

        self.forget()
        with mock.patch.object(Cluster, "run", disturbed), constants(WORTH_SHARING):
            vectors = self.project.run(changes, client=client).vectors[:].tobytes()
        assert next(rounds) > ROUNDS_BEFORE_A_FAULT
        return vectors
