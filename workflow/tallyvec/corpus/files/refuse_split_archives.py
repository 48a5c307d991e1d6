"""The parts of a split archive are refused, with the command that joins them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence

from tallyvec.corpus.files.source_file import ReadHead, SourceFile
from tallyvec.errors import InputError

_PART_END = re.compile(r"\.(?P<label>part[-_]?)?(?P<number>\d{2,4}|[a-z]{2})\Z")  # as `split` and 7-Zip number them
_RAR_END = re.compile(r"\.part(\d+)\.rar\Z", re.IGNORECASE)
_ZIP_END = re.compile(r"\.z\d\d+\Z", re.IGNORECASE)
_ARCHIVE_END = re.compile(r"\.(zip|7z|rar|tar|t?gz|t?bz2|t?xz|zstd?)\Z", re.IGNORECASE)
_ARCHIVE_START = re.compile(
    rb"(?s).{257}ustar|PK\x03\x04|7z\xbc\xaf|Rar!\x1a|\x1f\x8b\x08|BZh\d1AY&SY|\xfd7zXZ|\x28\xb5\x2f\xfd"
)
_SPLIT_ZIP_START = b"PK\x07\x08"
_EARLY_NUMBER = re.compile(r"(\D0\d+|aa)\Z")


def refuse_split_archives(files: Sequence[SourceFile], head_of: ReadHead) -> None:
    """Raise InputError if the files, which are sorted by name, hold a split archive. Only likely parts are opened."""
    series: dict[tuple[str, str], list[SourceFile]] = defaultdict(list)
    zips = {file.name.lower() for file in files if file.name.lower().endswith(".zip")}
    for file in files:
        if end := _RAR_END.search(file.name):
            first = f"{file.name[: end.start()]}.part{'1'.zfill(len(end[1]))}.rar"
            raise _refusal(file, f"Unpack them with `unrar x {_quoted(first)}`")
        if end := _ZIP_END.search(file.name):
            stem = file.name[: end.start()]
            if f"{stem.lower()}.zip" in zips or head_of(file).startswith(_SPLIT_ZIP_START):
                command = f"zip -s 0 {_quoted(f'{stem}.zip')} --out {_quoted(f'{stem}-joined.zip')}"
                raise _refusal(file, f"Join them, of which the .zip is the last, with `{command}`")
        elif end := _PART_END.search(file.name):
            symbol = "[0-9]" if end["number"].isdigit() else "[a-z]"
            series[file.name[: end.start()], f".{end['label'] or ''}{symbol * len(end['number'])}"].append(file)
    for (whole, ending), parts in series.items():
        if _is_split(whole, parts, head_of):
            name = _quoted(whole)
            remedy = f"Join them with `cat {name}{ending} > {name}`"
            if whole.lower().endswith((".7z", ".rar")):
                raise _refusal(parts[0], f"{remedy} and unpack that with `7z x {name}`")
            raise _refusal(parts[0], f"{remedy} (on Windows, `copy /b FIRST + SECOND + ... {name}`)")


def _is_split(whole: str, parts: Sequence[SourceFile], head_of: ReadHead) -> bool:
    if not _EARLY_NUMBER.search(parts[0].name):  # a suffix such as .gz or .en, or a year
        return False
    has_archive_name = _ARCHIVE_END.search(whole) is not None
    if len(parts) == 1:
        return has_archive_name
    starts_an_archive = has_archive_name or _ARCHIVE_START.match(head_of(parts[0]))
    return bool(starts_an_archive) and not _ARCHIVE_START.match(head_of(parts[1]))  # else each is a whole archive


def _refusal(file: SourceFile, remedy: str) -> InputError:
    return InputError(
        f"{file.name} is one part of a split archive, and the parts cannot be read one by one. "
        f"{remedy} in their folder. Then give corpus.paths the result in place of the parts."
    )


def _quoted(name: str) -> str:
    return shlex.quote(name.rpartition("/")[2])
