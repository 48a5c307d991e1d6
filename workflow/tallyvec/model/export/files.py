"""Writing the files that the user asked for: whole or not at all, synced, and never over somebody else's."""

import contextlib
import errno
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tallyvec.corpus.files.datasets import cache_folder
from tallyvec.errors import ConfigError, StorageError
from tallyvec.model.drafts import Draft
from tallyvec.model.export.compression import compressing
from tallyvec.store.syncing import sync_file, sync_folders_above
from tallyvec.urls import is_url, redact

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
_WITH_OTHERS = " with others"  # ends the note of such a file


class _Output:
    """A file that is written under a passing name, and then put in its place."""

    def __init__(self, name: str) -> None:
        if is_url(name):
            raise ConfigError(f"{redact(name)}: give a local path, and copy the file from there.")
        self.name = name
        self._path = Path(os.path.realpath(os.path.expanduser(name)))
        self._draft: Draft | None = None
        self._note = cache_folder() / "written" / hashlib.sha256(os.fsencode(self._path)).hexdigest()

    def check(self, overwrite: bool) -> None:
        if not self._path.exists():
            return
        if not self._path.is_file():
            raise ConfigError(f"{self.name} is not a plain file. Give the name of a file to write.")
        if self._path.stat().st_size and not overwrite and not self._is_ours():
            raise ConfigError(
                f"{self.name} exists, and may not be tallyvec's own. Choose another name, or pass --overwrite."
            )

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._draft = Draft(self._path.parent)
            with self._draft.path.open("wb") as file, compressing(file, self.name) as stream:
                yield stream
            sync_file(self._draft.path)
        except OSError as error:
            remedy = "Free some space, or choose" if error.errno in _NO_SPACE else "Choose"
            raise StorageError(
                f"Cannot write {self.name}: {error.strerror or error}. {remedy} another place."
            ) from None

    def publish(self, is_alone: bool) -> None:
        assert self._draft
        self._draft.path.replace(self._path)
        sync_folders_above([self._path])
        with contextlib.suppress(OSError):
            self._note.parent.mkdir(parents=True, exist_ok=True)
            self._note.write_text(self._stamp() + ("" if is_alone else _WITH_OTHERS))

    def discard(self) -> None:
        if self._draft:
            self._draft.remove()

    def was_written_with_others(self) -> bool:
        return self._note.exists() and self._note.read_text() == self._stamp() + _WITH_OTHERS

    def _is_ours(self) -> bool:
        return self._note.exists() and self._note.read_text().removesuffix(_WITH_OTHERS) == self._stamp()

    def _stamp(self) -> str:
        status = self._path.stat()
        return f"{status.st_size} {status.st_mtime_ns}"


class Outputs:
    """Files that belong together, such as a matrix and its word list."""

    def __init__(self, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._outputs: list[_Output] = []
        self.open_files = contextlib.ExitStack()

    @property
    def names(self) -> list[str]:
        return [output.name for output in self._outputs]

    def create(self, name: str) -> IO[bytes]:
        output = _Output(name)
        output.check(self._overwrite)
        self._outputs.append(output)
        return self.open_files.enter_context(output.open())

    def publish(self) -> None:
        for done, output in enumerate(self._outputs):
            try:
                output.publish(is_alone=len(self._outputs) == 1)
            except OSError as error:
                raise _cannot_replace(output.name, error, replaced=self.names[:done]) from None

    def discard(self) -> None:
        for output in self._outputs:
            output.discard()


@contextlib.contextmanager
def creating_together(overwrite: bool) -> Iterator[Outputs]:
    """No file takes its place until all are whole and closed: Windows cannot move a file that is open."""
    outputs = Outputs(overwrite)
    try:
        with outputs.open_files:
            yield outputs
        outputs.publish()
    finally:
        outputs.discard()


@contextlib.contextmanager
def creating(name: str, overwrite: bool) -> Iterator[IO[bytes]]:
    with creating_together(overwrite) as outputs:
        yield outputs.create(name)


def was_written_with_others(name: str) -> bool:
    """Whether this user's cache says that a file, as it is, belongs together with another."""
    return _Output(name).was_written_with_others()


def _cannot_replace(name: str, error: OSError, replaced: list[str]) -> StorageError:
    remedy = "Choose another place."
    if isinstance(error, PermissionError):  # Windows gives the same error for both causes
        remedy = "Another program may have it open, or it is protected. Close it there, or choose another name."
    message = f"Cannot replace {name}: {error.strerror}. {remedy}"
    if replaced:
        message += f" It no longer matches what was just written: {', '.join(replaced)}."
    return StorageError(message)
