"""With `vectors.align_to`, a last step rotates the vectors onto those of another run, which changes no cosine."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tallyvec.config.keys import Config
from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.jobs.tuning import tuned
from tallyvec.engine.node import Plan
from tallyvec.engine.task import Context
from tallyvec.engine.work import Work
from tallyvec.errors import DamagedError, InputError
from tallyvec.kernels.arrays import Array
from tallyvec.linalg.dense import DENSE_BLOCK, VALUE_BYTES
from tallyvec.schema.nodes import WordNode
from tallyvec.stages.svd.stage import Svd
from tallyvec.stages.vectors.shared_words import WORD_BYTES, StoredVectors, shared_rows
from tallyvec.stages.vectors.stage import Vectors
from tallyvec.store.arrays.dense import ZarrArray, load, save

SHARED_WORDS = 10_000
_TASK_MEMORY = 4 * DENSE_BLOCK
_SQUARE_MATRICES = 16  # of float32: the SVD's arrays in float64, and the plan's copies of the rotation
_ROWS_AT_ONCE = 1000  # that are converted to float64


@dataclass(frozen=True)
class Target:
    """A target is the run that the vectors are rotated onto."""

    identity: list[str | None]  # for the fingerprint
    find: Callable[[], StoredVectors | None]  # gives None if the run is to follow itself, and has no earlier model
    is_own: bool = False  # whether it is the run's own earlier model


@dataclass(frozen=True)
class AlignmentPlan(Plan):
    """The plan holds the rotation, so that an interrupted or damaged result is completed without the target."""

    rotation: bytes  # a square matrix of float32
    shared_words: int
    target_dims: int


@dataclass(frozen=True)
class AlignmentFacts:
    shared_words: int  # over which the rotation was found; 0 if there was no earlier model


class _Unaligned(Vectors):
    intermediate = True


class AlignedVectors(WordNode[AlignmentPlan, AlignmentFacts]):
    stage = "vectors"
    exact = False  # a run that follows its own earlier model depends on which one that was

    def __init__(self, svd: Svd, config: Config, target: Target) -> None:
        self._unaligned = _Unaligned(svd, config.vectors.model_copy(update={"align_to": None}), name="unaligned")
        super().__init__(svd.vocab, self._unaligned, settings={"align_to": target.identity})
        self._target = target
        self._dims = config.svd.dims
        self._names = ["vectors", "ngram_coefficients"] if config.vectors.subword_method == "ridge" else ["vectors"]

    def min_task_memory(self, known: Known) -> int:
        words = self.vocab.words(known)
        dims = min(words, self._dims)
        values = dims * (2 * min(words, SHARED_WORDS) + _SQUARE_MATRICES * dims)
        return max(_TASK_MEMORY, 2 * DENSE_BLOCK + WORD_BYTES * words, DENSE_BLOCK + VALUE_BYTES * values)

    def forecast(self, forecaster: Forecaster) -> Forecast:
        array = self._unaligned.array(forecaster)
        return Forecast(len(self._names) * (array.tasks - 1) + 1, disk=len(self._names) * array.nbytes)

    def plan(self, work: Work) -> AlignmentPlan:
        """Find the rotation. The driver does that, since a cluster's workers may not reach the target's folder."""
        dims = self._unaligned.array(work.known).dims
        if not (target := self._target.find()):
            return AlignmentPlan(_TASK_MEMORY, np.eye(dims, dtype="<f4").tobytes(), 0, dims)
        own = StoredVectors(work.store, self.vocab.folder.data, f"{self._unaligned.folder.data}/vectors")
        try:
            own_rows, target_rows = shared_rows(own, target, SHARED_WORDS)
            target_units = target.units(target_rows)
        except DamagedError as damage:
            if damage.key.startswith(own.vocabulary):  # the runner repairs that
                raise
            raise damaged_target(repr(target.store), damage, is_own=self._target.is_own) from None
        if not len(own_rows):
            raise InputError(
                f"vectors.align_to: the run in {target.store!r} shares no word with this one. Name a run in the same "
                "language and with the same tokenizer, or remove the key."
            )
        with tuned():
            rotation = procrustes(own.units(own_rows), target_units)
        return AlignmentPlan(_TASK_MEMORY, rotation.astype("<f4").tobytes(), len(own_rows), target_units.shape[1])

    def execute(self, work: Work, plan: AlignmentPlan) -> AlignmentFacts:
        unaligned = self._unaligned.array(work.known)
        rotation = f"{work.data}/rotation"
        square = np.frombuffer(plan.rotation, "<f4").reshape(unaligned.dims, unaligned.dims)
        save(work.store, rotation, square.copy(), ["unaligned_dim", "dim"])
        for name in self._names:
            source = Rotated(ZarrArray.open(work.store, f"{unaligned.data}/{name}"), rotation)
            array = replace(unaligned, data=work.data, name=name)
            array.write(work, source, self.vocab.folder.data if name == "vectors" else None)
        work.warnings.extend(_warnings(plan, unaligned.dims))
        return AlignmentFacts(plan.shared_words)


def procrustes(source: Array, target: Array) -> Array:
    """Return the orthogonal R that brings `source @ R` closest to `target` (Schönemann 1966).

    A target with another number of columns is cut, or filled with zeros, so that R is square.
    """
    dims = source.shape[1]
    products = np.zeros((dims, dims))
    for start in range(0, len(source), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        products[:, : target.shape[1]] += source[some].T.astype(np.float64) @ target[some, :dims]
    left, _, right = np.linalg.svd(products)
    return left @ right


def damaged_target(location: str, damage: DamagedError, *, is_own: bool = False) -> InputError:
    """Return the error for damage in the target. The runner would take a `DamagedError` for one of this run's files."""
    remedy = (
        "It is part of the model that this run follows. Restore it, or run once with --set vectors.align_to=null. "
        "Later runs then follow that model, whose vectors do not compare with earlier ones."
        if is_own
        else "Restore it or run its config again. To go on without aligning, use --set vectors.align_to=null."
    )
    return InputError(f"vectors.align_to: {location}/{damage.key} is damaged ({damage.reason}). {remedy}")


def _warnings(plan: AlignmentPlan, dims: int) -> list[str]:
    if not plan.shared_words:
        return ["vectors.align_to: this run has no earlier model, so it is not rotated. Later ones will follow it."]
    warnings = []
    compared = min(dims, plan.target_dims)
    if dims != plan.target_dims:
        warnings.append(
            f"vectors.align_to: this run has {dims} dimensions and the other has {plan.target_dims}, so only the "
            f"first {compared} columns of the two compare. Give both the same svd.dims."
        )
    if plan.shared_words < compared:
        warnings.append(
            f"vectors.align_to: the runs share too few words ({plan.shared_words}) to determine a rotation of "
            f"{compared} dimensions, so the other words' vectors may not compare. Add text, or lower svd.dims."
        )
    return warnings


@dataclass(frozen=True)
class Rotated:
    source: ZarrArray
    rotation: str

    def rows(self, context: Context, start: int, stop: int) -> Array:
        return self.source.read(context.store, start, stop) @ load(context.store, self.rotation)
