"""`completed` has become `Run.upgraded`."""

from tallyvec.store.manifest import Run

completed = Run.upgraded
