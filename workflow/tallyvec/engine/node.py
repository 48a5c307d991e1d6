"""A subclass of `Node` is a stage, and each instance of it is a node of a run's graph."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

from tallyvec.engine.forecast import Forecast, Forecaster, Known
from tallyvec.engine.work import Work
from tallyvec.store.documents import digest, returned_type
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

    def __init__(self, *inputs: "Node[Any, Any]", settings: Any = None, name: str | None = None) -> None:
        """`settings` must hold, as JSON values, everything besides the inputs on which the result depends."""
        self.inputs = inputs
        self.name = name or self.stage
        self.settings = settings
        self.identify()

    def identify(self) -> None:
        """Set the fingerprint and the folder. They change once the text has been read, so keep no copy of them."""
        inputs = [node.fingerprint for node in self.inputs]
        self.fingerprint: str = digest(self.stage, self.version, self.settings, inputs)
        self.folder = NodeFolder.named(self.stage, self.fingerprint)

    @abstractmethod
    def plan(self, work: Work) -> OwnPlan:
        """Divide the work into tasks that fit `work.allowance`."""

    @abstractmethod
    def execute(self, work: Work, plan: OwnPlan) -> Facts:
        """Run the plan's tasks through `work`, and return the node's facts."""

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

    def check_result(self, result: Result) -> None:
        """Raise if a new or reused result conflicts with a setting that is not part of the fingerprint."""

    def after_run(self, anything_computed: bool) -> None:
        """Do anything that must follow a successful run, in the driver."""

    def read_facts(self, result: Result) -> Facts:
        return result.facts_as(returned_type(type(self).execute))


AnyNode = Node[Any, Any]
