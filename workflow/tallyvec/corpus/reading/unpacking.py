"""Unpacking a file of the corpus by its settings, and noting what was left out of it."""

from tallyvec.config.keys import CorpusConfig
from tallyvec.corpus.containers.members import Unpacking
from tallyvec.corpus.files.archived import MemberChoice
from tallyvec.corpus.files.listing import Listing, Reason
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.bad_records import Doubt, Notes

_TOLD = {
    Reason.METADATA: "holds a dataset's metadata, such as a README or dataset_info.json, which was left out.",
    Reason.UNLISTED: "holds files that their dataset's own list does not name, which were left out.",
}


def unpacking(
    file: SourceFile, settings: CorpusConfig, notes: Notes, window_room: int, entries: range | None
) -> Unpacking:
    def report(listing: Listing) -> None:
        for reason in sorted(_TOLD.keys() & {each.reason for each in listing.left_out}):
            notes.doubts.setdefault(_TOLD[reason], Doubt(file.name, files=1))
        if listing.exclusions:
            notes.excluding = sorted(listing.exclusions.used.union(notes.excluding))

    choice = MemberChoice(dict(file.overrides).get("exclude", ()), report)
    return Unpacking(window_room, entries, choice, settings.encoding)
