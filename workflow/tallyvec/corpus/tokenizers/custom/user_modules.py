"""The source of a user's modules is read once, and exactly that text is imported.

An ordinary import would give a long-lived process an outdated file, and a worker that starts late an edited one.
Nor can the imported module be sent with cloudpickle: most tokenizers hold a native object that cannot be pickled.
"""

import ast
import builtins
import contextlib
import functools
import hashlib
import importlib.metadata
import importlib.util
import pkgutil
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


@dataclass(frozen=True)
class ModuleSource:
    name: str
    path: str | None  # a namespace package has no file
    folders: list[str] | None  # only a package has them
    text: bytes = field(repr=False)


@functools.cache
def is_installed(path: str) -> bool:
    """Return whether a file belongs to Python or to an installed library. An editable install is the user's own."""
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    resolved = Path(path).resolve()
    return "site-packages" in resolved.parts or any(
        resolved.is_relative_to(Path(folder).resolve()) for folder in folders if folder != sys.prefix
    )  # Windows lists the environment's root, which may hold the user's project too


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Return whether a module's globals are those of a script, a notebook or a file that is not installed."""
    package = str(namespace.get("__name__")).partition(".")[0]
    if package in ("__main__", "tallyvec"):
        return package == "__main__"
    if path := namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None):
        return not is_installed(path)
    return package not in sys.stdlib_module_names and not hasattr(sys.modules.get(package), "__file__")


def library_version(module: str) -> str:
    """Return the version of the package that a module belongs to, or an empty string if it has none."""
    package = module.partition(".")[0]
    return str(getattr(sys.modules.get(package), "__version__", None) or _distribution_version(package))


@functools.cache
def _distribution_version(name: str) -> str:
    if name and name not in sys.stdlib_module_names:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.version(name)
    return ""


def read_sources(name: str, folder: str) -> tuple[ModuleSource, ...]:
    """Read a module and all the user's modules that it imports. Return none if it is installed or has no file."""
    importlib.invalidate_caches()
    found: dict[str, ModuleSource | None] = {"__main__": None, "tallyvec": None}
    waiting = [name]

    def read(wanted: str) -> ModuleSource | None:
        if wanted in found:
            return found[wanted]
        parent_name, _, child = wanted.rpartition(".")
        if parent_name:
            parent = read(parent_name)
            folders = (parent.folders if parent else None) or []
            spec = PathFinder.find_spec(child, folders)  # a full name would need its namespace package imported
            if child == "*":  # the package's __all__ may name any of its modules
                waiting.extend(f"{parent_name}.{module.name}" for module in pkgutil.iter_modules(folders))
        else:
            spec = _find_top_level(wanted, folder, over_installed=wanted == name)
        source = found[wanted] = _read(wanted, spec) if spec else None
        waiting.extend(_imports(source) if source else ())
        return source

    while waiting:
        read(waiting.pop())
    return tuple(source for _, source in sorted(found.items()) if source) if found[name] else ()


def digest_of(sources: Sequence[ModuleSource]) -> str:
    """Hash the modules' names and text. Their paths are left out, so that a project can be moved."""
    return text_hash(repr([(source.name, source.text) for source in sources]))


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _find_top_level(name: str, folder: str, over_installed: bool) -> ModuleSpec | None:
    """Find a module, preferring one in the config's folder to one in the folder of a config that was run earlier."""
    beside = PathFinder.find_spec(name, [folder]) if folder else None
    try:
        usual = importlib.util.find_spec(name)
    except ValueError:  # a module that was made in memory
        usual = None
    if beside is None:
        return usual
    if beside.origin and over_installed:
        return beside
    is_library = usual and usual.origin and (not usual.has_location or is_installed(usual.origin))
    has_code = beside.origin or any(Path(folder, name).glob("*.py"))  # and is not just a folder of that name
    return beside if has_code and not is_library else usual


def _read(name: str, spec: ModuleSpec) -> ModuleSource | None:
    locations = spec.submodule_search_locations
    folders = None if locations is None else list(locations)
    if spec.origin is None:
        return ModuleSource(name, None, folders, b"") if folders and not all(map(is_installed, folders)) else None
    if not spec.origin.endswith(".py") or is_installed(spec.origin) or not Path(spec.origin).is_file():
        return None
    return ModuleSource(name, spec.origin, folders, Path(spec.origin).read_bytes())


def _imports(source: ModuleSource) -> Iterator[str]:
    """Yield every name in the source's import statements that may be a module, also from inside functions."""
    package = source.name if source.folders else source.name.rpartition(".")[0]
    with contextlib.suppress(SyntaxError):  # as for ImportError below, it is reported if the code is ever run
        for node in ast.walk(ast.parse(source.text)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with contextlib.suppress(ImportError):
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                    yield from (f"{base}.{alias.name}" for alias in node.names)


class PrivateModules:
    """These modules are run from their sources under private names, apart from any copies that the user imported."""

    def __init__(self, sources: Sequence[ModuleSource]) -> None:
        self._sources = {source.name: source for source in sources}
        self._root = f"_tallyvec_{digest_of(sources)[:16]}"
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

    def _run(self, source: ModuleSource) -> ModuleType:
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

    def _import(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        """Serve the import statements of these modules, in place of `builtins.__import__`."""
        if level and globals:
            package = globals["__package__"].removeprefix(self._root).lstrip(".")
            name = importlib.util.resolve_name("." * level + name, package)
        is_from_c = fromlist == []  # as from pickle, which then looks for the plain name in sys.modules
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
