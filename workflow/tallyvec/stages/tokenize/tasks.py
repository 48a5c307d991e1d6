"""The tasks that tokenize the corpus."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from tallyvec.corpus.containers.block_file import joined
from tallyvec.corpus.files.source import SourceFile
from tallyvec.corpus.formats.bad_records import Notes
from tallyvec.corpus.formats.places import Trail
from tallyvec.corpus.memory_limit import NoRoomError, WindowError
from tallyvec.corpus.reading.frames import parsed
from tallyvec.corpus.reading.shard_text import Reader
from tallyvec.corpus.reading.shards import Shard
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.corpus.tokenizers.spacing import Spacing
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.task import Context
from tallyvec.stages.tokenize.parts import Part, PartWriter
from tallyvec.store.arrays import ZarrArray

_SEGMENTED_STEP = 1 << 14  # a segmenter takes about a second over these bytes
_NEARLY_ALL = 0.95  # the most that a task claims to have done, as the size of its text is a guess


@dataclass(frozen=True)
class Shortfall:
    """Something that a task had no room for."""

    place: str
    cause: str
    remedy: str
    lack: int  # the bytes by which its room was too small


@dataclass(frozen=True)
class Piece:
    """A part of a stream, stored by the task that unpacks it."""

    number: int
    checksum: int  # of its frames
    size: int  # of those
    file_bytes: int  # that were read for it

    @property
    def identity(self) -> tuple[int, int]:
        return self.number, self.checksum


@dataclass(frozen=True)
class Reading:
    """What came of a task."""

    parts: list[Part] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)  # that a stream was unpacked into
    tokens: int = 0
    overlong: int = 0  # tokens
    spacing: Spacing = field(default_factory=Spacing)
    notes: Notes = field(default_factory=Notes)
    shortfall: Shortfall | None = None  # where it gave up
    lines: int | None = None  # of a span; an earlier release did not count them


@dataclass(frozen=True)
class Split:
    """A shard to its parts."""

    path: str
    shard: Shard
    reader: Reader
    tokenizer: Tokenizer
    rule: SliceRule | None = None

    @property
    def file_bytes(self) -> int:
        return self.shard.file_bytes

    def run(self, context: Context) -> Reading:
        def split(notes: Notes) -> Reading:
            trail = Trail()
            return _split(context, self, self.reader.read(self.shard, notes, trail), trail, self.shard.text_bytes)

        return noting(self.reader, split)


@dataclass(frozen=True)
class SplitPiece:
    path: str
    piece: Piece
    stored: str
    file: SourceFile
    reader: Reader
    tokenizer: Tokenizer
    rule: SliceRule | None = None

    @property
    def file_bytes(self) -> int:
        """The other half stands for the unpacking."""
        return self.piece.file_bytes // 2

    def run(self, context: Context) -> Reading:
        def split(notes: Notes) -> Reading:
            chunks = ZarrArray.open(context.store, self.stored).chunks(context.store)
            trail = Trail()
            text = parsed(joined(chunk.tobytes() for chunk in chunks), self.reader, self.file, notes, trail)
            return _split(context, self, text, trail, self.piece.size)

        return noting(self.reader, split)


def noting(reader: Reader, read: Callable[[Notes], Reading]) -> Reading:
    notes = Notes()
    try:
        return replace(read(notes), notes=notes)
    except NoRoomError as error:
        room = reader.window_room if isinstance(error, WindowError) else reader.room
        return Reading(shortfall=Shortfall(error.place, error.cause, error.remedy, max(1, error.need - room)))


def _split(
    context: Context, task: Split | SplitPiece, text: Iterator[bytes], trail: Trail, likely_bytes: int
) -> Reading:
    tokenizer = task.tokenizer

    def watched() -> Iterator[bytes]:
        done = 0
        for block in text:
            context.check_stop()
            step = _SEGMENTED_STEP if tokenizer.segmenter else max(1, len(block))
            for start in range(0, len(block), step):
                context.tell_share(min(_NEARLY_ALL, (done + start) / max(1, likely_bytes)))
                yield block[start : start + step]
            done += len(block)

    writer = PartWriter(context, task.path, trail, task.rule)
    spacing = Spacing()
    writer.write(tokenizer.tokens(watched(), spacing, marks=True))
    tokens = sum(part.tokens for part in writer.parts)
    return Reading(writer.parts, tokens=tokens, overlong=writer.overlong, spacing=spacing, lines=trail.lines)
