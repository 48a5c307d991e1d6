"""Telling a model that `clean` has freed from one that is damaged."""

from collections.abc import Mapping
from typing import Any

from tallyvec.errors import InputError, TallyvecError
from tallyvec.store.folder import Store, stage_folder
from tallyvec.store.manifest import Manifest, Run


class ModelStore(Store):
    """The folder as one run's model reads it. Later runs may replace that run while the model is open."""

    def __init__(self, url: str, options: Mapping[str, Any], run: Run) -> None:
        super().__init__(url, options)
        self._run = run

    def __reduce__(self) -> tuple[Any, ...]:
        return ModelStore, (self.url, self.options, self._run)

    def missing(self, key: str) -> TallyvecError:
        folder = stage_folder(key)
        if f"{folder}/plan.json" in self.listing(folder) or self._is_latest():
            return super().missing(key)
        return InputError(
            f"This model is of the run of {self._run.started}. A later run in {self!r} replaced it, and "
            f"`tallyvec clean` then freed {folder}. Open the folder again for the latest model, "
            "or run this model's config again."
        )

    def _is_latest(self) -> bool:
        latest = Manifest.read_or_start(Store(self.url, self.options)).latest
        return latest is None or _folders(latest) == _folders(self._run)


def _folders(run: Run) -> list[str]:
    return sorted(map(run.folder, run.stages))
