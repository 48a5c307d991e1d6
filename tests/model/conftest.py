"""A run that the tests of searches and of the reading layer share."""

import pytest

from helpers import Project, topic_corpus
from tallyvec.store.arrays import dense as arrays


@pytest.fixture(scope="session")
def blocked(tmp_path_factory):
    """A project whose vectors lie in blocks of a few rows and differ in length, and whose window is asymmetric."""
    project = Project(tmp_path_factory.mktemp("blocked"))
    project.write("corpus/a.txt", topic_corpus())
    project.settings |= {"count.window": [3, 1], "count.weighting": "flat", "svd.dims": 12, "vectors.subwords": 0.5}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "CHUNK_BYTES", 256)
        project.model = project.run({"compute.memory": "1GB", "name": "<b>&"})
    assert project.model.vectors.block_rows < 10
    return project
