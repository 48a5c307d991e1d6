"""Randomized block Lanczos on A Aᵀ, a slab at a time, with a checkpoint after every step.

The basis Q is a list of slabs. A step multiplies the oldest slab that is still waiting, makes the product orthonormal
to Q, and appends it. The projection QᵀAAᵀQ grows by a few small blocks, and its eigenpairs tend to A's singular pairs.
"""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np

from tallyvec.config import SvdConfig
from tallyvec.engine.stage import Work
from tallyvec.errors import DamagedError
from tallyvec.kernels.arrays import SLAB, Array
from tallyvec.kernels.lanczos import Verdict, extremes, rounding_noise
from tallyvec.stages.basis import GROUP, Correction, Draw, Orthogonalize, Ritz, Rotate, Whiten, load_sum
from tallyvec.stages.products import Operator
from tallyvec.store.arrays import load, save
from tallyvec.store.blocks import Edges, spans
from tallyvec.store.documents import Json, read_document, write_document
from tallyvec.store.panels import Panel

MOST_RESTARTS = 200
FIRST_CHECK = 512  # columns; a matrix up to this size is decomposed in full
_SECOND_PASS_FLOOR = 1e-3  # a unit direction that shrinks below this lay inside the basis


@dataclass
class State:
    dtype: str
    width: int = 1  # random slabs to draw, in all
    step: int = 0
    tasks: int = 0
    cycle: int = 0  # counts the times that the basis was replaced
    drawn: int = 0
    slabs: list[str] = field(default_factory=list)
    directions: int | None = 0  # non-zero columns in the basis; unknown once it is compressed
    multiplied: int = 0  # slabs; the rest are waiting
    places: list[list[int]] = field(default_factory=list)  # of the projection's blocks, on and below the diagonal
    next_check: int = 0
    norm: float = 0.0
    tie: float | None = None  # in the last search for hidden ties: the value,
    above_tie: int = 0  # how many were known above it,
    owed: int = 0  # and the products still to be made
    note: str = ""
    answer: Json | None = None  # once there is one, `slabs` hold U


class Krylov:
    def __init__(self, work: Work, plan: Json, settings: SvdConfig, matrix: Operator, transpose: Operator) -> None:
        self._work, self._settings, self._matrix, self._transpose = work, settings, matrix, transpose
        self._edges: Edges = tuple(plan["row_edges"])
        self._dims, self._capacity, self._rows_with_cells = plan["dims"], plan["capacity"], plan["rows_with_cells"]
        self._wanted = math.ceil(self._dims / SLAB)
        self.state, self._blocks = State(plan["dtype"]), np.zeros((0, SLAB, SLAB))

    def solve(self) -> tuple[list[Panel], Json]:
        """The slabs of U, and the facts about them."""
        work = self._work
        self._resume()
        while (state := self.state).answer is None:
            before, outdated = work.tasks, []
            state.next_check = state.next_check or min(self._capacity, max(FIRST_CHECK, 7 * self._dims // 2) // SLAB)
            self._forecast()
            if state.drawn < state.width:
                self._draw()
            elif state.multiplied < min(len(state.slabs), state.next_check):
                self._multiply()
            else:
                old = state.slabs
                self._assess()
                outdated = [path for path in old if path not in self.state.slabs]
            self.state.tasks += work.tasks - before
            self._checkpoint(outdated)
        return self._panels(state.slabs), state.answer

    def _draw(self) -> None:
        state, target = self.state, self._temporary("random")
        seed = self._settings.seed
        self._work.run([Draw(target, *span, self._matrix.matrix, seed, state.drawn) for span in spans(self._edges)])
        self._append(target, Correction(), rounding_noise(state.dtype, math.sqrt(self._edges[-1])))
        state.drawn += 1

    def _multiply(self) -> None:
        state, work, basis = self.state, self._work, self._panels(self.state.slabs)
        current, scope = state.multiplied, ("step", state.step)
        # In exact arithmetic the product overlaps only these slabs. The rest is rounding, which `_append` removes.
        coupled = [column for row, column in state.places if row == current] + list(range(current, len(basis)))
        near = tuple(basis[index] for index in coupled)
        inner = self._transpose.times(basis[current], f"{self._folder()}/passing/inner", scope)
        work.run(inner)
        outer = self._matrix.times(inner[0].target, f"{self._folder()}/passing/outer", scope, against=near)
        work.run(outer)

        correction = Correction(near, tuple(task.overlap_path for task in outer))
        overlaps = load_sum(work.store, correction.overlaps).reshape(-1, SLAB, SLAB)
        state.norm = max(state.norm, float(np.abs(overlaps).max()))
        column = list(overlaps[coupled.index(current) :])
        remainder = self._append(outer[0].target, correction, rounding_noise(state.dtype, state.norm))
        column += [] if remainder is None else [remainder]
        state.places += [[current + below, current] for below in range(len(column))]
        self._blocks = np.concatenate([self._blocks, column])
        state.multiplied, state.owed = state.multiplied + 1, state.owed - 1

    def _append(self, source: Panel, correction: Correction, floor: float) -> Array | None:
        """Add what is new in `source` to the basis. Returns B, where that new part is the new slab times B."""
        state, work, blocks = self.state, self._work, spans(self._edges)
        basis, remainder = tuple(self._panels(state.slabs)), np.eye(SLAB)
        for number in itertools.count():
            target = self._temporary(f"pass-{number}")
            tasks = [Orthogonalize(target, *span, source, correction, basis) for span in blocks]
            work.run(tasks)
            whiten = Whiten(f"{target.path}-whitening", tuple(task.path for task in tasks), floor, state.dtype)
            [outcome] = work.run([whiten])
            remainder = load(work.store, f"{whiten.path}/inverse") @ remainder
            correction = Correction(basis, (f"{whiten.path}/overlap",), f"{whiten.path}/transform")
            source, floor = target, _SECOND_PASS_FLOOR
            if outcome["final"]:
                break
        if not outcome["rank"]:
            return None
        [slab] = self._panels([f"{self._folder()}/slab"])
        work.run([Orthogonalize(slab, *span, source, correction, None) for span in blocks])
        state.slabs.append(slab.path)
        if state.directions is not None:
            state.directions += outcome["rank"]
        return remainder

    def _assess(self) -> None:
        state, tolerance = self.state, self._settings.tolerance
        kept = min(state.multiplied, self._wanted + (self._capacity - self._wanted) // 3)
        ritz = Ritz(
            f"{self._folder()}/passing/ritz",
            f"{self._folder(state.step - 1)}/projection",
            places=state.places,
            multiplied=state.multiplied,
            slabs=len(state.slabs),
            kept=kept * SLAB,
            dims=self._dims,
            tolerance=tolerance,
            dtype=state.dtype,
        )
        verdict = Verdict(**self._work.run([ritz])[0])
        state.note = f"within {verdict.accuracy:.2%}"
        if verdict.needs_float64:
            self.state = State("float64", step=state.step, tasks=state.tasks, cycle=state.cycle + 1)
            self._blocks = self._blocks[:0]
            return
        is_searching = state.owed > 0 and state.multiplied < len(state.slabs)
        is_settled = verdict.converged and not is_searching and not self._search_for_ties(ritz, verdict)
        if is_settled or state.cycle > MOST_RESTARTS:
            self._finish(ritz, verdict)
            return
        if state.multiplied >= self._capacity:
            self._compress(ritz, kept)
        # The error falls about e-fold for every 0.4 * dims columns.
        columns = 0.4 * self._dims * min(3.0, math.log(verdict.accuracy / tolerance))
        more = max(
            1, state.owed, len(state.slabs) - state.multiplied, math.ceil(columns / SLAB), state.multiplied // 16
        )
        state.next_check = min(self._capacity, state.multiplied + more)

    def _search_for_ties(self, ritz: Ritz, verdict: Verdict) -> bool:
        """Where values may be hidden, order more random slabs, unless the last that were ordered brought none."""
        state, values = self.state, load(self._work.store, f"{ritz.path}/values")[: self._dims]
        if verdict.tie is None or state.directions == self._rows_with_cells:
            return False
        if state.tie is not None and np.count_nonzero(values > state.tie) <= state.above_tie:
            return False
        added = min(state.width, self._wanted)
        state.tie, state.above_tie = verdict.tie, int(np.count_nonzero(values > verdict.tie))
        state.width, state.owed = state.width + added, verdict.depth * (len(state.slabs) - state.multiplied + added)
        return True

    def _compress(self, ritz: Ritz, kept: int) -> None:
        """A thick restart: the best Ritz vectors replace the multiplied slabs, and the waiting ones stay."""
        state, store = self.state, self._work.store
        paths, _ = self._rotate(ritz, kept)
        values, outside = load(store, f"{ritz.path}/values"), load(store, f"{ritz.path}/outside")
        waiting = state.slabs[state.multiplied :]
        below = outside.reshape(len(waiting), SLAB, kept, SLAB).swapaxes(1, 2).reshape(-1, SLAB, SLAB)
        self._blocks = np.concatenate([[np.diag(block) for block in values.reshape(kept, SLAB)], below])
        state.places = [[n, n] for n in range(kept)] + [[kept + w, n] for w in range(len(waiting)) for n in range(kept)]
        state.slabs, state.multiplied, state.cycle = paths + waiting, kept, state.cycle + 1
        state.directions = None

    def _finish(self, ritz: Ritz, verdict: Verdict) -> None:
        paths, peaks = self._rotate(ritz, math.ceil(verdict.rank / SLAB))
        self.state.slabs = paths
        self.state.answer = {
            "values": np.sqrt(load(self._work.store, f"{ritz.path}/values", 0, verdict.rank)).tolist(),
            "signs": np.where(peaks < 0, -1, 1)[: verdict.rank].tolist(),
            "accuracy": verdict.accuracy,
            "precision": self.state.dtype,
        }

    def _rotate(self, ritz: Ritz, count: int) -> tuple[list[str], Array]:
        """The first `count` slabs of Ritz vectors, and each one's entry of largest magnitude."""
        state, blocks = self.state, spans(self._edges)
        targets = [Panel(f"{self._folder()}/slab-{n}", self._edges, state.dtype) for n in range(count)]
        basis, firsts = tuple(self._panels(state.slabs[: state.multiplied])), range(0, count, GROUP)
        outcomes = self._work.run(
            [
                Rotate(tuple(targets[first : first + GROUP]), first * SLAB, *span, basis, f"{ritz.path}/vectors")
                for span in blocks
                for first in firsts
            ]
        )
        peaks = np.concatenate([outcome["extremes"] for outcome in outcomes]).reshape(len(blocks), -1)
        return [target.path for target in targets], extremes(peaks)

    def _panels(self, paths: Sequence[str]) -> list[Panel]:
        return [Panel(path, self._edges, self.state.dtype, ("basis", self.state.cycle)) for path in paths]

    def _temporary(self, name: str) -> Panel:
        return Panel(f"{self._folder()}/passing/{name}", self._edges, self.state.dtype, ("step", self.state.step))

    def _folder(self, step: int | None = None) -> str:
        return f"{self._work.scratch}/step-{self.state.step if step is None else step}"

    def _forecast(self) -> None:
        state, work, blocks = self.state, self._work, len(self._edges) - 1
        per_step = len(self._matrix.edges) + len(self._transpose.edges) + 2 * blocks - 1
        steps = max(state.next_check, 0 if state.note else min(self._capacity, 4 * self._wanted)) - state.multiplied
        work.expected, work.note = work.tasks + per_step * steps + 3 * blocks, state.note

    def _checkpoint(self, outdated: list[str]) -> None:
        folder, work = self._folder(), self._work
        save(work.store, f"{folder}/projection", self._blocks)
        self.state.step += 1
        write_document(work.store, f"{folder}/after.state.json", asdict(self.state))
        work.retire(f"{folder}/passing", *outdated)

    def _resume(self) -> None:
        """Go back to the last checkpoint whose files are all there, and keep the finished tasks of the next step."""
        work = self._work
        pattern = re.compile(rf"{work.scratch}/step-(\d+)/(passing/)?")
        found = {(int(match[1]), bool(match[2])) for match in map(pattern.match, work.present) if match}
        steps = sorted({step for step, _ in found}, reverse=True)
        for step in steps:
            if self._restore(step):
                break
        work.tasks += self.state.tasks
        is_in_flight = (self.state.step, True) in found
        work.discard(*(self._folder(step) for step in steps if step >= self.state.step + is_in_flight))
        if self.state.answer is None:
            work.discard(f"{work.data}/u")

    def _restore(self, step: int) -> bool:
        work = self._work
        try:
            state = State(**read_document(work.store, f"{self._folder(step)}/after.state.json"))
            blocks = load(work.store, f"{self._folder(step)}/projection")
        except DamagedError:
            return False
        # A rotation writes a group of slabs under the record of the first.
        recorded = [path for path in state.slabs if int(path.partition("/slab-")[2] or 0) % GROUP == 0]
        if not all(
            work.is_done(panel.block_path(start)) for panel in self._panels(recorded) for start in self._edges[:-1]
        ):
            return False
        self.state, self._blocks = state, blocks
        return True
