"""Run folders on S3 services that differ from Amazon's, and under names that look like patterns."""

import base64
import contextlib
import hashlib
import io
import logging
import shutil
import threading
import uuid
from types import SimpleNamespace

import fsspec
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

import tallyvec
from run_folders import command
from tallyvec.api import upkeep
from tallyvec.config.file import load_config
from tallyvec.corpus.files.list_corpus import list_corpus
from tallyvec.errors import BusyError
from tallyvec.store import lock
from tallyvec.store.backends.remote import RemoteBackend
from tallyvec.store.folder import Store


class Service:
    """Wraps moto. Like MinIO it wants Content-MD5 on a bulk delete, and like Backblaze it can refuse a condition."""

    def __init__(self):
        self.moto = DomainDispatcherApplication(create_backend_app)

    def __call__(self, request, respond):
        def refuse(status, code):
            respond(status, [("Content-Type", "application/xml")])
            return [f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()]

        body = request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        request["wsgi.input"] = io.BytesIO(body)
        self.queries.append(request["QUERY_STRING"])
        md5 = base64.b64encode(hashlib.md5(body).digest()).decode()
        if request["QUERY_STRING"] == "delete" and request.get("HTTP_CONTENT_MD5") != md5:
            return refuse("400 Bad Request", "MissingContentMD5")
        if self.conditions == "refused" and "HTTP_IF_NONE_MATCH" in request:
            return refuse("501 Not Implemented", "NotImplemented")
        if self.conditions == "ignored":
            request.pop("HTTP_IF_NONE_MATCH", None)
        return self.moto(request, respond)


@pytest.fixture(scope="module")
def server():
    server = make_server("127.0.0.1", 0, Service(), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()


@pytest.fixture
def s3(server, monkeypatch, caplog):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level(logging.ERROR, "werkzeug")
    server.app.conditions, server.app.queries = "honoured", []
    options = {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": f"http://127.0.0.1:{server.port}"}
    url = f"s3://{uuid.uuid4().hex}"
    fsspec.filesystem("s3", **options).mkdir(url)
    return SimpleNamespace(service=server.app, url=url, options=options, store=Store(f"{url}/out", options))


def check_that_clean_keeps_to_its_folder(project, url, name, options=None):
    project.write("corpus/a.txt", "a b c")
    project.run(until="vocab")
    stores = [Store(f"{url}/{each}", options) for each in ("w1", name)]
    for path in project.stored():
        key = path.relative_to(project.output).as_posix()
        for store in stores if key.startswith("tokenize/") else stores[1:]:
            store.write(key, path.read_bytes())
    before = stores[0].listing("tokenize")
    assert upkeep.clean(stores[1])["files"] == len(before) > 0
    assert [store.listing("tokenize") for store in stores] == [before, {}]
    assert tallyvec.open(stores[1].url, options).words == ["a", "b", "c"]


def test_clean_on_s3_takes_no_path_for_a_pattern(project, s3):
    check_that_clean_keeps_to_its_folder(project, s3.url, "w[1]", s3.options)


@pytest.mark.parametrize("name", ["w[1]", "w*", "w?"])
def test_clean_elsewhere_takes_no_path_for_a_pattern(project, tmp_path, name):
    check_that_clean_keeps_to_its_folder(project, f"memory://{tmp_path.name}", name)


@pytest.mark.parametrize("paths", ["texts", "texts/*.txt", "zip://*.txt::{folder}/all.zip"])
def test_the_configs_folder_is_no_pattern(project, paths):
    for folder, text in (("w1", "wrong words"), ("w[1]", "right words")):
        project.write(f"{folder}/texts/a.txt", text)
        shutil.make_archive(project.folder / folder / "all", "zip", project.folder / folder / "texts")
    project.folder /= "w[1]"
    assert project.run({"corpus.paths": paths.format(folder=project.folder)}, "vocab").words == ["right", "words"]


def test_init_takes_the_working_directory_for_no_pattern(project, monkeypatch):
    project.write("w1/a.txt", "wrong words")
    project.write("w[1]/a.txt", "right words")
    config = project.folder / "my.yaml"
    project.folder /= "w[1]"
    monkeypatch.chdir(project.folder)
    command("init", config, "--corpus", "*.txt")
    assert [file.name for file in list_corpus(load_config(config)).files] == ["w[1]/a.txt"]


def test_a_path_that_its_filesystem_would_cut_short_is_refused():
    class Parsing(fsspec.AbstractFileSystem):
        _strip_protocol = staticmethod(lambda url: fsspec.utils.infer_storage_options(url)["path"])  # as in SFTP's

    fsspec.register_implementation("parsing", Parsing, clobber=True)
    with pytest.raises(tallyvec.ConfigError, match="would end the path at the"):
        tallyvec.open("parsing://host/runs/w?1")


def test_more_files_than_one_request_may_delete(s3):
    keys = [f"svd/0123456789abcdef/data.zarr/u/c.{number}" for number in range(1002)]
    for key in keys[998:]:
        s3.store.write(key, b"a")
    s3.service.queries.clear()
    s3.store.delete(keys[:-1])
    assert s3.service.queries == ["delete", "delete"]
    assert list(s3.store.listing("svd")) == keys[-1:]


@pytest.mark.parametrize("conditions", ["honoured", "refused", "ignored"])
def test_a_lease_works_without_conditional_writes_and_warns_of_that(s3, conditions):
    s3.service.conditions = conditions
    warns = pytest.warns(tallyvec.TallyvecWarning, match="does not honour conditional writes")
    with contextlib.nullcontext() if conditions == "honoured" else warns, lock.locked(s3.store):
        assert lock.current_holder(s3.store)
    assert lock.current_holder(s3.store) is None


@pytest.mark.filterwarnings("ignore:.*conditional writes")
@pytest.mark.parametrize("conditions", ["honoured", "refused", "ignored"])
@pytest.mark.parametrize("step", range(2, 7))
def test_a_run_that_starts_between_two_requests_of_another_gets_no_share(remote, conditions, step, monkeypatch):
    holds, seen = [], []
    rival = lock.locked(remote)

    def intercept(verb):
        request = getattr(RemoteBackend, verb)

        def after_the_rival(*arguments, **options):
            seen.append(verb)
            if len(seen) == step:
                try:
                    holds.append(rival.__enter__())
                except BusyError:
                    seen.append("refused")
            if conditions != "honoured" and options.pop("exclusive", False) and conditions == "refused":
                raise NotImplementedError
            return request(*arguments, **options)

        monkeypatch.setattr(RemoteBackend, verb, after_the_rival)

    for verb in ("read", "write", "listing", "delete"):
        intercept(verb)
    try:
        with lock.locked(remote):
            assert "refused" in seen
    except BusyError:
        [hold] = holds
        assert lock.is_locked_by(remote, hold.token)
        assert lock.current_holder(remote)
        rival.__exit__(None, None, None)
    with lock.locked(remote):
        assert len(remote.listing("tallyvec-leases")) == 1
