"""These functions check whether a run's local corpus files have changed since the run."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tallyvec.corpus.files.patterns import fixed_folder
from tallyvec.errors import TallyvecError
from tallyvec.model.stored.reading import input_files
from tallyvec.model.stored.run import StoredRun
from tallyvec.schema.facts import InputFile
from tallyvec.store.layout import FIT_TEXTS
from tallyvec.store.lock import timestamp
from tallyvec.urls import is_url

if TYPE_CHECKING:
    from tallyvec.config.keys import Config
    from tallyvec.corpus.files.source_file import SourceFile

_CONFIG_SUFFIXES = (".yaml", ".yml")  # a run leaves its config out of the corpus, and does not store its name
_FEW_FILES = 1000  # these are checked in a few milliseconds


def is_fitted(run: StoredRun) -> bool:
    """Check whether the run was made by `fit`, from texts that were never the user's files."""
    return any(FIT_TEXTS.search(path) for path in _paths(run))


class CorpusFiles:
    """This class compares a run's files with the disk. It describes a change in words, as in "a.txt has changed"."""

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._paths = _paths(run)
        listed = input_files(run) if self._paths and not is_fitted(run) else []
        local = [file for file in listed if not is_url(file.name)]
        base = _config_folder(run, local)
        self._base = base or Path()
        self._files = {file.name: file for file in local} if base else {}

    def any_change(self) -> str | None:
        """Look at every file and list the corpus again, and return the first change that is found."""
        if change := next(_changes(self._base, self._files.values()), None):
            return change
        names = self._files.keys()
        if not names or any(map(is_url, self._paths)) or names >= set(map(os.path.normpath, self._paths)):
            return None
        return next((f"{file.name} has been added" for file in self._listed() if file.name not in names), None)

    def change_in(self, name: str) -> str | None:
        return next(_changes(self._base, [self._files[name]]), None) if name in self._files else None

    def unchanged(self, name: str) -> "SourceFile | None":
        """Return a file as the run read it, if it is on this machine and has not changed."""
        from tallyvec.corpus.files.source_file import SourceFile

        if self._run.settings("corpus")["dataset"]:
            return _dataset_file(self._run)
        if name not in self._files or self.change_in(name):
            return None
        corpus = self.config.corpus
        if corpus.exclude or any(entry.overrides for entry in corpus.entries):  # a listing gives files their settings
            return self._listed_by_name.get(name)
        return SourceFile(name, self._files[name].size, self._files[name].version, str(self._base / name))

    @cached_property
    def config(self) -> "Config":
        """Return the run's config with only its local paths, since a query must not contact what a folder names."""
        from tallyvec.config.keys import Config

        settings = {key: value for key, value in self._run.config().items() if key != "compute"}
        entries = zip(settings["corpus"]["paths"], self._paths, strict=True)
        settings["corpus"]["paths"] = [entry for entry, path in entries if not is_url(path)]
        return Config.model_validate(settings).based_at(str(self._base))

    def is_worth_checking(self) -> bool:
        """Tell whether the files are few, or their folders' times show that one may have been added or removed."""
        if len(self._files) <= _FEW_FILES:
            return True
        folders = sorted({name.rpartition("/")[0] for name in self._files})
        sample = folders[:: len(folders) // _FEW_FILES + 1]
        try:
            newest = max(os.stat(self._base / folder).st_mtime for folder in self._with_parents(sample))
        except OSError:
            return True
        return timestamp(newest) >= self._run.record.started

    @cached_property
    def _listed_by_name(self) -> dict[str, "SourceFile"]:
        return {file.name: file for file in self._listed()}

    def _listed(self) -> list["SourceFile"]:
        """List the files that the config's folders and patterns match at present."""
        from tallyvec.corpus.files.list_corpus import list_corpus

        try:
            files = list_corpus(self.config, hashing=False).files
        except TallyvecError:  # the run's own files are unchanged, so its line numbers still hold
            return []
        return [file for file in files if not file.name.endswith(_CONFIG_SUFFIXES)]

    def _with_parents(self, folders: Iterable[str]) -> set[Path]:
        """Return the folders, and those above them in which corpus.paths could find a new one."""
        written = (fixed_folder(path.removeprefix("file://").replace("\\", "/") + "/") for path in self._paths)
        roots = {Path(os.path.expanduser(folder)) for folder in written}
        above = {parent for folder in folders for parent in Path(folder).parents}
        return {*map(Path, folders), *(each for each in above if not roots.isdisjoint([each, *each.parents]))}


def _paths(run: StoredRun) -> list[str]:
    return [each if isinstance(each, str) else each["path"] for each in run.settings("corpus")["paths"]]


def _dataset_file(run: StoredRun) -> "SourceFile | None":
    """Return the file of a built-in corpus, if the cache still has it as it was."""
    from tallyvec.corpus.files.datasets import cache_folder
    from tallyvec.corpus.files.source_file import SourceFile

    [file] = input_files(run)
    cached = InputFile(file.name.partition(":")[2], file.size, file.version)
    is_changed = any(_changes(cache_folder(), [cached]))
    return None if is_changed else SourceFile(file.name, file.size, file.version, str(cache_folder() / cached.name))


def _changes(base: Path, files: Iterable[InputFile]) -> Iterator[str]:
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
    relative = next((file for file in files if not os.path.isabs(file.name)), None)
    if relative is None:
        return Path.cwd()
    above = list(Path(run.store.url).parents) if run.store.is_local else []
    output = Path(run.record.config["output"])
    for folder in above:
        if not output.is_absolute() and folder / output == Path(run.store.url):
            return folder
    candidates = [folder for folder in (*above, Path.cwd()) if (folder / relative.name).is_file()]
    unchanged = (folder for folder in candidates if not any(_changes(folder, [relative])))
    return next(unchanged, candidates[0] if candidates else None)
