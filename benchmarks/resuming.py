"""Planning and resuming an interrupted run of many shards, on S3 with 25 ms a request."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

import tallyvec
from measure import Bench
from object_store import ObjectStore, object_store
from tallyvec.api import planning, upkeep
from tallyvec.config.file import load_config
from tallyvec.store.folder import Store
from tallyvec.store.layout import MANIFEST, NodeFolder, is_receipt
from tallyvec.store.results import Receipt

SHARDS = 2000
DELAY = 0.025  # seconds
TARGET = 0.1  # of the time that reading the receipts one by one takes
_SHARD_BYTES = 1000
_SAMPLED_RECEIPTS = 100


def resuming(bench: Bench, shards: int = SHARDS) -> None:
    """The run was stopped just before the tokenize stage's result. The peer reads its receipts one by one."""
    corpus = bench.work / "shards.txt"
    with bench.corpus.open("rb") as whole:
        corpus.write_bytes(whole.read(shards * _SHARD_BYTES).rpartition(b" ")[0])
    local = bench.work / "shards"
    shutil.rmtree(local, ignore_errors=True)
    config = {"corpus": {"paths": str(corpus), "shard_size": _SHARD_BYTES}, "output": str(local)}
    tallyvec.run(config, until="tokenize", progress=False)

    with object_store() as s3:
        store = Store(s3.url(), s3.options)
        receipts = _upload_unfinished(local, store)
        config |= {"output": store.url, "storage_options": s3.options}
        s3.set_delay(DELAY)
        sample = receipts[:_SAMPLED_RECEIPTS]
        peer, _ = _cost(s3, lambda: [Receipt.read(store, key) for key in sample])
        peer *= len(receipts) / len(sample)
        actions: dict[str, Callable[[], object]] = {
            "status": lambda: upkeep.status(store),
            "plan": lambda: planning.plan(load_config(config), None),
            "resuming": lambda: tallyvec.run(config, until="tokenize", progress=False),
        }
        for name, action in actions.items():
            seconds, requests = _cost(s3, action)
            figures = f"{seconds:.1f} s, {requests:,} requests; its receipts one by one: {peer:.0f} s"
            what = f"{name}, {len(receipts):,} shards on S3"
            bench.report(what, f"{figures} ({seconds / peer:.2f}, at most {TARGET})", seconds / peer <= TARGET)


def _upload_unfinished(folder: Path, store: Store) -> list[str]:
    """Returns the receipts' keys."""
    local = Store(str(folder))
    keys = [key for key in local.listing("tokenize") if key != NodeFolder.containing(key).result]
    store.map(lambda key: store.write(key, local.read(key)), [MANIFEST, *keys])
    return list(filter(is_receipt, keys))


def _cost(s3: ObjectStore, action: Callable[[], object]) -> tuple[float, int]:
    """Seconds and requests."""
    s3.take()
    started = time.perf_counter()
    action()
    return time.perf_counter() - started, s3.take().requests
