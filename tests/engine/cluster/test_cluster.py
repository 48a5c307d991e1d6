"""Real `dask scheduler` and `dask worker` processes and moto's S3 server, all on 127.0.0.1."""

import functools
import gzip
import http.server
import os
import re
import threading
import uuid
import zipfile

import fsspec
import numpy as np
import pytest
from dask.utils import key_split
from moto.server import ThreadedMotoServer

import tallyvec
from dask_processes import DaskProcesses
from helpers import counted, results, topic_corpus, wait_until
from tallyvec.api import upkeep
from tallyvec.errors import BusyError
from tallyvec.store import lock
from tallyvec.store.folder import Store

pytestmark = pytest.mark.slow

SECRET = "dummy-secret-0f3a"
DYING = """
import os, signal
def split(line):
    if "die" in line and not os.path.exists({flag!r}):
        open({flag!r}, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return line.split()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3_server):
    cluster = DaskProcesses(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.add_worker()
        yield cluster
    finally:
        cluster.close()


@pytest.fixture(scope="module")
def s3_server():
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield {"key": "dummy-key", "secret": SECRET, "endpoint_url": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}
    server.stop()


@pytest.fixture
def s3(s3_server, project):
    """The project, with its corpus and output in a new bucket."""
    fs, bucket = fsspec.filesystem("s3", use_listings_cache=False, **s3_server), uuid.uuid4().hex
    fs.mkdir(bucket)
    texts = {
        "a.txt": topic_corpus(3, 8, 100).encode() + b"die\n",
        "b.txt.gz": gzip.compress(topic_corpus(3, 8, 9).encode()),
    }
    for name, content in texts.items():
        project.write(f"corpus/{name}", content)
        fs.pipe(f"{bucket}/corpus/{name}", content)
    project.settings |= {"svd.dims": 4, "corpus.shard_size": "2KB"}
    project.remote = {
        "corpus.paths": f"s3://{bucket}/corpus",
        "output": f"s3://{bucket}/corpus/out",
        "storage_options": s3_server,
    }
    project.fs, project.bucket = fs, bucket
    return project


def test_a_cluster_on_s3_gives_the_same_result_and_dask_shows_each_tasks_stage_and_block(s3, cluster):
    local = results(s3.run())
    s3.write("corpus/bad.jsonl", "{")
    with pytest.raises(tallyvec.InputError, match=r"bad\.jsonl"):
        s3.run({"storage_options": s3.remote["storage_options"]}, client=cluster.client)
    assert results(s3.run(s3.remote | {"compute.scheduler": cluster.client.scheduler.address})) == local

    def history(dask_scheduler):
        return [(transition[0], transition[2]) for transition in dask_scheduler.transition_log]

    transitions = cluster.client.run_on_scheduler(history)
    assert {key_split(key) for key, state in transitions if state == "erred"} == {"tokenize-shard"}
    assert {"reduce-sum-band", "count-parts", "svd-multiply"} <= {key_split(key) for key, _ in transitions}
    assert ("ppmi-write-band", "ppmi/rows-0-26") in {(key_split(key), key[1]) for key, _ in transitions}
    assert ("bad.jsonl" in cluster.log(), SECRET in cluster.log() + str(transitions)) == (True, False)


def test_an_update_with_fields_duplicates_and_alignment_is_the_same_on_a_cluster(s3, cluster):
    def add_week(number):
        lines = topic_corpus(3, 8, 60, seed=number).splitlines()
        rows = [f"{text},{'ab'[at % 2]}" for at, text in enumerate([*lines, lines[0]])]
        s3.write(f"weeks/{number}.csv", "\n".join(["text,side", *rows]))

    add_week(1)
    s3.settings |= {"corpus.paths": "weeks", "corpus.duplicates": "drop", "corpus.fields": ["side"]}
    s3.settings["vocab.words"] = s3.run({"output": "first"}).words
    s3.settings["vectors.align_to"] = "first"
    remote = {key: s3.remote[key] for key in ("output", "storage_options")}
    s3.run(remote, client=cluster.client, until="reduce")
    add_week(2)
    updated = s3.run(remote, client=cluster.client)
    assert s3.computed["count"] < s3.tasks["count"]
    fresh = s3.run()
    assert counted(updated) == counted(fresh)
    assert counted(updated.where(side="a")) == counted(fresh.where(side="a"))
    np.testing.assert_allclose(updated.vectors[:], fresh.vectors[:], atol=1e-3)


def test_s3_for_the_corpus_and_the_output(s3):
    local = results(s3.run())
    assert results(s3.run(s3.remote)) == local
    store = Store(s3.remote["output"], s3.remote["storage_options"])
    [chunk] = s3.fs.glob(f"{s3.bucket}/corpus/out/vectors/*/data.zarr/vectors/c.0.0")
    s3.fs.pipe(chunk, s3.fs.cat(chunk)[::-1])
    assert len(upkeep.verify(store)["damaged"]) == 1
    assert upkeep.clean(store)["freed_bytes"] > 0
    assert results(s3.run(s3.remote)) == local
    assert s3.computed == {"vectors": 1}
    assert "t0w" in s3.cli("neighbors", "config.yaml", "t0w0").stdout

    with lock.locked(store), pytest.raises(BusyError, match=f"process {os.getpid()}"):
        s3.run(s3.remote)
    assert [store.create("tallyvec-leases/99.json", b"") for _ in range(2)] == [True, False]


def test_a_missing_bucket_is_a_clear_error(s3):
    with pytest.raises(tallyvec.InputError, match="matches no file"):
        s3.run(s3.remote | {"corpus.paths": "s3://no-such-bucket/x"})
    with pytest.raises(tallyvec.TallyvecError, match="no-such-bucket"):
        s3.run(s3.remote | {"output": "s3://no-such-bucket/x"})


def test_a_cluster_on_s3_with_a_worker_killed_and_another_joining(s3, cluster):
    died = s3.folder / "died"
    s3.write("dying.py", DYING.format(flag=str(died)))
    s3.config(s3.remote | {"tokenize.tokenizer": "dying:split", "compute.scheduler": str(cluster.file)})
    run = s3.start("run", "--until", "reduce")
    try:
        wait_until(lambda: died.exists() or run.poll() is not None)
        cluster.add_worker(wait=False)  # the only worker is dead, so the run ends on this one or not at all
        _, messages = run.communicate(timeout=180)
    finally:
        run.kill()
    assert (run.returncode, died.exists()) == (0, True), messages
    assert counted(tallyvec.open(s3.remote["output"], s3.remote["storage_options"])) == counted(s3.count())
    stored = s3.fs.cat(s3.fs.find(f"{s3.bucket}/corpus/out"))
    assert SECRET not in messages + cluster.log() + str(stored)


def test_workers_that_cannot_do_the_run_are_reported_first(project, cluster, tmp_path):
    project.write("corpus/a.txt", "a b")
    fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/a.txt", b"a b")  # only this process sees these
    with pytest.raises(tallyvec.ConfigError, match=r"Worker tcp://127.*cannot see the corpus file"):
        project.run({"corpus.paths": f"memory://{tmp_path.name}/a.txt"}, client=cluster.client)
    with pytest.raises(tallyvec.ConfigError, match="cannot see the output"):
        project.run({"output": f"memory://{tmp_path.name}/out"}, client=cluster.client)

    project.write("old/tallyvec/__init__.py", "__version__ = '0.0.1'")
    small = cluster.add_worker(memory="300MB")
    with pytest.raises(tallyvec.ConfigError, match="least that would do"):
        project.run(client=cluster.client)
    cluster.remove(small)
    assert not project.stored("tokenize/**/*")

    old = cluster.add_worker(PYTHONPATH=str(tmp_path / "old"))
    said = project.cli("run", project.config({"compute.scheduler": str(cluster.file)}), "--until", "vocab").stderr
    assert re.search(r"retiring the worker tcp://127\S+, as its tallyvec is 0\.0\.1", said)
    old.wait(30)


def test_files_and_web_urls_mixed(project, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    project.write("corpus/a.txt", "local words")
    project.write("site/b.txt", topic_corpus(lines=100))
    with zipfile.ZipFile(project.folder / "site/text8.zip", "w") as archive:
        archive.writestr("text8", "zipped words")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project.folder / "site")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        site = f"http://reader:{SECRET}@127.0.0.1:{server.server_port}"
        model = project.count(
            {
                "corpus.paths": ["corpus", f"{site}/b.txt?token={SECRET}", f"{site}/text8.zip"],
                "corpus.shard_size": "1KB",
            }
        )
        with pytest.raises(tallyvec.InputError, match="matches no file") as error:
            project.count({"corpus.paths": f"{site}/absent.txt"})
        server.shutdown()
    assert counted(model) == counted(project.count({"corpus.paths": ["corpus", "site"], "output": "local"}))
    assert SECRET not in str(error.value) + str([path.read_bytes() for path in project.stored()])
