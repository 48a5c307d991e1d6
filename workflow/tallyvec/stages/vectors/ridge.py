"""The `ridge` method regresses the centred unit vectors T on the words' n-grams, a few columns at a time.

With B the n-gram matrix (cells sqrt(idf)) and L each word's sum of idf, the features are F = diag(L)**-0.5 Bᵀ, and the
dual problem is (F Fᵀ + slack) A = T. For Z = A / sqrt(L) that is (BᵀB + L * slack) Z = sqrt(L) T, on which conjugate
gradients take the same steps. A word's fitted part lies along its row of BᵀB Z, and an unseen word's follows from Z.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tallyvec.engine.budget import Allowance
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import ConfigError
from tallyvec.kernels import ridge
from tallyvec.kernels.arrays import SLAB, Array, Band, unit_rows_above_noise
from tallyvec.kernels.sparse import add_column_sums
from tallyvec.linalg.dense import VALUE_BYTES, WordArray
from tallyvec.linalg.products import CELL_BYTES
from tallyvec.sizes import MB
from tallyvec.stages.svd.factors import ScaledU
from tallyvec.stages.vectors.centring import Centred, centred
from tallyvec.stages.vectors.grid import Grid
from tallyvec.store.arrays.blocks import spans
from tallyvec.store.arrays.dense import load_vector
from tallyvec.store.arrays.matrices import Matrix

STEPS = 20
PENALTY = 2.0
TRUSTED_COUNT = 200  # a rarer word's vector is trusted less
NARROWEST = 4  # columns of a task, which with `_WORD_BYTES` come to 104 bytes a word
_WORD_BYTES = 40  # beside the columns
_SCAN_MEMORY = 50 * MB
_POINTER_BYTES = 8
_LEAST_VARIANCE = 1e-6  # of the unit vectors: any less is float32's rounding


def solver_memory(words: int, width: int) -> int:
    return _SCAN_MEMORY + words * (_WORD_BYTES + ridge.ARRAYS_HELD * VALUE_BYTES * width)


def solver_width(words: int, dims: int, allowance: Allowance) -> int:
    """Return how many columns a task solves: 32, halved until a task fits and every slot has one."""
    width = SLAB
    while width > NARROWEST:
        fits = solver_memory(words, width) <= allowance.memory
        if fits and math.ceil(dims / (width // 2)) > allowance.slots:
            break
        width //= 2
    return width


def ridge_tasks(vectors: WordArray, width: int) -> int:
    """Count the tasks after the n-grams are found. Each block of rows has three more: for its sum, T and Z."""
    return 3 * len(spans(vectors.edges)) + math.ceil(vectors.dims / width) + vectors.tasks


def fit_ngrams(
    work: Work, ngrams: Matrix, cells: int, vocabulary: str, plain: ScaledU, vectors: WordArray, width: int
) -> tuple[Centred, Grid, Grid]:
    """Solve the regression, and return T, the coefficients Z and the fitted parts BᵀB Z."""
    blocks = spans(vectors.edges)
    columns = (*range(0, vectors.dims, width), vectors.dims)
    work.meter.expect(ridge_tasks(vectors, width))
    targets, coefficients, fitted = (
        Grid(f"{work.scratch}/{name}", vectors.edges, columns) for name in ("targets", "coefficients", "fitted")
    )
    source = centred(work, plain, vectors.edges)
    if 1 - np.dot(source.mean, source.mean) < _LEAST_VARIANCE:
        raise ConfigError(
            "vectors.subword_method: ridge takes away the vectors' mean, which leaves nothing here: they all point "
            "the same way. Raise svd.dims, add text, or set vectors.subword_method: mean."
        )
    work.run([WriteTargets(targets, *block, source) for block in blocks])

    matrix_bytes = CELL_BYTES * cells + _POINTER_BYTES * ngrams.rows
    is_held = solver_memory(vectors.words, width) + matrix_bytes <= work.task_memory
    work.run([SolveRidge(ngrams, is_held, vocabulary, targets, coefficients, fitted, *span) for span in spans(columns)])
    return source, coefficients, fitted


@dataclass(frozen=True)
class WriteTargets:
    targets: Grid
    start: int
    stop: int
    source: Centred

    @property
    def path(self) -> str:
        return f"{self.targets.path}/rows-{self.start}"

    def run(self, context: Context) -> None:
        self.targets.write_rows(context, self.start, self.source.rows(context, self.start, self.stop))


@dataclass(frozen=True)
class SolveRidge:
    ngrams: Matrix
    is_held: bool  # else the n-grams are read again at each step
    vocabulary: str
    targets: Grid
    coefficients: Grid
    fitted: Grid
    start: int  # of its columns
    stop: int

    @property
    def path(self) -> str:
        return f"{self.fitted.path}/columns-{self.start}"

    def run(self, context: Context) -> None:
        held = list(self._scan(context)) if self.is_held else None

        def bands() -> Iterable[Band]:
            context.check_stop()
            return self._scan(context) if held is None else held

        lengths = _idf_sums(bands(), self.ngrams.columns)
        slack = self._slack(context)
        target = self.targets.columns(context, self.start, self.stop)
        target *= np.sqrt(lengths)[:, None]
        coefficients, fitted = ridge.solve(bands, lengths * slack, lengths * (1 + slack), target, STEPS)
        self.coefficients.write_columns(context, self.start, coefficients)
        self.fitted.write_columns(context, self.start, fitted)

    def _scan(self, context: Context) -> Iterator[Band]:
        return (band for _, band in self.ngrams.scan(context.store))

    def _slack(self, context: Context) -> Array:
        counts = load_vector(context.store, f"{self.vocabulary}/counts", "int64", self.ngrams.columns)
        trust = np.sqrt(counts.clip(1, TRUSTED_COUNT).astype(np.float32) / TRUSTED_COUNT)
        return PENALTY / trust


def _idf_sums(bands: Iterable[Band], words: int) -> Array:
    """Return L. It is 1 for a word without n-grams, whose equation stands alone and can have any scale."""
    sums = np.zeros(words)
    for band in bands:
        add_column_sums(band._replace(data=np.square(band.data)), np.ones(band.rows), sums)
    sums[sums == 0] = 1
    return sums.astype(np.float32)


@dataclass(frozen=True)
class RidgeBlend:
    centred: Centred
    subwords: float
    fitted: Grid

    def rows(self, context: Context, start: int, stop: int) -> Array:
        rows = self.centred.rows(context, start, stop)
        fitted = unit_rows_above_noise(self.fitted.rows(context, start, stop))
        fitted *= self.subwords
        rows += fitted
        return rows
