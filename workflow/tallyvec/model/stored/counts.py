"""What kind of counts a run's folder holds."""

from tallyvec.model.stored.run import StoredRun
from tallyvec.store.matrices import Matrix


def is_imported(stored: StoredRun) -> bool:
    return bool(stored.settings("corpus").get("counts"))  # an older run folder has no such key


def is_symmetric(stored: StoredRun) -> bool:
    if is_imported(stored):
        return Matrix.open(stored.store, stored.path("reduce", "counts")).symmetric
    left, right = stored.settings("count")["window"]
    return left == right


def is_counted(stored: StoredRun) -> bool:
    return "reduce" in stored.stages
