"""A user's modules: reading their files once, and running just what was read.

An ordinary import would give a long-lived process a file as it once was, and a new worker the file as it is by then.
"""

import ast
import builtins
import functools
import hashlib
import importlib.util
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

_NEVER_COPIED = ("__main__", "tallyvec")
_NAME_DIGITS = 16


@dataclass(frozen=True)
class Source:
    name: str
    path: str | None  # a namespace package has no file
    folders: tuple[str, ...] | None  # only a package has them
    text: bytes = field(repr=False)


@functools.cache
def is_installed(path: str) -> bool:
    """Whether a file is Python's own or an installed library's. An editable install is neither."""
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    resolved = Path(path).resolve()
    return "site-packages" in resolved.parts or any(
        resolved.is_relative_to(Path(folder).resolve()) for folder in folders if folder != sys.prefix
    )  # Windows lists the environment's root, which may hold the user's project too


def read_sources(name: str, folder: str) -> tuple[Source, ...]:
    """The module and the user's modules that it imports, at any depth. Empty where it is no file of the user's."""
    importlib.invalidate_caches()
    found: dict[str, Source | None] = {}
    waiting = [name]

    def read(wanted: str) -> Source | None:
        if wanted not in found:
            source = found[wanted] = _read(locate(wanted))
            waiting.extend(_imports(source) if source else ())
        return found[wanted]

    def locate(wanted: str) -> ModuleSpec | None:
        if wanted in _NEVER_COPIED:
            return None
        parent_name = wanted.rpartition(".")[0]
        if not parent_name:
            return _nearest(wanted, folder, over_installed=wanted == name)
        parent = read(parent_name)
        return _find_in(parent.folders, wanted) if parent and parent.folders else None

    while waiting:
        read(waiting.pop())
    if not found[name]:
        return ()
    return tuple(source for _, source in sorted(found.items()) if source)


def digest_of(sources: Sequence[Source]) -> str:
    """Of names and contents alone, so that a project can be moved."""
    return hashlib.sha256(repr([(source.name, source.text) for source in sources]).encode()).hexdigest()


def find_top_level(name: str) -> ModuleSpec | None:
    try:
        return importlib.util.find_spec(name)
    except ValueError:  # made in memory
        return None


def _nearest(name: str, folder: str, over_installed: bool) -> ModuleSpec | None:
    """A module beside the config wins over one of the same name beside a config that was run earlier."""
    beside = PathFinder.find_spec(name, [folder]) if folder else None
    usual = find_top_level(name)
    if beside is None:
        return usual
    if beside.origin and over_installed:
        return beside
    is_library = usual and usual.origin and (not usual.has_location or is_installed(usual.origin))
    has_code = beside.origin or any(Path(folder, name).glob("*.py"))  # and is not just a folder of that name
    return beside if has_code and not is_library else usual


def _find_in(folders: Sequence[str], name: str) -> ModuleSpec | None:
    """By the last name alone, because a namespace package's full name would need its parent imported."""
    spec = PathFinder.find_spec(name.rpartition(".")[2], list(folders))
    if spec:
        spec.name = name
    return spec


def _read(spec: ModuleSpec | None) -> Source | None:
    if spec is None:
        return None
    locations = spec.submodule_search_locations
    folders = None if locations is None else tuple(locations)
    if spec.origin is None:
        is_users = folders and not all(map(is_installed, folders))
        return Source(spec.name, None, folders, b"") if is_users else None
    if not spec.origin.endswith(".py") or is_installed(spec.origin) or not Path(spec.origin).is_file():
        return None
    return Source(spec.name, spec.origin, folders, Path(spec.origin).read_bytes())


def _imports(source: Source) -> Iterator[str]:
    """Every name that may be a module which the source imports, inside a function too."""
    package = source.name if source.folders else source.name.rpartition(".")[0]
    try:
        tree = ast.parse(source.text)
    except SyntaxError:  # reported if the module is ever run
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:  # likewise
                continue
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)
            if node.names[0].name == "*":  # a package's __all__ may name any of its modules
                yield from (f"{base}.{listed}" for listed in _modules_of(base))


def _modules_of(package: str) -> Iterator[str]:
    top = find_top_level(package.partition(".")[0]) if package else None
    if top is None:
        return
    for root in top.submodule_search_locations or ():
        yield from (path.stem for path in Path(root, *package.split(".")[1:]).glob("[!_]*.py"))


class PrivateModules:
    """Runs sources under names of their own, so that the modules which the user imported stay as they are."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = {source.name: source for source in sources}
        self._root = f"_tallyvec_{digest_of(sources)[:_NAME_DIGITS]}"
        self._modules: dict[str, ModuleType] = {}
        self._lock = threading.RLock()  # a function may import while several threads run it
        sys.modules[self._root] = ModuleType(self._root)

    def load(self, name: str) -> ModuleType:
        if name not in self._sources:
            return importlib.import_module(name)
        parent_name, _, child = name.rpartition(".")
        with self._lock:
            parent = self.load(parent_name) if parent_name else None
            if name not in self._modules:
                module = self._run(self._sources[name])
                if parent:
                    setattr(parent, child, module)
            return self._modules[name]

    def _run(self, source: Source) -> ModuleType:
        name = f"{self._root}.{source.name}"
        loader = SourceFileLoader(name, source.path) if source.path else None  # for the package's data files
        spec = ModuleSpec(name, loader, origin=source.path)
        spec.has_location = bool(source.path)
        spec.submodule_search_locations = None if source.folders is None else list(source.folders)
        module = importlib.util.module_from_spec(spec)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        self._modules[source.name] = sys.modules[name] = module  # dataclasses and pickle look a class's module up
        try:
            exec(compile(source.text, source.path or name, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del self._modules[source.name]
            raise
        return module

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """What an import statement calls."""
        if level and globals:
            package = globals["__package__"].removeprefix(self._root).lstrip(".")
            name = importlib.util.resolve_name("." * level + name, package)
        is_from_c = fromlist == []  # pickle, for one, then looks for the module in sys.modules
        if name not in self._sources or is_from_c:
            return builtins.__import__(name, fromlist=fromlist or ())
        module = self.load(name)
        if not fromlist:
            return self.load(name.partition(".")[0])
        items = getattr(module, "__all__", ()) if "*" in fromlist else fromlist
        for item in items:
            if f"{name}.{item}" in self._sources and not hasattr(module, item):
                self.load(f"{name}.{item}")
        return module
