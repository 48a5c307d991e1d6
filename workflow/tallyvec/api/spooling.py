"""A program's documents as a corpus file, which lies in the output, where every worker can read it.

The file is named by a hash of its content. So the same texts find their finished work, and others never do.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson

from tallyvec.errors import InputError
from tallyvec.model.documents import Document, as_text
from tallyvec.model.temporary import TemporaryFolder
from tallyvec.store.folder import Store
from tallyvec.store.layout import PARTIAL, SPOOL, SPOOL_PREFIX
from tallyvec.urls import filesystem

_MODIFIED = 10**9  # seconds since 1970: a file's time is part of its identity, so it is always the same
_SURROGATES = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Spool:
    location: str
    longest_record: int  # bytes
    has_token_lists: bool


@contextlib.contextmanager
def spooled(documents: Iterable[Document], store: Store) -> Iterator[Spool]:
    with contextlib.ExitStack() as stack:
        folder = store.url if store.is_local else stack.enter_context(TemporaryFolder()).path
        draft = Path(folder, f".{SPOOL_PREFIX}{os.urandom(4).hex()}{PARTIAL}")
        stack.callback(_remove, draft)
        records = _Records(documents)
        _write(records, draft, Store(folder))
        name = f"{SPOOL_PREFIX}{records.hash.hexdigest()[:32]}.jsonl"
        stack.enter_context((_moved if store.is_local else _uploaded)(draft, store, name))
        yield Spool(f"{store.url.rstrip('/')}/{name}", records.longest, records.has_token_lists)


class _Records:
    """Documents as JSON Lines, which keep an item whole whatever it holds."""

    def __init__(self, documents: Iterable[Document]) -> None:
        self._documents = documents
        self.hash = hashlib.sha256()
        self.longest = 0
        self.has_token_lists = False

    def __iter__(self) -> Iterator[bytes]:
        has_text = False
        for document in self._documents:
            if (text := as_text(document)) is None:
                continue
            self.has_token_lists = isinstance(document, list)  # all are of one kind
            has_text = has_text or bool(text.strip())
            record = _record(text)
            self.hash.update(record)
            self.longest = max(self.longest, len(record))
            yield record
        if not has_text:
            raise InputError("texts holds no text: it is empty, or all missing or blank. A generator can be read once.")


def _record(text: str) -> bytes:
    try:
        return orjson.dumps({"text": text}, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # half of a surrogate pair, which in a file is read as a space too
        return orjson.dumps({"text": _SURROGATES.sub(" ", text)}, option=orjson.OPT_APPEND_NEWLINE)


def _write(records: Iterable[bytes], draft: Path, store: Store) -> None:
    """An OSError of the user's generator is not one of the output's, and is left as it is."""
    with _writing(store):
        draft.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("wb")
    try:
        for record in records:
            try:
                file.write(record)
            except OSError as error:
                raise store.failure("write", draft.name, error) from None
    finally:
        with _writing(store):
            file.close()


@contextlib.contextmanager
def _moved(draft: Path, store: Store, name: str) -> Iterator[None]:
    path = Path(store.url, name)
    may_be_in_use = path.exists()  # by another fit, which then holds the output and refuses this one
    with _writing(store):
        os.utime(draft, (_MODIFIED, _MODIFIED))
        draft.replace(path)
    try:
        yield
        may_be_in_use = False
    finally:
        if not may_be_in_use:
            _remove(path)


@contextlib.contextmanager
def _uploaded(draft: Path, store: Store, name: str) -> Iterator[None]:
    """The file stays until other texts replace it: uploaded again, it might get another stamp."""
    with _writing(store):
        files, root = filesystem(store.url, store.options)
        path = f"{root.rstrip('/')}/{name}"
        files.invalidate_cache()
        if not (files.exists(path) and files.size(path) == draft.stat().st_size):
            if not files.async_impl:  # object stores have no folders, and would make a bucket
                files.makedirs(root, exist_ok=True)
            files.put_file(str(draft), path)
    _remove(draft)
    yield
    with contextlib.suppress(OSError):
        names = (each.rpartition("/")[2] for each in files.ls(root, detail=False))
        store.delete(each for each in names if each != name and SPOOL.fullmatch(each))


@contextlib.contextmanager
def _writing(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise store.failure("write", f"{SPOOL_PREFIX}*", error) from None


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
