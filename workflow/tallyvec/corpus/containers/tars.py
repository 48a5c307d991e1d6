"""The members of a tar that are to be read.

A tar has no directory. Where its headers can be read beforehand at little cost, it is treated as a zip is. A large
compressed tar would have to be unpacked twice for that, so it is read in one pass, and checked at its end.
"""

import itertools
import logging
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, cast

from tallyvec.corpus.containers.block_file import blocks_of, joined, read_range
from tallyvec.corpus.files.archived import MemberChoice, member_path
from tallyvec.corpus.files.member_names import decoded_name
from tallyvec.errors import InputError
from tallyvec.sizes import MB

logger = logging.getLogger(__name__)

SMALL_TAR = 4 * MB  # unpacked; such a one is held in memory, where its headers can be read beforehand
_MOST_HEADERS_AHEAD = 20_000  # about a second's work, which a preview or a plan must wait for
_ASIDE_IN_MEMORY = 1 * MB  # of the members that wait for the end; more go to the temporary folder
_BLOCK_BYTES = 1 << 16


def tar_members(file: IO[bytes], name: str, choice: MemberChoice, encoding: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Each with its name. Of two with one path, the later is the file, as after `tar --update`."""
    mode = "r:" if file.seekable() else "r|"
    with tarfile.open(fileobj=file, mode=mode, encoding="utf-8") as archive:  # type: ignore[call-overload]
        tar = _Tar(archive, name, choice, encoding)
        entries = tar.regular_files()
        most_ahead = _MOST_HEADERS_AHEAD if file.seekable() else 0
        ahead = list(itertools.islice(entries, most_ahead))
        chosen = tar.chosen(ahead) if len(ahead) < most_ahead else tar.in_one_pass(itertools.chain(ahead, entries))
        for member, content in chosen:
            yield f"{name}/{member}", content


@dataclass(frozen=True)
class _Tar:
    archive: tarfile.TarFile
    name: str
    choice: MemberChoice
    encoding: str

    def regular_files(self) -> Iterator[tarfile.TarInfo]:
        for entry in iter(self.archive.next, None):
            self.archive.members.clear()  # type: ignore[attr-defined]  # tarfile would keep every header
            if entry.isfile():
                entry.name = decoded_name(entry.name.encode("utf-8", "surrogateescape"), self.encoding)
                yield entry
            elif not entry.isdir():
                logger.debug("%s/%s: left out, as no regular file", self.name, entry.name)
        self._check_end()

    def chosen(self, entries: list[tarfile.TarInfo]) -> Iterator[tuple[str, IO[bytes]]]:
        """Of all its entries."""
        latest = {member_path(entry.name): entry for entry in entries}
        paths = self.choice.among(self.name, latest, lambda path: self._content(latest[path]).read())
        wanted = {latest[path] for path in paths}
        return ((entry.name, self._content(entry)) for entry in entries if entry in wanted)

    def in_one_pass(self, entries: Iterable[tarfile.TarInfo]) -> Iterator[tuple[str, IO[bytes]]]:
        """A member that may be metadata is set aside until the others are known."""
        is_given: dict[str, bool] = {}  # by path, for all members
        aside: dict[str, tuple[str, int, int]] = {}  # each one's name, and its start and end in the copy
        with tempfile.SpooledTemporaryFile(_ASIDE_IN_MEMORY) as copy:
            for entry in entries:
                path = member_path(entry.name)
                if is_given.setdefault(path, False):
                    raise self._found_too_late(path, "stands in the archive twice")
                if self.choice.depends_on_others(path):
                    aside[path] = (entry.name, copy.tell(), copy.tell() + entry.size)
                    shutil.copyfileobj(self._content(entry), copy)
                elif not self.choice.rules_out(path):
                    is_given[path] = True
                    yield entry.name, self._content(entry)

            def copied(path: str) -> IO[bytes]:
                _, start, stop = aside[path]
                return joined(read_range(copy, start, stop, _BLOCK_BYTES))

            paths = sorted(self.choice.enough_of(is_given))
            wanted = self.choice.among(self.name, paths, lambda path: copied(path).read())
            if unwanted := next((path for path in paths if is_given[path] and path not in wanted), None):
                raise self._found_too_late(unwanted, "is not in its dataset's own list of files")
            yield from ((name, copied(path)) for path, (name, _, _) in aside.items() if path in wanted)

    def _content(self, entry: tarfile.TarInfo) -> IO[bytes]:
        return cast(IO[bytes], self.archive.extractfile(entry))

    def _check_end(self) -> None:
        """tarfile takes any header that it cannot read for the end. Zeros follow the true end, and nothing else."""
        has_mark = False
        for rest in blocks_of(cast(IO[bytes], self.archive.fileobj), _BLOCK_BYTES):  # on to a compression's checksum
            if rest.strip(b"\0"):
                raise tarfile.ReadError(f"a bad header at byte {self.archive.offset:,}, or a second archive joined on")
            has_mark = True
        if not has_mark:
            raise EOFError("the end-of-archive mark is missing")

    def _found_too_late(self, path: str, cause: str) -> InputError:
        return InputError(
            f"{self.name}/{path} {cause}. A tar of this size is read in one pass, so that showed too late to leave it "
            "out. Unpack the archive, and give corpus.paths the folder."
        )
