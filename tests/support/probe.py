"""A task that a test can hold up. Dask's processes import this, so it imports little."""

import os
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Probe:
    """Returns its process's id. The first try to find the file `trap` puts its id there, and waits for it to go."""

    path: str
    trap: str | None = None
    seconds: float = 0

    def run(self, context) -> int:
        if self.trap and Path(self.trap).exists() and not Path(self.trap).read_text():
            Path(self.trap).write_text(str(os.getpid()))
            while Path(self.trap).exists():
                time.sleep(0.01)
        time.sleep(self.seconds)
        context.store.write(f"{self.path}.pid", str(os.getpid()).encode())
        return os.getpid()


@dataclass(frozen=True)
class Environment:
    """A check that a worker fails if it was started with this variable."""

    variable: str

    def __call__(self):
        return f"it cannot see the corpus file {os.environ[self.variable]}" if self.variable in os.environ else None
