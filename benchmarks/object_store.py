"""An S3 server on loopback that counts its requests, and can answer each one late, as a distant store does.

with object_store(delay=0.025) as s3:
    tallyvec.run({"corpus": ..., "output": s3.url("run"), "storage_options": s3.options})
    print(s3.take().table())
"""

import contextlib
import io
import json
import logging
import os
import re
import subprocess
import sys
import threading
import time
import urllib.parse
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from typing import Any

HOST = "127.0.0.1"
BUCKET = "bench"
TOP = "(top)"  # in place of a stage: the manifest, the holder and the leases
_CONTROL = "/_control"  # no bucket can have this name
_ENVIRONMENT = {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": HOST}


@dataclass(frozen=True)
class Request:
    method: str  # GET, HEAD, PUT, POST, LIST or DELETE
    key: str  # within its output; for a batch of deletes, the first
    bytes: int  # of its body and its answer's
    started: float  # on the server's clock, in seconds
    ended: float

    @property
    def stage(self) -> str:
        """The stage whose folder it touches, whichever stage's task sent it."""
        folder = self.key.partition("/")[0]
        return folder if folder.isalpha() else TOP


@dataclass(frozen=True)
class Traffic:
    log: list[Request]

    @property
    def requests(self) -> int:
        return len(self.log)

    @property
    def bytes(self) -> int:
        return sum(request.bytes for request in self.log)

    def only(self, *, stage: str | None = None, method: str | None = None) -> "Traffic":
        return Traffic([each for each in self.log if stage in (None, each.stage) and method in (None, each.method)])

    def by_stage(self) -> dict[str, "Traffic"]:
        return {stage: self.only(stage=stage) for stage in Counter(request.stage for request in self.log)}

    def by_method(self) -> dict[str, "Traffic"]:
        return {method: self.only(method=method) for method in sorted({request.method for request in self.log})}

    def table(self) -> str:
        """In Markdown: a row a stage, and a column a method."""
        methods = list(self.by_method())
        rows = [["stage", *methods, "requests", "MB"], ["---"] * (len(methods) + 3)]
        for stage, own in (self.by_stage() | {"all": self}).items():
            counts = [str(own.only(method=method).requests) for method in methods]
            rows.append([stage, *counts, str(own.requests), f"{own.bytes / 1e6:.1f}"])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@dataclass(frozen=True)
class ObjectStore:
    endpoint: str

    @property
    def options(self) -> dict[str, str]:
        """A config's `storage_options`."""
        return {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": self.endpoint}

    def url(self, name: str = "run") -> str:
        """A config's `output`. The name has no slash."""
        return f"s3://{BUCKET}/{name}"

    def take(self) -> Traffic:
        """The requests since the last call."""
        return Traffic([Request(*fields) for fields in json.loads(self._ask("GET", _CONTROL))])

    def set_delay(self, seconds: float) -> None:
        self._ask("PUT", f"{_CONTROL}?{seconds}")

    def _ask(self, method: str, path: str) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(self.endpoint + path, method=method)) as answer:
            return answer.read()


@contextlib.contextmanager
def object_store(delay: float = 0.0) -> Iterator[ObjectStore]:
    """`delay` is in seconds. Start workers inside the block, so that they inherit its environment."""
    os.environ.update(_ENVIRONMENT)
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            store = ObjectStore(f"http://{HOST}:{int(server.stdout.readline())}")
            store._ask("PUT", f"/{BUCKET}")
            store.take()
            store.set_delay(delay)
            yield store
        finally:
            server.kill()


class _Front:
    """WSGI middleware. Each request has a thread, so their delays overlap."""

    def __init__(self, application: Callable[..., Any]) -> None:
        self._application = application
        self._delay = 0.0
        self._log: list[Request] = []
        self._turn = threading.Lock()  # moto's listings fail where a key is written meanwhile

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
        if environ["PATH_INFO"] == _CONTROL:
            start_response("200 OK", [])
            return [self._control(environ)]
        started = time.monotonic()
        length = int(environ.get("CONTENT_LENGTH") or 0)
        body = environ["wsgi.input"].read(length) if length else b""
        if len(body) < length:  # the client has gone; S3 stores nothing then, but moto would store the part
            start_response("400 Bad Request", [])
            return []
        if length:
            environ["wsgi.input"] = io.BytesIO(body)
        time.sleep(self._delay)
        with self._turn:
            answer = b"".join(self._application(environ, start_response))
            self._log.append(Request(*_describe(environ, body), len(body) + len(answer), started, time.monotonic()))
        return [answer]

    def _control(self, environ: dict[str, Any]) -> bytes:
        if environ["REQUEST_METHOD"] == "PUT":
            self._delay = float(environ["QUERY_STRING"])
            return b""
        with self._turn:
            log, self._log = self._log, []
        return json.dumps([astuple(request) for request in log]).encode()


def _describe(environ: dict[str, Any], body: bytes) -> tuple[str, str]:
    """A request's method, and its key within the output."""
    query = urllib.parse.parse_qs(environ["QUERY_STRING"], keep_blank_values=True)
    method = environ["REQUEST_METHOD"]
    key = environ["PATH_INFO"].removeprefix(f"/{BUCKET}/")
    if "list-type" in query:
        method = "LIST"
        key = query.get("prefix", [""])[0]
    elif "delete" in query:
        method = "DELETE"
        key = next(iter(re.findall(r"<Key>(.*?)</Key>", body.decode())), "")
    return method, key.partition("/")[2]


def _serve(host: str = HOST) -> None:
    from moto.server import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server(host, 0, _Front(create_backend_app("s3")), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()  # ends with the parent, however that ends


if __name__ == "__main__":
    _serve(*sys.argv[1:])
