"""The store's tests share a remote store in memory, and one finished run whose arrays have many chunks."""

from unittest import mock

import pytest

from helpers import Project, results, topic_corpus
from run_folders import copy_of
from tallyvec.store.arrays import dense as arrays
from tallyvec.store.folder import Store


@pytest.fixture
def remote(tmp_path):
    return Store(f"memory://{tmp_path.name}")


@pytest.fixture(scope="session")
def chunked_run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("chunked"))
    project.write("corpus/a.txt", topic_corpus(4, 8, 200))
    project.settings |= {"svd.dims": 8, "count.window": [2, 1]}
    with mock.patch.object(arrays, "CHUNK_BYTES", 512):
        project.clean = results(project.run())
    return project


@pytest.fixture
def ready(chunked_run, tmp_path, monkeypatch):
    """A copy of the finished run. Its attribute `clean` has the undamaged results."""
    monkeypatch.setattr(arrays, "CHUNK_BYTES", 512)
    return copy_of(chunked_run, tmp_path)
