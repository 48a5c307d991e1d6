"""These functions check whether a run's local corpus files have changed since the run."""

import os
from collections.abc import Iterator
from pathlib import Path

from tallyvec.errors import TallyvecError
from tallyvec.model.stored.run import StoredRun
from tallyvec.schema.facts import InputFile
from tallyvec.store.layout import FIT_TEXTS
from tallyvec.urls import is_url

_CONFIG_SUFFIXES = (".yaml", ".yml")  # a run leaves its config out of the corpus, and does not store its name


def is_fitted(run: StoredRun) -> bool:
    """Check whether the run was made by `fit`, from texts that were never the user's files."""
    return any(FIT_TEXTS.search(path) for path in _paths(run))


def changed_since(run: StoredRun) -> str | None:
    """Describe the first change that is found, as in "a.txt has changed". Return None if there is none."""
    paths = _paths(run)
    if not paths or is_fitted(run):
        return None
    files = [file for file in run.vocab_files.inputs().files if not is_url(file.name)]
    if not files or (base := _config_folder(run, files)) is None:
        return None
    if change := next(_changes(base, files), None):
        return change
    names = {file.name for file in files}
    if any(map(is_url, paths)) or names.issuperset(map(os.path.normpath, paths)):
        return None
    return next((f"{name} has been added" for name in _listed(run, base) if name not in names), None)


def _paths(run: StoredRun) -> list[str]:
    return [each if isinstance(each, str) else each["path"] for each in run.settings("corpus")["paths"]]


def _changes(base: Path, files: list[InputFile]) -> Iterator[str]:
    for file in files:
        try:
            status = os.stat(base / file.name)
        except OSError:
            yield f"{file.name} has been moved or removed"
            continue
        if (status.st_size, str(status.st_mtime_ns)) != (file.size, file.version):
            yield f"{file.name} has changed"


def _config_folder(run: StoredRun, files: list[InputFile]) -> Path | None:
    """Find the folder that relative file names start from, which a run does not store. Return None on failure."""
    relative = [file for file in files if not os.path.isabs(file.name)]
    if not relative:
        return Path.cwd()
    above = list(Path(run.store.url).parents) if run.store.is_local else []
    output = Path(run.record.config["output"])
    for folder in above:
        if not output.is_absolute() and folder / output == Path(run.store.url):
            return folder
    candidates = [folder for folder in (*above, Path.cwd()) if (folder / relative[0].name).is_file()]
    unchanged = (folder for folder in candidates if not any(_changes(folder, relative[:1])))
    return next(unchanged, candidates[0] if candidates else None)


def _listed(run: StoredRun, base: Path) -> list[str]:
    """List the files that the config's folders and patterns match at present."""
    from tallyvec.config.keys import Config
    from tallyvec.corpus.files.list_corpus import list_corpus

    config = Config.model_validate({key: value for key, value in run.config().items() if key != "compute"})
    try:
        files = list_corpus(config.based_at(str(base)), hashing=False).files
    except TallyvecError:  # the run's own files are unchanged, so its line numbers still hold
        return []
    return [file.name for file in files if not file.name.endswith(_CONFIG_SUFFIXES)]
