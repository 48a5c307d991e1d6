"""Whether the files that a run was made of are still as they were. Only local ones are looked at."""

import os
from collections.abc import Iterator
from pathlib import Path

from tallyvec.errors import TallyvecError
from tallyvec.model.stored.run import StoredRun
from tallyvec.stages.shared.facts import InputFile, VocabInputs
from tallyvec.store.layout import SPOOL
from tallyvec.store.typed import read_typed
from tallyvec.urls import is_url

_CONFIG_SUFFIXES = (".yaml", ".yml")  # a run leaves its config out of the corpus, and does not store its name


def is_fitted(stored: StoredRun) -> bool:
    return any(SPOOL.search(path) for path in _paths(stored))


def changed_since(stored: StoredRun) -> str | None:
    """The first change, as in "a.txt has changed"."""
    paths = _paths(stored)
    if not paths or is_fitted(stored):
        return None
    inputs = read_typed(stored.store, stored.origin[1].folder("vocab").inputs, VocabInputs)
    files = [file for file in inputs.files if not is_url(file.name)]
    if not files or (base := _base(stored, files)) is None:
        return None
    if change := next(_changes(base, files), None):
        return change
    names = {file.name for file in files}
    if any(map(is_url, paths)) or names.issuperset(map(os.path.normpath, paths)):
        return None
    return next((f"{name} has been added" for name in _listed(stored, base) if name not in names), None)


def _paths(stored: StoredRun) -> list[str]:
    return [each if isinstance(each, str) else each["path"] for each in stored.settings("corpus")["paths"]]


def _changes(base: Path, files: list[InputFile]) -> Iterator[str]:
    for file in files:
        try:
            status = os.stat(base / file.name)
        except OSError:
            yield f"{file.name} has been moved or removed"
            continue
        if (status.st_size, str(status.st_mtime_ns)) != (file.size, file.version):
            yield f"{file.name} has changed"


def _base(stored: StoredRun, files: list[InputFile]) -> Path | None:
    """The config's folder, where relative names start. A run does not store it. None where it cannot be told."""
    relative = [file for file in files if not os.path.isabs(file.name)]
    if not relative:
        return Path.cwd()
    above = list(Path(stored.store.url).parents) if stored.store.is_local else []
    output = Path(stored.origin[1].config["output"])
    for folder in above:
        if not output.is_absolute() and folder / output == Path(stored.store.url):
            return folder
    holding = [folder for folder in (*above, Path.cwd()) if (folder / relative[0].name).is_file()]
    unchanged = (folder for folder in holding if not any(_changes(folder, relative[:1])))
    return next(unchanged, holding[0] if holding else None)


def _listed(stored: StoredRun, base: Path) -> list[str]:
    """The files that the config's folders and patterns give now."""
    from tallyvec.config.keys import Config
    from tallyvec.corpus.files.access import list_corpus

    config = Config.model_validate({key: value for key, value in stored.config().items() if key != "compute"})
    config._base = str(base)
    try:
        files = list_corpus(config, hashing=False).files
    except TallyvecError:  # the files of the run are all there, and that is what the places need
        return []
    return [file.name for file in files if not file.name.endswith(_CONFIG_SUFFIXES)]
