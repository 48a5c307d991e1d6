"""Corpora over HTTP, from a server on 127.0.0.1 that can refuse, slow down and stall."""

import http.server
import logging
import threading
import time

import aiohttp
import pytest

from tallyvec import retries, urls
from tallyvec.config.file import load_config
from tallyvec.corpus.files.list_corpus import list_corpus
from tallyvec.corpus.files.open_file import open_file, open_location
from tallyvec.corpus.files.remote_errors import retry_remote
from tallyvec.errors import InputError, StorageError

SECRET = "dummy-secret-52be"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        site = self.server
        site.requests.append(self.headers)
        status = site.statuses.pop(0) if site.statuses else 200
        self.send_response(status)
        for name, value in site.headers.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(site.text) if status == 200 else 0))
        self.end_headers()
        return status

    def do_GET(self):
        if self.do_HEAD() == 200:
            for byte in self.server.text:
                time.sleep(self.server.pause)
                self.wfile.write(bytes([byte]))

    def log_message(self, *_):
        pass


class Site(http.server.ThreadingHTTPServer):
    text = b"old words"
    pause = 0.0  # seconds before each byte

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.statuses = []  # of the next answers
        self.headers = {}
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/a.txt?token={SECRET}"

    def handle_error(self, *_):
        """A client may hang up."""


@pytest.fixture
def site(project, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(retries, "RETRY_PAUSES", (0, 0))
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        project.settings["corpus.paths"] = site.url
        yield site
        site.shutdown()


def listed(project):
    return list_corpus(load_config(project.config())).files


def read(file):
    with open_file(file, {}) as raw:
        return raw.read()


def test_a_changed_page_without_a_stamp_is_read_again(project, site):
    assert project.run(until="vocab").words == ["old", "words"]
    site.text = b"new words"
    assert project.run(until="vocab").words == ["new", "words"]
    project.run(until="vocab")
    assert not project.computed


def test_a_page_with_a_stamp_is_not_fetched_to_list_it(project, site):
    site.headers["ETag"] = '"1"'
    assert [file.version for file in listed(project)] == ['"1"']
    assert len(site.requests) == 1


@pytest.mark.parametrize("status", [401, 403, 429, 503])
def test_a_status_is_named_when_listing_and_when_reading(project, site, status):
    [file] = listed(project)
    is_retried = status in (429, 503)
    for action in (lambda: listed(project), lambda: read(file)):
        site.statuses = [status] * 99
        with pytest.raises(StorageError if is_retried else InputError, match=f"HTTP {status}") as error:
            action()
        assert SECRET not in str(error.value)
        assert (99 - len(site.statuses) > 2) == is_retried  # one try is at most a HEAD and a GET


@pytest.mark.parametrize("status", [429, 503])
def test_a_transient_status_is_retried_after_the_wait_that_it_asks_for(project, site, status, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    site.headers["Retry-After"] = "7"
    site.statuses = [status] * 2
    [file] = listed(project)
    site.statuses = [status]
    assert read(file) == site.text
    assert waits.count(7) == 2


def test_a_long_wait_is_left_to_the_user(project, site):
    site.headers["Retry-After"] = "3600"
    site.statuses = [429] * 2
    with pytest.raises(StorageError, match="3,600 seconds"):
        listed(project)


def test_a_server_that_is_down_is_not_a_missing_file(project, site):
    site.shutdown()
    site.server_close()
    with pytest.raises(StorageError, match="Cannot connect"):
        listed(project)


def test_a_slow_download_has_no_deadline(site, monkeypatch):
    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=0.1))
    site.pause = 0.04
    with open_location(site.url, {"headers": {"X-Session": "new"}}) as raw:  # other options, so another session
        assert raw.read() == site.text


class HangingUp(Handler):
    """Sends at most three new bytes on each connection."""

    def do_GET(self):
        site = self.server
        site.requests.append(self.headers)
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        start = asked if site.takes_ranges else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(site.text) - start))
        self.end_headers()
        self.wfile.write(site.text[start : min(asked + 3, site.most)])
        time.sleep(0.1)


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_download_goes_on_where_the_server_hung_up(project, site, takes_ranges):
    site.headers["ETag"] = '"1"'
    [file] = listed(project)
    site.RequestHandlerClass, site.takes_ranges, site.most = HangingUp, takes_ranges, len(site.text)
    site.requests.clear()
    with open_file(file, {"headers": {"X-Key": "k"}}) as raw:
        assert raw.read() == site.text
    assert {request["X-Key"] for request in site.requests} == {"k"}
    site.most = 4
    with pytest.raises(ConnectionError):
        read(file)


def test_a_stalled_download_times_out(site, monkeypatch):
    site.pause = 5
    monkeypatch.setattr(urls, "STALL_SECONDS", 0.5)
    with open_location(site.url, {}) as raw, pytest.raises(ConnectionError, match="Timeout"):
        raw.read()


def test_a_missing_file_is_named_with_its_status(site):
    site.statuses = [404]
    with pytest.raises(FileNotFoundError, match="HTTP 404"):
        open_location(site.url, {})


def test_a_retry_is_logged_without_secrets(caplog):
    caplog.set_level(logging.INFO, "tallyvec.corpus")
    failures = [ConnectionResetError(f"reset for {SECRET}")]

    def fail_once():
        if failures:
            raise failures.pop()

    retry_remote(fail_once, "a.txt", {"secret": SECRET})
    assert "Trying again" in caplog.text
    assert SECRET not in caplog.text


def test_the_secret_in_a_stop_lists_url_is_not_stored(project, site):
    site.text = b"old"
    project.write("a.txt", "old words")
    assert project.run({"corpus.paths": "a.txt", "vocab.stopwords": site.url}, until="vocab").words == ["words"]
    assert not [path for path in project.stored() if SECRET.encode() in path.read_bytes()]


def test_cookies_a_proxy_and_limits_reach_the_http_client(site):
    site.headers = {f"X-{number}": "1" for number in range(200)}  # more than aiohttp takes by default
    proxy = f"http://127.0.0.1:{site.server_port}"
    options = {"cookies": {"a": "b"}, "proxy": proxy, "ssl": False, "timeout": 5, "max_headers": 300}
    with Site() as silent, open_location(silent.url, options) as raw:  # so only the proxy can answer
        assert raw.read() == site.text
    assert [request["Cookie"] for request in site.requests] == ["a=b"]


def test_only_http_options_reach_the_http_client(project, site):
    s3 = {"key": "dummy-key", "secret": SECRET, "anon": False}
    client = {"endpoint_url": "http://127.0.0.1:1", "headers": {"X-Client": "1"}}
    options = s3 | {"client_kwargs": client, "headers": {"X-Request": "2"}, "allow_redirects": True}
    assert project.run({"storage_options": options}, until="vocab").words == ["old", "words"]
    assert {(request["X-Client"], request["X-Request"]) for request in site.requests} == {("1", "2")}
