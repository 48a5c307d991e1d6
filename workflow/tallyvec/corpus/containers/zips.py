"""These functions read the chosen members of a zip, and check its directory."""

import contextlib
import logging
import zipfile
from collections.abc import Iterator
from typing import IO

from tallyvec.corpus.files.archive_members import MemberChoice, member_path, zip_member_name
from tallyvec.errors import InputError

logger = logging.getLogger(__name__)

_MEMBER_SIGNATURE = b"PK\x03\x04"
_DIRECTORY_SIGNATURE = b"PK\x01\x02"


def zip_members(
    file: IO[bytes], name: str, choice: MemberChoice, encoding: str, indices: range | None
) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield each member to read among those `indices`, with its name. Of two with one path, the later counts."""
    file.seek(0)
    starts_with_a_member = file.read(len(_MEMBER_SIGNATURE)) == _MEMBER_SIGNATURE
    with zipfile.ZipFile(file) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError(f"{name} is a binary office document. Save it as text or CSV, or leave it out.")
        entries = archive.infolist()
        _check_directory(entries, starts_with_a_member)
        names = {each: zip_member_name(each.orig_filename, each.flag_bits, each.extra, encoding) for each in entries}
        latest = {member_path(names[entry]): entry for entry in entries if not names[entry].endswith("/")}

        def open_member(entry: zipfile.ZipInfo) -> IO[bytes]:
            try:
                return archive.open(entry)
            except RuntimeError:
                raise InputError(
                    f"{name}/{names[entry]} is encrypted or has a rare compression. Unpack the archive first."
                ) from None

        wanted = {latest[path] for path in choice.among(name, latest, lambda path: open_member(latest[path]).read())}
        for entry in entries[indices.start : indices.stop] if indices else entries:
            if entry in wanted:
                with open_member(entry) as member:
                    yield f"{name}/{names[entry]}", member
            else:
                # Damage may have given it that name. Opening it compares the name with the member's own header.
                with contextlib.suppress(RuntimeError):
                    archive.open(entry).close()
                logger.debug("%s/%s: left out, as hidden, unwanted, replaced or a folder", name, names[entry])


def _check_directory(entries: list[zipfile.ZipInfo], starts_with_a_member: bool) -> None:
    """Raise if the directory hides a member. It has no checksum, and zipfile does not notice."""
    if starts_with_a_member and all(entry.header_offset for entry in entries):
        raise zipfile.BadZipFile("its directory leaves out the first member")
    for entry in entries:
        if _DIRECTORY_SIGNATURE in entry.comment or _DIRECTORY_SIGNATURE in entry.extra:
            raise zipfile.BadZipFile(f"the directory's entry for {entry.filename} runs over the next")
