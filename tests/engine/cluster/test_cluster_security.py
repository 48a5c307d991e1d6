"""A cluster's ports run no stranger's code, and storage keys do not cross a network in the clear."""

import json
import ssl
import urllib.error
import urllib.request
from types import SimpleNamespace

import distributed
import psutil
import pytest

import tallyvec
from tallyvec.config.file import load_config
from tallyvec.engine.cluster.launch.launcher import Launcher

KEYS = {"storage_options": {"key": "dummy", "secret": "hunter2"}}
ELSEWHERE = "tcp://scheduler.invalid:8786"


class WouldConnect(BaseException):
    pass


@pytest.fixture
def run(project, monkeypatch):
    """No client can be made, so nothing is sent and no name is looked up, whatever the code under test does."""

    def refuse(*_, **__):
        raise WouldConnect

    monkeypatch.setattr(distributed.Client, "__init__", refuse)
    monkeypatch.setattr(distributed.Client, "__del__", lambda _: None)
    project.write("corpus/a.txt", "a b")
    project.write("scheduler.json", json.dumps({"address": ELSEWHERE}))
    return lambda settings, client=None: tallyvec.run(project.config(settings), client=client, progress=False)


@pytest.mark.parametrize(
    "settings",
    [
        KEYS,
        KEYS | {"compute.scheduler": "scheduler.json"},
        KEYS | {"compute.scheduler": "tcp://127.0.0.1.invalid:8786"},
        {"corpus.storage_options": {"https": {"headers": {"Authorization": "hunter2"}}}},
        {"storage_options": {"password": 123}},
        {"storage_options": {"token": "hunter2"}},
        {"storage_options": {"endpoint_url": "https://me:hunter2@127.0.0.1"}},
        {"output": "memory://me:hunter2@host/out"},
    ],
)
def test_keys_are_refused_before_a_connection_without_tls(run, settings):
    with pytest.raises(tallyvec.ConfigError, match="allow_unencrypted_keys") as error:
        run({"compute.scheduler": ELSEWHERE} | settings)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"storage_options": {"anon": True, "client_kwargs": {"region_name": "eu-west-1"}}},
        {"storage_options": {"config_kwargs": {"signature_version": "s3v4", "s3": {"addressing_style": "path"}}}},
        {"storage_options": {"token": "google_default"}},
        KEYS | {"compute.allow_unencrypted_keys": True},
        KEYS | {"compute.scheduler": "tls://scheduler.invalid:8786"},
        KEYS | {"compute.scheduler": "tcp://127.0.0.1:8786"},
        KEYS | {"compute.scheduler": "tcp://[::1]:8786"},
    ],
)
def test_a_connection_that_exposes_no_key_or_is_allowed_goes_ahead(run, settings):
    with pytest.raises(WouldConnect):
        run({"compute.scheduler": ELSEWHERE} | settings)


@pytest.mark.parametrize(("reached_at", "listens_at"), [(ELSEWHERE, "tls://a.invalid"), ("tcp://127.0.0.1", ELSEWHERE)])
def test_keys_are_not_handed_to_a_users_client_without_tls(run, reached_at, listens_at):
    scheduler = SimpleNamespace(address=reached_at)
    client = SimpleNamespace(status="running", scheduler=scheduler, scheduler_info=lambda: {"address": listens_at})
    with pytest.raises(tallyvec.ConfigError, match=r"scheduler\.invalid.*allow_unencrypted_keys"):
        run(KEYS, client)


def listening(processes):
    return {each.laddr for process in processes for each in process.net_connections() if each.status == "LISTEN"}


@pytest.mark.slow
def test_a_local_clusters_ports_need_its_key_or_show_nothing(project):
    config = load_config(project.config({"compute.cluster": {"kind": "local", "cores": 1, "memory": "1GB"}}))
    launcher = Launcher(config)
    driver = psutil.Process()
    earlier = listening([driver, *driver.children(recursive=True)])
    try:
        client, _ = launcher.start(print)
        client.wait_for_workers(1, timeout=90)
        dask_addresses = [client.scheduler.address, *client.nthreads()]
        assert all(address.startswith("tls://") for address in dask_addresses)
        contexts = client.run(
            lambda dask_worker: dask_worker.security.get_listen_args("worker")["ssl_context"].verify_mode
        )
        assert list(contexts.values()) == [ssl.CERT_REQUIRED]
        with pytest.raises(OSError):
            distributed.Client(client.scheduler.address.replace("tls", "tcp"), timeout=1, set_as_default=False)

        ports = listening([driver, *driver.children(recursive=True)]) - earlier
        assert {host for host, _ in ports} == {"127.0.0.1"}
        web_ports = [port for host, port in ports if f"tls://{host}:{port}" not in dask_addresses]
        assert len(web_ports) == 2
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for port in web_ports:
            for page in ("info/main/logs.html", "json/identity.json"):
                with pytest.raises(urllib.error.HTTPError, match="404"):
                    direct.open(f"http://127.0.0.1:{port}/{page}")
    finally:
        launcher.close()
