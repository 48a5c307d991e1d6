"""What a run folder on S3 needs beyond fsspec's common interface."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

_CONNECTIONS = 64  # botocore keeps 10, and makes further requests wait
_MOST_KEYS_IN_A_DELETE = 1000


def tuned_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Above a `max_concurrency` of 1, s3fs asks for each file's size before it reads it."""
    client = {"max_pool_connections": _CONNECTIONS, **(options.get("config_kwargs") or {})}
    return {"max_concurrency": 1, **options, "config_kwargs": client}


def delete_objects(fs: Any, root: str, keys: Sequence[str]) -> None:
    """Delete exactly these files below `root`. The `rm` of s3fs would take [, * and ? in a path for wildcards."""
    fs.connect().meta.events.register("before-sign.s3.DeleteObjects", _use_md5, unique_id="tallyvec-content-md5")
    bucket = fs.split_path(root)[0]
    objects = [{"Key": fs.split_path(f"{root}/{key}")[1]} for key in keys]
    for start in range(0, len(objects), _MOST_KEYS_IN_A_DELETE):
        batch = objects[start : start + _MOST_KEYS_IN_A_DELETE]
        fs.call_s3("delete_objects", Bucket=bucket, Delete={"Objects": batch, "Quiet": True})
    fs.invalidate_cache()


def _use_md5(request: Any, **_: Any) -> None:
    """Replace botocore's CRC-32 with Content-MD5, which Amazon also accepts and which MinIO and others require."""
    del request.headers["x-amz-checksum-crc32"], request.headers["x-amz-sdk-checksum-algorithm"]
    if "Content-MD5" not in request.headers:  # botocore sets it before version 1.36, and a retry is signed again
        digest = hashlib.md5(request.body, usedforsecurity=False).digest()
        request.headers["Content-MD5"] = base64.b64encode(digest).decode()
