"""These stages import a co-occurrence matrix and its words, in place of those that count them from text."""

import itertools
import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tallyvec.config.keys import Config
from tallyvec.corpus import growth
from tallyvec.corpus.counts.cells import READER_MEMORY, Cells
from tallyvec.corpus.counts.reading import read_cells, stored_word_counts
from tallyvec.corpus.counts.words import read_words
from tallyvec.corpus.files.list_corpus import named_file
from tallyvec.corpus.files.open_file import FileCheck
from tallyvec.corpus.files.source_file import SourceFile
from tallyvec.corpus.reading.shards import text_bytes
from tallyvec.corpus.tokenizers.rules import RULES_VERSION
from tallyvec.engine.budget import Allowance
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import InputError
from tallyvec.kernels.fixed_point import LARGEST_TOTAL, Scale, asymmetry, sorted_band
from tallyvec.schema.facts import InputFile, TalliedFigures, VocabFacts, VocabInputs
from tallyvec.schema.nodes import CountFacts, CountSource, SourceOutline, WordSource
from tallyvec.sizes import format_size
from tallyvec.store.arrays.dense import Appender, ZarrArray, save
from tallyvec.store.arrays.matrices import write_band
from tallyvec.store.documents import write_document

_MOST_CELLS_A_TASK = 4_000_000
_FEWEST_CELLS_A_TASK = 500_000
_WORD_LIST_MEMORY = 12  # bytes for each byte of the file
_WORD_BYTES = 24  # for the offset of a word's row, while a band is built and stored
_SORTED_CELL_BYTES = 72
_FILE_BYTES_A_CELL = 14  # between npz's 12 and GloVe's 16
_FILE_BYTES_A_WORD = 9
_TOKENS_A_CELL = 0.7
_LEAST_SCALED_TOTAL = 1e12
_LARGEST_ROUNDING = 1e-7  # of the smallest count: PPMI is stored as float32
_COLUMNS = dict(zip(Cells._fields, ("int32", "int32", "float64"), strict=True))

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ImportedFiles:
    matrix: SourceFile
    words: SourceFile
    encoding: str
    options: Mapping[str, Any] = field(repr=False)

    def cells(self, context: Context, words: int) -> Iterator[Cells]:
        for cells in read_cells(self.matrix, self.options, words):
            context.check_stop()
            yield cells


class ImportedWords(WordSource[Plan]):
    """This stage stores the words of `corpus.words` as the vocabulary."""

    stage = "words"
    may_lack_counts = True

    def __init__(self, config: Config) -> None:
        matrix = named_file("counts", config)
        words = named_file("words", config)
        self.source = ImportedFiles(matrix, words, config.corpus.encoding, config.corpus_options)
        super().__init__(settings=[matrix.identity, words.identity, config.corpus.encoding], name="vocab")

    @property
    def likely_cells(self) -> int:
        return text_bytes(self.source.matrix) // _FILE_BYTES_A_CELL + 1

    def likely_words(self, known: Known) -> int:
        return text_bytes(self.source.words) // _FILE_BYTES_A_WORD + 1

    def likely_tokens(self, known: Known) -> int:
        facts = known.facts(self)
        return facts.tokens if facts else int(_TOKENS_A_CELL * self.likely_cells)

    def describe(self) -> str:
        return f"{format_size(self.source.matrix.size)} of counts in {self.source.matrix.name}"

    def outline(self, forecaster: Forecaster) -> SourceOutline:
        return SourceOutline(files=2, text_bytes=0, shards=0)

    def min_task_memory(self, known: Known) -> int:
        return READER_MEMORY + _WORD_LIST_MEMORY * text_bytes(self.source.words)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        return Forecast(disk=text_bytes(self.source.words))

    def worker_check(self) -> FileCheck:
        return FileCheck([self.source.matrix, self.source.words], self.source.options)

    def plan(self, work: Work) -> Plan:
        return Plan(self.min_task_memory(work.known))

    def execute(self, work: Work, plan: Plan) -> VocabFacts:
        [facts] = work.run([ReadWords(f"{work.data}/words", work.data, self.source)])
        files = [InputFile(*file.identity) for file in (self.source.matrix, self.source.words)]
        write_document(work.store, work.folder.inputs, VocabInputs(files, stopwords=[]))
        return facts


@dataclass(frozen=True)
class ReadWords:
    """This task stores the words and their frequencies. Without frequencies, it takes the matrix's row sums."""

    path: str
    data: str
    source: ImportedFiles

    def run(self, context: Context) -> VocabFacts:
        source = self.source
        text, counts = read_words(source.words, source.options, source.encoding)
        words = int(np.count_nonzero(text == ord("\n")))
        if counts is None:
            counts = stored_word_counts(source.matrix, source.options, words)
        has_word_counts = counts is not None
        if counts is None:
            logger.info("neither file gives the words' frequencies, so the matrix's row sums stand in for them")
            counts = self._row_sums(context, words)
        save(context.store, f"{self.data}/words", text, ["byte"])
        save(context.store, f"{self.data}/counts", counts, ["word"])
        tokens = int(counts.sum())
        size = source.matrix.size + source.words.size
        corpus = TalliedFigures(files=2, bytes=size, documents=0, tokens=tokens, distinct_tokens=words)
        return VocabFacts(words, len(text), tokens, corpus, token_rules=RULES_VERSION, has_word_counts=has_word_counts)

    def _row_sums(self, context: Context, words: int) -> np.ndarray:
        sums = np.zeros(words)
        for cells in self.source.cells(context, words):
            np.add.at(sums, cells.rows, cells.values)
        total = float(sums.sum())
        _check_total(self.source, total)
        if total < _LEAST_SCALED_TOTAL and (sums % 1).any():  # scale up, so that rounding keeps the words' shares
            sums *= _LEAST_SCALED_TOTAL / total
        return np.rint(sums).clip(1).astype(np.int64)


@dataclass(frozen=True)
class CellsPlan(Plan):
    piece_cells: int


class ImportedCells(CountSource[CellsPlan]):
    """This stage copies the cells into arrays, and sorts each range of them into a partial matrix for `reduce`."""

    stage = "cells"

    def __init__(self, words: ImportedWords) -> None:
        super().__init__(words, name="count")
        self._words = words

    def min_task_memory(self, known: Known) -> int:
        return self._memory(known, _FEWEST_CELLS_A_TASK)

    def likely_cells(self, known: Known, partials: int = 1) -> int:
        facts = known.facts(self)
        return facts.cells if facts else self._words.likely_cells

    def forecast(self, forecaster: Forecaster) -> Forecast:
        cells = self.likely_cells(forecaster)
        pieces = math.ceil(cells / self._plan_for(forecaster, forecaster.allowance(self)).piece_cells)
        return Forecast(pieces + 1, disk=int(cells * growth.STORED_BYTES_A_COUNT), scratch=cells * _FILE_BYTES_A_CELL)

    def worker_check(self) -> FileCheck:
        return self._words.worker_check()

    def plan(self, work: Work) -> CellsPlan:
        return self._plan_for(work.known, work.allowance)

    def execute(self, work: Work, plan: CellsPlan) -> CountFacts:
        words = self.vocab.words(work.known)
        source = self._words.source
        reading = ReadCells(f"{work.scratch}/cells", source, words)
        [scale] = work.run([reading])
        denominator = scale.denominator
        logger.info("%s: the counts are held as whole multiples of 1/%d", self.name, denominator)
        if not scale.is_exact and scale.smallest * denominator * _LARGEST_ROUNDING < 1:
            work.warnings.append(
                f"{source.matrix.name}: the counts range so widely that they are rounded to multiples of "
                f"{1 / denominator:.2g}, and the smallest is {scale.smallest:.2g}. Drop the smallest counts."
            )
        ranges = itertools.pairwise([*range(0, scale.cells, plan.piece_cells), scale.cells])
        tasks = [SortCells(f"{work.data}/cells-{a}-{b}", reading.path, a, b, words, denominator) for a, b in ranges]
        bands = work.run(tasks)
        symmetric = not any(sum(terms) % 2**64 for terms in zip(*(band.asymmetry for band in bands), strict=True))
        return CountFacts(tuple(task.path for task in tasks), sum(band.cells for band in bands), denominator, symmetric)

    def _memory(self, known: Known, cells: int) -> int:
        return READER_MEMORY + _WORD_BYTES * self.vocab.words(known) + _SORTED_CELL_BYTES * cells

    def _plan_for(self, known: Known, allowance: Allowance) -> CellsPlan:
        cells = min(_MOST_CELLS_A_TASK, (allowance.memory - self._memory(known, 0)) // _SORTED_CELL_BYTES)
        return CellsPlan(self._memory(known, cells), cells)


@dataclass(frozen=True)
class ReadCells:
    """This task copies the file's cells into arrays, and finds the unit that the counts are multiples of."""

    path: str
    source: ImportedFiles
    words: int

    def run(self, context: Context) -> Scale:
        columns = [Appender(context.store, f"{self.path}/{name}", dtype) for name, dtype in _COLUMNS.items()]
        scale = Scale()
        for cells in self.source.cells(context, self.words):
            scale = scale.including(cells.values)
            _check_total(self.source, scale.total)
            for column, values in zip(columns, cells, strict=True):
                column.append(values)
        if not scale.cells:
            raise InputError(f"{self.source.matrix.name} holds no count above 0. Check corpus.counts.")
        for column in columns:
            column.close()
        return scale


@dataclass(frozen=True)
class SortedCells:
    cells: int
    asymmetry: list[int]  # over all partials, these sum to 0 modulo 2**64 if the matrix is symmetric


@dataclass(frozen=True)
class SortCells:
    """This task sorts a range of the copied cells into a partial matrix of integers."""

    path: str
    cells: str
    start: int
    stop: int
    words: int
    denominator: int

    def run(self, context: Context) -> SortedCells:
        store = context.store
        arrays = (ZarrArray.open(store, f"{self.cells}/{name}").expecting(dtype) for name, dtype in _COLUMNS.items())
        rows, columns, values = (array.read(store, self.start, self.stop) for array in arrays)
        units = np.rint(values * self.denominator).clip(1).astype(np.int64)
        del values
        checksums = asymmetry(rows, columns, units)
        cells = write_band(store, self.path, [sorted_band(rows, columns, units, self.words)], "int64")
        return SortedCells(cells, checksums)


def _check_total(source: ImportedFiles, total: float) -> None:
    if total >= LARGEST_TOTAL:
        raise InputError(f"{source.matrix.name}: the counts sum to over {LARGEST_TOTAL:.2g}. Scale them down.")
