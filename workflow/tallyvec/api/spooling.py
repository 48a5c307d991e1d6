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

from tallyvec.errors import InputError, StorageError
from tallyvec.model.drafts import Draft
from tallyvec.model.stored.temporary import TemporaryFolder
from tallyvec.model.text.documents import Document, as_text
from tallyvec.store.folder import Store
from tallyvec.store.layout import SPOOL, SPOOL_PREFIX
from tallyvec.store.lock import Hold, holding
from tallyvec.urls import filesystem

_MODIFIED = 10**9  # seconds since 1970: a file's time is part of its identity, so it is always the same
_SURROGATES = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Spool:
    location: str
    longest_record: int  # bytes
    has_token_lists: bool
    hold: Hold  # on the output


@contextlib.contextmanager
def spooled(documents: Iterable[Document], store: Store, lease_seconds: float) -> Iterator[Spool]:
    """Hold the output, with the documents in it. Only the holder has such a file there, so any other is left over."""
    with contextlib.ExitStack() as stack:
        with _drafted(store) as draft:
            records = _Records(documents)
            _write(records, draft, Store(str(draft.parent)))
            name = f"{SPOOL_PREFIX}{records.hash.hexdigest()[:32]}.jsonl"
            hold = stack.enter_context(holding(store, lease_seconds))
            remove_texts(store)
            stack.callback(_remove_while_held, store, hold)
            with _writing(store):
                (_move if store.is_local else _upload)(draft, store, name)
        yield Spool(f"{store.url.rstrip('/')}/{name}", records.longest, records.has_token_lists, hold)


def remove_texts(store: Store) -> None:
    """Delete the texts that `fit` put into an output. The caller must hold it."""
    if found := _spools_in(store):
        store.delete(found)
        if left := _spools_in(store):  # a bulk delete succeeds even where the store refuses a file
            raise StorageError(f"{store!r} refused to delete {left[0]}, which holds raw texts. Allow deleting there.")


def _spools_in(store: Store) -> list[str]:
    with _writing(store):
        if store.is_local:
            names = os.listdir(store.url)
        else:
            files, root = filesystem(store.url, store.options)
            files.invalidate_cache()
            names = [path.rpartition("/")[2] for path in files.ls(root, detail=False)]
    return list(filter(SPOOL.fullmatch, names))


def _remove_while_held(store: Store, hold: Hold) -> None:
    hold.check()  # if the lease ran out, the texts there are another run's
    remove_texts(store)


@contextlib.contextmanager
def _drafted(store: Store) -> Iterator[Path]:
    """A local place for the texts, until their hash is known."""
    if not store.is_local:
        with TemporaryFolder() as folder:
            yield Path(folder.path, "texts.jsonl")
        return
    with _writing(store):
        os.makedirs(store.url, exist_ok=True)
    draft = Draft(store.url)
    try:
        yield draft.path
    finally:
        draft.remove()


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


def _move(draft: Path, store: Store, name: str) -> None:
    os.utime(draft, (_MODIFIED, _MODIFIED))
    draft.replace(Path(store.url, name))


def _upload(draft: Path, store: Store, name: str) -> None:
    files, root = filesystem(store.url, store.options)
    files.put_file(str(draft), f"{root.rstrip('/')}/{name}")


@contextlib.contextmanager
def _writing(store: Store) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise store.failure("write", f"{SPOOL_PREFIX}*", error) from None
