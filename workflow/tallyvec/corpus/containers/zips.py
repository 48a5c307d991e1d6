"""The members of a zip that are to be read."""

import contextlib
import logging
import zipfile
from collections.abc import Iterator
from typing import IO

from tallyvec.corpus.files.archived import MemberChoice, member_path
from tallyvec.corpus.files.member_names import zip_member_name
from tallyvec.errors import InputError

logger = logging.getLogger(__name__)

_MEMBER_MARK = b"PK\x03\x04"
_DIRECTORY_MARK = b"PK\x01\x02"


def zip_members(
    file: IO[bytes], name: str, choice: MemberChoice, encoding: str, share: range | None
) -> Iterator[tuple[str, IO[bytes]]]:
    """Each with its name. `share` numbers those that are asked for. Of two with one path, the later is the file."""
    file.seek(0)
    starts_with_a_member = file.read(len(_MEMBER_MARK)) == _MEMBER_MARK
    with zipfile.ZipFile(file) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(f"{name} is a binary office document. Save it as text or CSV, or leave it out.")
        entries = archive.infolist()
        _check_directory(entries, starts_with_a_member)
        names = {each: zip_member_name(each.orig_filename, each.flag_bits, each.extra, encoding) for each in entries}
        latest = {member_path(names[entry]): entry for entry in entries if not names[entry].endswith("/")}

        def opened(entry: zipfile.ZipInfo) -> IO[bytes]:
            try:
                return archive.open(entry)
            except (RuntimeError, NotImplementedError):
                raise InputError(
                    f"{name}/{names[entry]} is encrypted or has a rare compression. Unpack the archive first."
                ) from None

        wanted = {latest[path] for path in choice.among(name, latest, lambda path: opened(latest[path]).read())}
        for entry in entries[share.start : share.stop] if share else entries:
            if entry in wanted:
                with opened(entry) as member:
                    yield f"{name}/{names[entry]}", member
            else:
                # Damage may have given it that name. Opening it compares the name with the member's own header.
                with contextlib.suppress(RuntimeError, NotImplementedError):
                    archive.open(entry).close()
                logger.debug("%s/%s: left out, as hidden, unwanted, replaced or a folder", name, names[entry])


def _check_directory(entries: list[zipfile.ZipInfo], starts_with_a_member: bool) -> None:
    """The directory has no checksum, and zipfile does not notice members that are missing from it."""
    if starts_with_a_member and all(entry.header_offset for entry in entries):
        raise zipfile.BadZipFile("its directory leaves out the first member")
    for entry in entries:
        if _DIRECTORY_MARK in entry.comment or _DIRECTORY_MARK in entry.extra:
            raise zipfile.BadZipFile(f"the directory's entry for {entry.filename} runs over the next")
