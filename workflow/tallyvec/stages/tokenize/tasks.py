"""These tasks tokenize a shard, or a piece of a stream."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from tallyvec.corpus.containers.block_file import joined
from tallyvec.corpus.cut_points import gathered
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.context import Notes
from tallyvec.corpus.reading.parsing import TextBlock
from tallyvec.corpus.reading.pieces import read_piece
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import Shard
from tallyvec.corpus.slicing.rule import SliceRule
from tallyvec.corpus.tokenizers.text_checks import TextSigns
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.task import Context
from tallyvec.errors import ReaderMemoryError, ZstdWindowError
from tallyvec.schema.parts import Part
from tallyvec.stages.tokenize.content import FileHashes
from tallyvec.stages.tokenize.parts import PartWriter
from tallyvec.stages.tokenize.passages import PassageWriter
from tallyvec.store.arrays.dense import ZarrArray

_SEGMENTED_STEP = 1 << 14  # a segmenter takes about a second over these bytes
_NEARLY_ALL = 0.95  # the most progress that a task reports, since the size of its text is an estimate


@dataclass(frozen=True)
class Shortfall:
    """A shortfall describes something that a task could not read within its memory."""

    place: str
    cause: str
    remedy: str
    lack: int  # the further bytes that it needs


@dataclass(frozen=True)
class StreamPiece:
    """The task that unpacks a stream describes each piece that it stores with one of these."""

    number: int
    checksum: int
    size: int
    file_bytes: int  # that were read for it

    @property
    def identity(self) -> tuple[int, int]:
        return self.number, self.checksum


@dataclass(frozen=True)
class ShardOutcome:
    """Every task of this stage returns an outcome of this kind."""

    parts: list[Part] = field(default_factory=list)
    pieces: list[StreamPiece] = field(default_factory=list)  # that a stream was unpacked into
    tokens: int = 0
    overlong: int = 0  # tokens that were skipped
    spacing: TextSigns = field(default_factory=TextSigns)
    notes: Notes = field(default_factory=Notes)
    shortfall: Shortfall | None = None  # if the task gave up
    lines: int = 0  # in a byte range
    content: FileHashes = field(default_factory=FileHashes)


@dataclass(frozen=True)
class TaskSetup:
    """The tasks of one run share this setup, which says how they read text and how they tokenize it."""

    reader: ShardReader
    tokenizer: Tokenizer
    rule: SliceRule | None = None

    def outcome_of(self, read: Callable[[Notes], ShardOutcome]) -> ShardOutcome:
        """Call a function that reads text, and add its notes. Too little memory is an outcome, not an error."""
        notes = Notes()
        try:
            return replace(read(notes), notes=notes, lines=notes.lines)
        except ReaderMemoryError as error:
            memory = self.reader.window_memory if isinstance(error, ZstdWindowError) else self.reader.memory
            lack = max(1, error.need - memory)
            return ShardOutcome(shortfall=Shortfall(error.place, error.cause, error.remedy, lack))

    def write_parts(self, context: Context, path: str, blocks: Iterable[TextBlock], likely_bytes: int) -> ShardOutcome:
        """Tokenize blocks of text, and store them as parts."""
        passages = PassageWriter(self.reader.fields, self.rule)

        def texts() -> Iterator[bytes]:
            for block in blocks:
                context.check_stop()
                passages.expect(block)
                yield block.text

        def with_progress() -> Iterator[bytes]:
            done = 0
            for text in gathered(texts()):
                step = _SEGMENTED_STEP if self.tokenizer.segmenter else max(1, len(text))
                for start in range(0, len(text), step):
                    context.report_progress(min(_NEARLY_ALL, (done + start) / max(1, likely_bytes)))
                    yield text[start : start + step]
                done += len(text)

        writer = PartWriter(context, path, passages)
        signs = TextSigns()
        writer.write(self.tokenizer.tokens(with_progress(), signs, marks=True))
        tokens = sum(part.tokens for part in writer.parts)
        content = passages.content.result()
        return ShardOutcome(writer.parts, tokens=tokens, overlong=writer.overlong, spacing=signs, content=content)


@dataclass(frozen=True)
class TokenizeShard:
    path: str
    shard: Shard
    setup: TaskSetup

    @property
    def file_bytes(self) -> int:
        return self.shard.file_bytes

    def run(self, context: Context) -> ShardOutcome:
        def tokenize(notes: Notes) -> ShardOutcome:
            blocks = self.setup.reader.read(self.shard, notes)
            return self.setup.write_parts(context, self.path, blocks, self.shard.text_bytes)

        return self.setup.outcome_of(tokenize)


@dataclass(frozen=True)
class TokenizePiece:
    path: str
    piece: StreamPiece
    stored: str  # the path of the piece's array
    file: SourceFile
    setup: TaskSetup

    @property
    def file_bytes(self) -> int:
        """Return the task's share of the progress bar. The other half of its bytes counts for the unpacking."""
        return self.piece.file_bytes // 2

    def run(self, context: Context) -> ShardOutcome:
        def tokenize(notes: Notes) -> ShardOutcome:
            chunks = ZarrArray.open(context.store, self.stored).chunks(context.store)
            blocks = read_piece(joined(chunk.tobytes() for chunk in chunks), self.setup.reader, self.file, notes)
            return self.setup.write_parts(context, self.path, blocks, self.piece.size)

        return self.setup.outcome_of(tokenize)
