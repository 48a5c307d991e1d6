import os

import pytest
from hypothesis import HealthCheck, settings

from helpers import Project, topic_corpus
from reports import reported_project

settings.register_profile(
    "tallyvec",
    derandomize="TALLYVEC_EXAMPLES" not in os.environ,  # set it to search further, from new seeds
    max_examples=int(os.environ.get("TALLYVEC_EXAMPLES", 40)),
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("tallyvec")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["TALLYVEC_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture(scope="session")
def topics(tmp_path_factory):
    """A finished project that tests only read."""
    project = Project(tmp_path_factory.mktemp("topics"))
    project.write("corpus/a.txt", topic_corpus() + "hermit\n" * 3 + "once and 차 배\n차 배 and\n")
    project.settings |= {"vocab.min_count": 2, "vocab.stopwords": ["and"], "svd.dims": 12, "count.weighting": "flat"}
    project.model = project.run()
    return project


@pytest.fixture(scope="session")
def reported(tmp_path_factory):
    """A sliced project, with a report whose map holds only some of its words."""
    return reported_project(tmp_path_factory.mktemp("reported"))
