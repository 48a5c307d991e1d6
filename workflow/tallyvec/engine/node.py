"""A subclass of `Node` is a stage, and each instance of it is a node of a run's graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.work import Work
from tallyvec.store.documents import Json, digest, returned_type
from tallyvec.store.folder import Store
from tallyvec.store.layout import NodeFolder
from tallyvec.store.results import Result


@dataclass(frozen=True)
class Plan:
    """A plan says how a node's work is divided into tasks. It is stored, so that a resumed run has the same tasks."""

    task_memory: int  # the bytes that its largest task needs


@dataclass(frozen=True)
class NoFacts:
    """A stage returns this if it hands on nothing but its arrays."""


OwnPlan = TypeVar("OwnPlan", bound=Plan)
Facts = TypeVar("Facts")


class Node(ABC, Generic[OwnPlan, Facts]):
    """A stage defines `stage`, `plan` and `execute`.

    `execute` returns the node's facts: a small dataclass of figures that later nodes and models need. Plans and facts
    are stored as JSON, and are validated against these methods' return annotations when they are read.
    """

    stage: ClassVar[str]  # in lower case; it names the folder
    version: ClassVar[int] = 1  # raise it whenever a change of the code changes the result
    intermediate: ClassVar[bool] = False  # whether no model reads it, so that `clean` may delete it
    exact: ClassVar[bool] = True  # whether its result has the same bits for any plan; the SVD's has not
    holds_arrays: ClassVar[bool] = False  # whether its tasks pass arrays in memory, which rules out a process pool
    follows_inputs: ClassVar[bool] = False  # whether it is computed for queries even if no later node needs it
    reads: str | None = None  # the aspect of its inputs on which its result depends, if not all of them

    def __init__(self, *inputs: "Node[Any, Any]", settings: Any = None, name: str | None = None) -> None:
        """`settings` must hold, as JSON values, everything besides the inputs on which the result depends."""
        self.inputs = inputs
        self.name = name or self.stage
        self.settings = settings
        self.identify()

    def identify(self) -> None:
        """Set the fingerprint and the folder. They change once the text has been read, so keep no copy of them."""
        inputs = [node.identity(self.reads) for node in self.inputs]
        self.fingerprint: str = digest(self.stage, self.version, self.settings, inputs)
        self.folder = NodeFolder.named(self.stage, self.fingerprint)

    def identity(self, aspect: str | None) -> str:
        """Return what stands for this node in the fingerprint of one that reads this aspect of it."""
        return self.fingerprint

    def edition(self, result: Result) -> str:
        """Return a hash of this node's result as later nodes see it. They resume only while it stays the same."""
        return result.edition

    def recall(self, store: Store) -> bool:
        """Load anything stored that `identity` needs. Return False if this node must run before that is known."""
        return True

    @abstractmethod
    def plan(self, work: Work) -> OwnPlan:
        """Divide the work into tasks that fit `work.allowance`."""

    @abstractmethod
    def execute(self, work: Work, plan: OwnPlan) -> Facts:
        """Run the plan's tasks through `work`, and return the node's facts."""

    def finish(self, work: Work) -> Json:
        """Store what a family of stages has in common, after `execute`, and return any further facts."""
        return {}

    def revise(self, work: Work, plan: OwnPlan) -> OwnPlan:
        """Adapt a stored plan before it is resumed."""
        return plan

    def min_task_memory(self, known: Known) -> int:
        """Return the least memory, in bytes, in which one task can work."""
        return 0

    def purpose(self, known: Known) -> str:
        """Say what needs that memory, for the message that refuses too small a limit."""
        return f"the {self.name} stage"

    def forecast(self, forecaster: Forecaster) -> Forecast:
        """Estimate the tasks and the disk space, for `tallyvec plan`."""
        return Forecast()

    @property
    def holds_gil(self) -> bool:
        """Tell whether the tasks run so much Python that processes would be faster than threads."""
        return False

    @property
    def driver_memory(self) -> int:
        """Return the bytes that this node takes in the driver throughout the run."""
        return 0

    def worker_check(self) -> Callable[[], str | None] | None:
        """Return a function that each cluster worker calls first, and that says what the worker lacks, if anything."""
        return None

    def worker_clean_up(self) -> Callable[[], None] | None:
        """Return a function that each process calls once it has run its last task of this node."""
        return None

    def warnings(self, result: Result | None) -> Sequence[str]:
        """Return the warnings to show in each run. There is no result if it was freed."""
        return result.warnings if result else ()

    def check_result(self, result: Result) -> None:
        """Raise if a new or reused result conflicts with a setting that is not part of the fingerprint."""

    def after_run(self, anything_computed: bool) -> None:
        """Do anything that must follow a successful run, in the driver."""

    def read_facts(self, result: Result) -> Facts:
        return result.facts_as(returned_type(type(self).execute))


AnyNode = Node[Any, Any]
