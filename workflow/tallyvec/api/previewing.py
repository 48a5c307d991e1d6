"""A preview shows, before a long run, what kinds of file a corpus has and how a sample of them is tokenized."""

import contextlib
import itertools
import re
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tallyvec.api.planning import plan
from tallyvec.config.keys import Config
from tallyvec.corpus.cut_points import MAX_TOKEN_BYTES, character_start
from tallyvec.corpus.files.list_corpus import Corpus, list_corpus
from tallyvec.corpus.files.listing import LeftOut
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.formats.context import Notes
from tallyvec.corpus.labels import readable
from tallyvec.corpus.phrase_list import read_phrases, split_phrases
from tallyvec.corpus.reading.inspecting import FileKind, evenly_spaced, kind_of, may_be_fetched_whole, similar_files
from tallyvec.corpus.reading.parsing import TextBlock
from tallyvec.corpus.reading.shard_reader import ShardReader
from tallyvec.corpus.reading.shards import Shard, text_bytes
from tallyvec.corpus.slicing.date_survey import AmbiguousDatesError
from tallyvec.corpus.slicing.rule import SliceRule, examples
from tallyvec.corpus.tokenizers.normalize import JOINER
from tallyvec.corpus.tokenizers.stopwords import read_stopwords, split_differently, unmatched_warnings
from tallyvec.corpus.tokenizers.text_checks import PROBLEM_WARNINGS, TextSigns, check_problems, find_problems
from tallyvec.corpus.tokenizers.tokens import Tokenizer
from tallyvec.engine.budget import LocalBudget
from tallyvec.engine.machine import auto_memory
from tallyvec.errors import ConfigError, ReaderMemoryError, TallyvecError, TallyvecWarning
from tallyvec.kernels.characters import DOCUMENT_END, WHOLE_TOKEN
from tallyvec.sizes import KB, MB
from tallyvec.stages.tokenize.field_summary import field_mistakes, field_types, unmatched_values
from tallyvec.stages.tokenize.sampling import check_fields_possible
from tallyvec.stages.tokenize.summary import reading_warnings
from tallyvec.stages.tokenize.tasks import ShardOutcome
from tallyvec.urls import redact

MOST_FILES = 200
SAMPLE_BYTES = 4 * MB
_SEGMENTED_SAMPLE_BYTES = 60 * KB
_READING_SECONDS = 5.0  # after this, only the first file of each kind is read
_MOST_FETCHED = 50 * MB  # of a file on the web that must be downloaded whole to be read
_SHOWN_DOCUMENTS = 3  # but at least one of each kind of file
_SHOWN_CHARACTERS = 200
_COMMONEST = 30
_DOCUMENT_ENDS = {"auto": "\n", "line": "\n", "paragraph": "\n\\s*\n", "file": "\x1e"}  # in plain text


@dataclass(frozen=True)
class FilesOfAKind(FileKind):
    files: int
    bytes: int
    example: str


@dataclass(frozen=True)
class PreviewedDocument:
    file: str
    text: str  # its start
    tokens: list[str]
    value: str | None = None  # of the field or path that slices.by names
    slice: str | None = None
    fields: dict[str, str | None] = field(default_factory=dict)  # the start of each kept one, as text


class _Labels(NamedTuple):
    """These are the labels of a record, or of a file of plain text."""

    of_slice: str | None
    fields: dict[str, str | None]


@dataclass
class Preview:
    files: int
    bytes: int
    left_out: list[LeftOut]
    kinds: list[FilesOfAKind] = field(default_factory=list)
    documents: list[PreviewedDocument] = field(default_factory=list)
    sampled_files: int = 0
    sampled_tokens: int = 0
    commonest: list[tuple[str, int]] = field(default_factory=list)
    phrases: str | None = None  # what a run would join in the tokens that are shown
    slices_by: str | None = None
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)  # any of which would stop the run
    fields: dict[str, str] = field(default_factory=dict)  # the type that each kept field has in the sample
    matching_records: int = 0  # those of the sample that corpus.where keeps
    unmatched_records: int = 0


def preview(config: Config) -> Preview:
    """Read and tokenize a sample of the corpus as a run would, without writing anything."""
    if config.corpus.counts:
        raise ConfigError("corpus.counts is a matrix, with no text to preview. `tallyvec plan` describes its run.")
    corpus = list_corpus(config, hashing=False)
    files = corpus.files
    found = Preview(len(files), sum(file.size for file in files), corpus.left_out, warnings=list(corpus.warnings))
    sample = _CorpusSample(config, found)
    sample.read(files)
    with sample.noting_errors():
        sample.conclude(corpus)
    with sample.noting_errors():
        sample.check_fields(files)
        sample.check_slices()
    if len(files) <= MOST_FILES and all(file.version for file in files) and not found.errors:  # or planning is slow
        with sample.noting_errors():
            found.warnings += _warnings_of_planning(config)
    found.warnings = list(dict.fromkeys(found.warnings))
    return found


def _warnings_of_planning(config: Config) -> list[str]:
    """Return the plan's warnings about disk and memory. No cluster is started or contacted for them."""
    if config.compute.scheduler not in ("auto", "threads", "processes"):
        return []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TallyvecWarning)
        plan(config, None)
    return [str(each.message) for each in caught if issubclass(each.category, TallyvecWarning)]


class _CorpusSample:
    """A sample reads and tokenizes the starts of files from all over the corpus, as a run would."""

    def __init__(self, config: Config, found: Preview) -> None:
        self._config = config
        self._found = found
        self._tokenizer = Tokenizer.of(config)
        memory = LocalBudget(config.compute.memory or auto_memory(), workers=1).task_memory(1)
        self._reader = replace(ShardReader.of(config, self._tokenizer.cut_rule), memory=memory, window_memory=memory)
        self._rule = SliceRule(config.slices) if config.slices else None
        self._values: Counter[str | None] = Counter()  # of the records and plain files that hold text
        self._words: Counter[str] = Counter()
        self._outcomes: list[ShardOutcome] = []
        self._documents: dict[FileKind, list[PreviewedDocument]] = defaultdict(list)
        self._deadline = time.monotonic() + _READING_SECONDS
        self._is_cut = False  # whether any file was read only in part

    def read(self, files: Sequence[SourceFile]) -> None:
        groups = similar_files(files)[:MOST_FILES]
        chosen = [evenly_spaced(group, max(1, MOST_FILES * len(group) // len(files))) for group in groups]
        most = _SEGMENTED_SAMPLE_BYTES if self._tokenizer.segmenter else SAMPLE_BYTES
        share = most if sum(map(text_bytes, files)) <= most else most // sum(map(len, chosen))
        by_kind = defaultdict(list)
        for group, some in zip(groups, chosen, strict=True):
            kinds = self._read_group(some, share)
            usual = Counter(kinds.values()).most_common(1)[0][0]
            for file in group:
                by_kind[kinds.get(file, usual)].append(file)
        self._found.kinds = [
            FilesOfAKind(**vars(kind), files=len(own), bytes=sum(file.size for file in own), example=own[0].name)
            for kind, own in by_kind.items()
        ]

    def conclude(self, corpus: Corpus) -> None:
        """Fill in the figures, documents and warnings that the sample gives."""
        found = self._found
        found.sampled_files = len(self._outcomes)
        found.sampled_tokens = self._words.total()
        found.commonest = self._words.most_common(_COMMONEST)
        each = max(1, _SHOWN_DOCUMENTS // max(1, len(self._documents)))
        found.documents = [document for own in self._documents.values() for document in own[:each]]
        found.warnings += reading_warnings(self._outcomes)
        for problem in find_problems([outcome.spacing for outcome in self._outcomes], found.sampled_tokens):
            with self.noting_errors():
                check_problems([problem], self._config)
                found.warnings.append(PROBLEM_WARNINGS[problem])
        if self._is_whole:  # else a pattern may match further into an archive
            matched = (pattern for outcome in self._outcomes for pattern in outcome.notes.excluding)
            found.warnings += corpus.warnings_once_read(matched)
        if self._outcomes and not self._words and not self._config.corpus.where:
            found.warnings.append("The sample has no token. Check corpus.paths and corpus.text_field.")
        entries = read_stopwords(self._config)
        splits = split_differently(entries, self._tokenizer)
        has_phrases = self._config.phrases is not None
        found.warnings += unmatched_warnings(entries, splits, self._words.keys(), self._tokenizer, has_phrases)
        if listed := read_phrases(self._config):
            phrases, unusable = split_phrases(listed, self._tokenizer)
            found.warnings += unusable
            found.phrases = f"A run joins the listed phrases ({len(listed):,}), such as {JOINER.join(phrases[0])}."
        elif self._config.phrases:
            found.phrases = "A run finds them from the counts of the whole corpus."

    @property
    def _is_whole(self) -> bool:
        return not self._is_cut and self._found.sampled_files == self._found.files

    def check_fields(self, files: Sequence[SourceFile]) -> None:
        found, config = self._found, self._config
        check_fields_possible(config, files, self._reader)
        notes = [outcome.notes for outcome in self._outcomes]
        if not notes:
            return
        found.fields = {name: str(kind) for name, kind in field_types(config, notes).items()}
        found.matching_records = sum(each.matching for each in notes)
        found.unmatched_records = sum(each.unmatched for each in notes)
        mistakes = list(field_mistakes(config, notes))
        if self._is_whole and not found.errors:
            found.errors += mistakes[:1]
            found.warnings += () if mistakes else unmatched_values(config, notes)
        else:
            found.warnings += [f"Unless records outside the sample differ, a run stops: {each}" for each in mistakes]

    def check_slices(self) -> None:
        if not (rule := self._rule):
            return
        self._found.slices_by = rule.settings.by
        values = [value for value in self._values if value is not None]
        try:
            rule = rule.settled(rule.survey(values))
        except AmbiguousDatesError as error:
            self._found.warnings.append(f"Unless a date outside the sample settles it, a run stops: {error}")
            return
        names = {value: rule.checked_name_of(value) for value in values}
        shown = {value[:_SHOWN_CHARACTERS]: name for value, name in names.items()}
        self._found.documents = [replace(each, slice=shown.get(each.value or "")) for each in self._found.documents]
        rule.refuse_too_many(set(filter(None, names.values())))
        outside = [value for value, name in names.items() if name is None]
        of_all = f"of the {self._values.total():,} records and plain files in the sample"
        if outside:
            self._found.warnings.append(
                f"Values such as {examples(outside)} fall in no slice: {sum(map(self._values.__getitem__, outside)):,} "
                f"{of_all}. They still count in the whole. If that is not meant, check the settings of slices."
            )
        if missing := self._values[None]:
            self._found.warnings.append(
                f"The field {rule.settings.by} has no value in {missing:,} {of_all}. "
                "They are in no slice, and still count in the whole."
            )

    @contextlib.contextmanager
    def noting_errors(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except ReaderMemoryError as error:
            self._found.errors.append(f"{error.place}: {error.cause}. Raise compute.memory, or {error.remedy}.")
        except TallyvecError as error:
            self._found.errors.append(str(error))
        except OSError as error:
            self._found.errors.append(redact(f"Reading {name} failed: {error}.", self._reader.options))

    def _read_group(self, files: Sequence[SourceFile], share: int) -> dict[SourceFile, FileKind]:
        kinds: dict[SourceFile, FileKind] = {}
        for file in files:
            if kinds and time.monotonic() > self._deadline:
                break
            kinds[file] = FileKind(None, None, None)
            if may_be_fetched_whole(file) and file.size > _MOST_FETCHED:
                self._found.warnings.append(f"{file.name} is not previewed, as it would have to be fetched whole.")
                continue
            with self.noting_errors(file.name):
                kinds[file] = kind_of(file, self._reader)
                self._read_file(file, kinds[file], share)
        return kinds

    def _read_file(self, file: SourceFile, kind: FileKind, share: int) -> None:
        notes = Notes()
        signs = TextSigns()
        text, values = self._start_of(file, notes, share)
        tokens = self._tokens(text, signs)
        kept = [token for token in tokens if len(token) <= MAX_TOKEN_BYTES]
        self._words.update({token.decode(): count for token, count in Counter(kept).items()})
        overlong = len(tokens) - len(kept)
        self._outcomes.append(ShardOutcome(tokens=len(kept), overlong=overlong, spacing=signs, notes=notes))
        for record, labels in zip(text.decode().split(DOCUMENT_END.decode()), values, strict=False):
            if record.strip():
                self._values[labels.of_slice] += 1
                self._show(file, record, labels, self._documents[kind])

    def _show(self, file: SourceFile, text: str, labels: _Labels, shown: list[PreviewedDocument]) -> None:
        """Add the first documents of a record or a plain file to those shown, until there are enough."""
        if len(shown) == _SHOWN_DOCUMENTS:
            return
        starts = filter(None, map(_shortened, re.split(_DOCUMENT_ENDS[self._config.corpus.document], text)))
        for start in itertools.islice(starts, _SHOWN_DOCUMENTS - len(shown)):
            tokens = [token.decode() for token in self._tokens(start.encode(), TextSigns())]
            plain = " ".join(start.replace(WHOLE_TOKEN, "").split())
            fields = {name: _label_start(label) for name, label in labels.fields.items()}
            shown.append(PreviewedDocument(file.name, plain, tokens, _label_start(labels.of_slice), fields=fields))

    def _start_of(self, file: SourceFile, notes: Notes, size: int) -> tuple[bytes, list[_Labels]]:
        """Return about `size` bytes of a file's text, and the labels of each record or plain file."""
        text = bytearray()
        values: list[_Labels] = []
        is_within_plain_text = False
        for block in self._reader.read(Shard("pack", (file,), file.size), notes):
            if not is_within_plain_text:
                values += self._labels_in(block)
            is_within_plain_text = block.source.is_plain and not block.text.endswith(DOCUMENT_END)
            text += block.text
            if len(text) > size:
                del text[max(text.rfind(b" ", 0, size), 0) or character_start(bytes(text), size) :]
            elif time.monotonic() <= self._deadline + _READING_SECONDS:
                continue
            self._is_cut = True
            break
        return bytes(text), values

    def _labels_in(self, block: TextBlock) -> Iterator[_Labels]:
        for at in range(len(block.numbers)):
            fields = {name: column[at] for name, column in zip(self._reader.fields, block.labels, strict=False)}
            if self._rule and (by := self._rule.settings.field):
                yield _Labels(fields.get(by), fields)
            else:
                yield _Labels(block.source.name if self._rule else None, fields)

    def _tokens(self, text: bytes, signs: TextSigns) -> list[bytes]:
        started = time.monotonic()
        lines = b"".join(block.tobytes() for block in self._tokenizer.tokens([text], signs))
        self._deadline += time.monotonic() - started  # it is for slow files, not for compiling or loading a tokenizer
        return list(filter(None, lines.split(b"\n")))


def _label_start(label: str | None) -> str | None:
    return label and readable(label)[:_SHOWN_CHARACTERS]


def _shortened(document: str) -> str:
    """Return a document's start with single spaces. Its line ends stay, for `tokenize.line_end_token`."""
    lines = (" ".join(line.split()) for line in re.split("[\n\x1f]", document[: 10 * _SHOWN_CHARACTERS]))
    text = "".join(f"{line}\n" for line in lines if line)
    if len(text) <= _SHOWN_CHARACTERS + 1:
        return text
    return text[:_SHOWN_CHARACTERS].rpartition(" ")[0] or text[:_SHOWN_CHARACTERS]
