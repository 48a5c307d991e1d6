"""Stage 1: each shard of text to word ids. No later stage reads the corpus."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from tallyvec.config import Config
from tallyvec.corpus.containers.members import COMPRESSED_SUFFIX
from tallyvec.corpus.cuts import MAX_TOKEN_BYTES, WINDOW, first_edge, sliced
from tallyvec.corpus.files.access import SourceFile, list_files
from tallyvec.corpus.formats.faults import EXAMPLES, Skips
from tallyvec.corpus.formats.fields import RECORD_COPIES
from tallyvec.corpus.formats.parquet_batches import NoRoomError
from tallyvec.corpus.reading import Reader, format_by_name
from tallyvec.corpus.shards import Layout, Shard, cut_into_shards, surviving, text_bytes
from tallyvec.corpus.tokenizers.tokens import Spacing, Tokenizer
from tallyvec.engine.budget import slots_for
from tallyvec.engine.stage import Stage, Work
from tallyvec.errors import ConfigError, InputError, StorageError
from tallyvec.sizes import KB, MB, format_size
from tallyvec.stages.parts import Part, PartWriter
from tallyvec.store.arrays import Appender, ZarrArray
from tallyvec.store.documents import Json, digest
from tallyvec.store.folder import Store, with_retries
from tallyvec.urls import redact

SHARDS_PER_WORKER = 4
_TASK_MEMORY, _PARQUET_MEMORY, _UNPACKING_MEMORY = 80 * MB, 120 * MB, 70 * MB
_PYTHON_BYTES = {"segmenter": 200 * KB, "records": 150 * MB}  # from here on, processes repay their start
_PYTHON_FILES = 30_000
_UNSPACED_PER_TOKEN = 3.5  # segmented Chinese or Japanese has under 2
_SHORTFALL = "shortfall"  # the one fact of a task that gave up for want of room


class Tokenize(Stage):
    name, inputs, intermediate = "tokenize", (), True
    version = 2

    def __init__(self, config: Config, upstream: Mapping[str, Stage]) -> None:
        self.tokenizer = Tokenizer.of(config)
        self.reader = Reader(config.corpus, self.tokenizer.rule, config.corpus_options)
        self.files = list_files(config)
        self.text_bytes = sum(map(text_bytes, self.files))
        named = config.corpus.format
        self._formats = {format_by_name(file.name) for file in self.files} if named == "auto" else {named}
        self._is_packed = self.text_bytes > sum(file.size for file in self.files)
        super().__init__(config, upstream)
        # The folder is named without these, so that the shards which they leave alone stay in it.
        identities = [file.identity for file in self.files]
        self.fingerprint = digest(self.fingerprint, identities, config.corpus.max_record_size)

    def settings(self) -> Json:
        elsewhere = {"paths", "dataset", "shard_size", "max_record_size"}
        reading = self.config.corpus.model_dump(mode="json", exclude=elsewhere)
        segmenter = self.tokenizer.segmenter
        return super().settings() | reading | {"code": segmenter and segmenter.version()}

    @property
    def holds_gil(self) -> bool:
        if segmenter := self.tokenizer.segmenter:  # no other process can load a function of this script's
            return self.text_bytes > _PYTHON_BYTES["segmenter"] and not segmenter.name.startswith("__main__:")
        has_records = self._formats != {"text"} and self.text_bytes > _PYTHON_BYTES["records"]
        return has_records or len(self.files) > _PYTHON_FILES

    def least_room(self, words: int) -> int:
        corpus, segmenter = self.config.corpus, self.tokenizer.segmenter
        holds_records = self._formats != {"text"} or corpus.on_bad_record == "skip"
        return (
            _TASK_MEMORY
            + holds_records * RECORD_COPIES * min(corpus.max_record_size, self.text_bytes)
            + self._is_packed * min(_UNPACKING_MEMORY, self.text_bytes)
            + ("parquet" in self._formats) * _PARQUET_MEMORY
            + (segmenter.memory if segmenter else 0)
        )

    def shards(self, earlier: Json | None, room: int, slots: int) -> list[Shard]:
        """The shards of the earlier plan that still hold, and new ones for the other files."""
        kept = surviving(earlier["shards"], self.files) if earlier else []
        covered = {file for shard in kept for file in shard.files}
        fresh = [file for file in self.files if file not in covered]
        smallest, largest = (64 * KB, 2 * MB) if self.tokenizer.segmenter else (2 * MB, min(64 * MB, room // 4))
        fair = math.ceil(sum(map(text_bytes, fresh)) / (SHARDS_PER_WORKER * slots))
        size = self.config.corpus.shard_size or min(max(fair, smallest), largest)
        new = cut_into_shards(fresh, size, self._layout)
        limit = self.config.corpus.max_record_size
        # A shard that was read under a higher limit may hold a record that is now too large.
        kept = [replace(shard, record_limit=min(shard.record_limit, limit)) for shard in kept]
        return kept + [replace(shard, record_limit=limit) for shard in new]

    def _layout(self, file: SourceFile) -> Layout:
        try:
            return with_retries(lambda: self.reader.layout(file))
        except OSError as error:
            message = f"Reading {file.name} kept failing: {error}. Check the disk or the connection, then run again."
            raise StorageError(redact(message, self.reader.options)) from None

    def plan(self, work: Work) -> Json:
        return self.revise(work, {"shards": []})

    def revise(self, work: Work, plan: Json) -> Json:
        shards = [self._under_limit(work, shard) for shard in self.shards(plan, work.room, work.slots)]
        return {"shards": [shard.describe() for shard in shards], "task_memory": self.least_room(0)}

    def _under_limit(self, work: Work, shard: Shard) -> Shard:
        """The shard under the present limit on a record, unless it was finished under one that no record passed."""
        limit = self.config.corpus.max_record_size
        if shard.record_limit == limit:
            return shard
        path = f"{work.data}/{shard.name}"
        record = work.record(path)
        if not record or record["facts"].get("oversized") or _SHORTFALL in record["facts"]:
            return replace(shard, record_limit=limit)
        is_finished = work.is_done(path) or (shard.kind == "stream" and _are_tokenized(work, path, record["facts"]))
        return shard if is_finished else replace(shard, record_limit=limit)

    def execute(self, work: Work, plan: Json) -> Json:
        shards = surviving(plan["shards"], self.files)
        work.expected = len(shards)
        unpackings = {
            shard: Unpack(f"{work.data}/{shard.name}", f"{work.folder}/scratch/{shard.name}", shard, self.reader)
            for shard in shards
            if shard.kind == "stream"
        }
        unpacked = dict(zip(unpackings, self._unpack(work, list(unpackings.values())), strict=True))
        tasks: list[TokenizeShard | TokenizePiece] = []
        for shard in shards:
            if shard in unpacked:
                tasks += self._pieces(unpackings[shard], unpacked[shard])
            else:
                tasks.append(TokenizeShard(f"{work.data}/{shard.name}", shard, self.reader, self.tokenizer))
        return self._summarise([*unpacked.values(), *self._run(work, tasks, work.room)])

    def _pieces(self, unpack: "Unpack", facts: Json) -> list["TokenizePiece"]:
        paths = _piece_paths(unpack.path, facts)
        return [TokenizePiece(path, unpack.piece(number), self.tokenizer) for number, path in enumerate(paths)]

    def _unpack(self, work: Work, tasks: list["Unpack"]) -> list[Json]:
        """A stream whose pieces are all tokenized is not read again, though the pieces themselves are gone."""
        facts = {}
        for task in tasks:
            record = work.record(task.path)
            if record and _are_tokenized(work, task.path, record["facts"]):
                work.count(record)
                facts[task.path] = record["facts"]
        waiting = [task for task in tasks if task.path not in facts]
        facts |= dict(zip((task.path for task in waiting), self._run(work, waiting, work.room), strict=True))
        return [facts[task.path] for task in tasks]

    def _run(self, work: Work, tasks: Sequence["_Task"], room: int) -> list[Json]:
        """Run tasks in this room. Those that meet a Parquet page too large for it run again, fewer at once."""
        reader = replace(self.reader, room=room - self._beside_parquet)
        tasks = [task if isinstance(task, TokenizePiece) else replace(task, reader=reader) for task in tasks]
        outcomes = work.run(tasks, room)
        cramped = [at for at, outcome in enumerate(outcomes) if _SHORTFALL in outcome]
        if not cramped:
            return outcomes
        shortfalls = [outcomes[at][_SHORTFALL] for at in cramped]
        work.discard(*(tasks[at].path for at in cramped))
        work.tasks -= len(cramped)
        again = self._run(work, [tasks[at] for at in cramped], self._room_for(work, shortfalls))
        for at, outcome in zip(cramped, again, strict=True):
            outcomes[at] = outcome
        return outcomes

    def _room_for(self, work: Work, shortfalls: list[Json]) -> int:
        worst = max(shortfalls, key=lambda shortfall: shortfall["need"])
        need = worst["need"] + self._beside_parquet
        if slots := slots_for(work.budget, need):
            return work.budget.room(slots)
        if worst["room"] + self._beside_parquet < work.budget.room(1):  # the need is an upper bound, so try
            return work.budget.room(1)
        raise ConfigError(
            f"{worst['place']}: a Parquet page of {format_size(worst['page_bytes'])} must be decoded whole. "
            f"{work.budget.refusal(need)}. Or write the file with smaller pages (in pyarrow, write_batch_size=1)."
        )

    @functools.cached_property
    def _beside_parquet(self) -> int:
        """What a task holds while it reads Parquet, besides the pages and their rows."""
        segmenter = self.tokenizer.segmenter
        is_compressed = any(COMPRESSED_SUFFIX.search(file.name) for file in self.files)
        unpacking = is_compressed * min(_UNPACKING_MEMORY, self.text_bytes)
        return _TASK_MEMORY + unpacking + (segmenter.memory if segmenter else 0)

    def _summarise(self, outcomes: list[Json]) -> Json:
        def total(key: str) -> int:
            return sum(outcome.get(key, 0) for outcome in outcomes)

        parts = [Part(**part) for outcome in outcomes for part in outcome.get("parts", ())]
        continued = sum(before.ends_open and after.starts_open for before, after in itertools.pairwise(parts))
        examples = [example for outcome in outcomes for example in outcome.get("examples", ())][:EXAMPLES]
        corpus = {
            "files": len(self.files),
            "bytes": sum(file.size for file in self.files),
            "documents": sum(part.documents for part in parts) - continued,
            "tokens": sum(part.tokens for part in parts),
            "skipped_records": total("skipped"),
            "skipped_tokens": total("overlong"),
        }
        warnings = []
        if corpus["skipped_records"]:
            warnings.append(
                f"Skipped {corpus['skipped_records']:,} bad record(s). The first:\n  " + "\n  ".join(examples)
            )
        if corpus["skipped_tokens"]:
            warnings.append(f"Skipped {corpus['skipped_tokens']:,} tokens of over {MAX_TOKEN_BYTES:,} bytes.")
        if any(map(_is_unspaced, outcomes)):
            warnings.append(
                "Some of the text is written without spaces, so whole phrases count as words. "
                "Set tokenize.tokenizer: japanese, chinese, or a function of your own."
            )
        if not corpus["tokens"]:
            names = self.files[0].name + (f" and {len(self.files) - 1:,} more files" if self.files[1:] else "")
            advice = "Check corpus.paths and corpus.text_field."
            raise InputError(" ".join([f"The corpus is empty: {names} gave no token.", advice, *warnings]))
        return {"parts": list(map(asdict, parts)), "corpus": corpus, "warnings": warnings}


def _piece_paths(path: str, facts: Json) -> list[str]:
    return [f"{path}-{number}" for number in range(facts["pieces"])]


def _are_tokenized(work: Work, path: str, facts: Json) -> bool:
    """Whether every piece of an unpacked stream is tokenized."""
    return _SHORTFALL not in facts and all(map(work.is_done, _piece_paths(path, facts)))


def _reading(read: Callable[[Store, Skips], Json], store: Store, reader: Reader) -> Json:
    """The facts of a task that reads the corpus: what it read and skipped, or else the room that it lacked."""
    skips = Skips()
    try:
        facts = read(store, skips)
    except NoRoomError as error:
        shortfall = {"place": error.place, "page_bytes": error.page_bytes, "need": error.need, "room": reader.room}
        return {_SHORTFALL: shortfall}
    return facts | {"skipped": skips.count, "oversized": skips.oversized, "examples": skips.examples}


def _is_unspaced(outcome: Json) -> bool:
    return outcome.get("unspaced", 0) > _UNSPACED_PER_TOKEN * sum(part["tokens"] for part in outcome.get("parts", ()))


def _tokenize(store: Store, path: str, text: Iterator[bytes], tokenizer: Tokenizer) -> Json:
    writer, spacing = PartWriter(store, path), Spacing()
    writer.write(tokenizer.tokens(text, spacing))
    return {"parts": list(map(asdict, writer.parts)), "overlong": writer.overlong, "unspaced": spacing.unspaced}


def _stoppable(store: Store, blocks: Iterator[bytes]) -> Iterator[bytes]:
    for block in blocks:
        store.check_stop()
        yield block


@dataclass(frozen=True)
class TokenizeShard:
    path: str
    shard: Shard
    reader: Reader
    tokenizer: Tokenizer

    def run(self, store: Store) -> Json:
        return _reading(self._read, store, self.reader)

    def _read(self, store: Store, skips: Skips) -> Json:
        return _tokenize(store, self.path, _stoppable(store, self.reader.read(self.shard, skips)), self.tokenizer)


@dataclass(frozen=True)
class Unpack:
    """Reads a file that cannot be split, once, and stores its text in pieces that all the workers can share."""

    path: str
    scratch: str
    shard: Shard
    reader: Reader

    def piece(self, number: int) -> str:
        return f"{self.scratch}/piece-{number}"

    def run(self, store: Store) -> Json:
        return _reading(self._read, store, self.reader)

    def _read(self, store: Store, skips: Skips) -> Json:
        number = 0
        size = self.shard.span[1]
        piece = Appender(store, self.piece(0), "uint8")
        for block in sliced(_stoppable(store, self.reader.read(self.shard, skips))):
            while (spare := max(0, size - piece.size)) < len(block):
                edge = first_edge(block[spare : spare + WINDOW], self.reader.rule, marked=True)
                if edge is None:
                    break
                piece.append(np.frombuffer(block, np.uint8, spare + edge))
                piece.close()
                block, number = block[spare + edge :], number + 1
                piece = Appender(store, self.piece(number), "uint8")
            piece.append(np.frombuffer(block, np.uint8))
        piece.close()
        return {"pieces": number + 1}


@dataclass(frozen=True)
class TokenizePiece:
    path: str
    piece: str
    tokenizer: Tokenizer

    def run(self, store: Store) -> Json:
        text = (chunk.tobytes() for chunk in ZarrArray.open(store, self.piece).chunks(store))
        return _tokenize(store, self.path, text, self.tokenizer)


_Task = TokenizeShard | Unpack | TokenizePiece
