"""Which members of an archive belong to the corpus: those that a folder with the same files would give."""

from tallyvec.config import CorpusConfig
from tallyvec.corpus.containers.members import Unpacking
from tallyvec.corpus.files.archived import members_left_out
from tallyvec.corpus.files.listing import Reason
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.faults import Doubt, Notes

_HOLDS_METADATA = "holds a dataset's metadata, such as a README or dataset_info.json, which was left out."


def unpacking(
    file: SourceFile, settings: CorpusConfig, notes: Notes, window_room: int, entries: range | None
) -> Unpacking:
    """How to unpack a file of the corpus. What is left out of it goes into `notes`."""

    def left_out(paths: list[str]) -> list[str]:
        found = members_left_out(file, paths)
        if any(each.reason == Reason.METADATA for each in found):
            notes.doubts.setdefault(_HOLDS_METADATA, Doubt(file.name, files=1))
        return [each.name for each in found]

    return Unpacking(window_room, entries, left_out)
