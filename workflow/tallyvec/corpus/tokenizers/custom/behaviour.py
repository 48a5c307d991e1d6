"""What a function in memory would do, as a digest that is the same in every process.

It covers the code and every value that the code can reach. Of a library's code it takes the name and the version.
"""

import contextlib
import copyreg
import dis
import functools
import hashlib
import importlib
import logging
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from tallyvec.corpus.tokenizers.custom.user_modules import is_installed, read_sources

_PLAIN = (type(None), bool, int, float, complex, str, bytes, type(Ellipsis))
_PICKLE_PROTOCOL = 4  # the last in which an array gives its contents as bytes
_BOOKKEEPING = frozenset(  # what Python itself keeps in a class or a module
    """__module__ __doc__ __dict__ __weakref__ __slotnames__ __firstlineno__ __annotations__ __dataclass_fields__
    _abc_impl __builtins__ __name__ __package__ __spec__ __loader__ __file__ __cached__ __path__
    __warningregistry__""".split()  # noqa: SIM905
)
_UNBOUND = object()


class Behaviour:
    def __init__(self, function: Any) -> None:
        self.codes: list[CodeType] = []  # the user's own
        self.opaque: set[type] = set()  # of the objects that do not show their state
        self._bindings: list[tuple[Mapping[str, Any], str, Any]] = []
        self._functions: list[tuple[FunctionType, list[Any]]] = []
        self._assigned: set[str] = set()  # the names that the code itself binds anew
        self.digest = self._digest(function, {})

    def is_redefined(self) -> bool:
        """Whether a name that the code reads has been given another value. What an object holds may be a cache."""
        for namespace, name, value in self._bindings:
            if name not in self._assigned and namespace.get(name, _UNBOUND) is not value:
                return True
        return any(list(map(id, _definition(function))) != list(map(id, was)) for function, was in self._functions)

    def _digest(self, root: Any, seen: dict[int, tuple[int, Any]]) -> str:
        """Without recursion, since a trie or a model may be deep. `seen` holds its objects, so no id is reused."""
        digest = hashlib.sha256()
        waiting = deque([root])
        while waiting:
            value = waiting.popleft()
            if type(value) in _PLAIN:
                label = repr(value)
            elif id(value) in seen:
                label = f"as {seen[id(value)][0]}"
            else:
                if type(value) not in (tuple, frozenset, CodeType):  # Python shares equal ones, or not, as it likes
                    seen[id(value)] = (len(seen), value)
                contents = list(self._contents(value, seen))
                label = f"{type(value).__qualname__} of {len(contents)}"
                waiting.extend(contents)
            digest.update(f"{label}\n".encode(errors="backslashreplace"))
        return digest.hexdigest()

    def _contents(self, value: Any, seen: dict[int, tuple[int, Any]]) -> Iterable[Any]:
        if type(value) in (tuple, list):
            return value
        if type(value) in (dict, MappingProxyType):
            return [*value.keys(), *value.values()]
        if isinstance(value, set | frozenset):  # its order differs between processes
            members = sorted(repr(item) if type(item) in _PLAIN else self._digest(item, dict(seen)) for item in value)
            return [type(value), getattr(value, "__dict__", None), *members]
        if isinstance(value, CodeType):
            return _code_contents(value)
        if isinstance(value, FunctionType):
            return self._function_contents(value)
        if isinstance(value, type):
            return self._class_contents(value)
        if isinstance(value, ModuleType):
            return self._module_contents(value)
        return self._object_contents(value)

    def _function_contents(self, function: FunctionType) -> Iterator[Any]:
        code = function.__code__
        namespace = function.__globals__
        if "<locals>" in code.co_qualname or is_users(namespace):  # a library's decorator holds the user's function
            yield from (function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function))
        if not is_users(namespace):
            yield _library_name(namespace.get("__name__"), code.co_qualname)
            return
        self.codes.append(code)
        self._functions.append((function, _definition(function)))
        yield code
        imported = ""
        for instruction in instructions(code):
            name = instruction.argval
            if instruction.opname in ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"):
                self._assigned.add(name)
            elif instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in namespace:
                yield self._watched(namespace, name)
            elif instruction.opname == "IMPORT_NAME":
                imported = name
                yield _users_module(imported)
            elif instruction.opname == "IMPORT_FROM":
                yield _users_module(f"{imported}.{name}")

    def _class_contents(self, cls: type) -> Iterable[Any]:
        home = sys.modules.get(cls.__module__)
        if home and not is_users(vars(home)):
            return [_library_name(cls.__module__, cls.__qualname__)]
        return [cls.__qualname__, cls.__bases__, *self._members(vars(cls), vars(cls))]

    def _module_contents(self, module: ModuleType) -> Iterable[Any]:
        if not is_users(vars(module)):
            return [_library_name(module.__name__, "")]
        if module.__name__ == "__main__":  # it holds all of a notebook, so take only what the code names
            named = {step.argval for code in self.codes for step in instructions(code) if step.opcode in dis.hasname}
            return self._members(vars(module), named & vars(module).keys())
        return self._members(vars(module), vars(module))

    def _object_contents(self, value: Any) -> Iterable[Any]:
        if isinstance(value, logging.Logger):
            return []
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, CellType):
            with contextlib.suppress(ValueError):  # an empty cell
                return [value.cell_contents]
            return []
        return self._state(value)

    def _state(self, value: Any) -> list[Any]:
        """What pickle would need to rebuild an object. Nothing is pickled."""
        attributes = getattr(value, "__dict__", {})
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            recipe: Any = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
        except Exception:  # each library refuses in its own way
            self.opaque.add(type(value))
            return [type(value), attributes]
        if isinstance(recipe, str):  # a global, such as a built-in or a function under functools.cache
            return [attributes.get("__wrapped__") or _library_name(getattr(value, "__module__", None), recipe)]
        return [list(item) if isinstance(item, Iterator) else item for item in recipe]

    def _members(self, namespace: Mapping[str, Any], names: Iterable[str]) -> list[tuple[str, Any]]:
        return [self._watched(namespace, name) for name in sorted(set(names) - _BOOKKEEPING)]

    def _watched(self, namespace: Mapping[str, Any], name: str) -> tuple[str, Any]:
        self._bindings.append((namespace, name, namespace[name]))
        return name, namespace[name]


def _definition(function: FunctionType) -> list[Any]:
    return [function.__code__, function.__defaults__, *(function.__kwdefaults__ or {}).values()]


def _code_contents(code: CodeType) -> list[Any]:
    """Not its file or its lines, which differ each time that a notebook's cell is run."""
    signature = (code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames)
    return [signature, code.co_code, code.co_exceptiontable, code.co_names, code.co_consts]


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Whether a module's globals are those of a script, a notebook or a file that is not installed."""
    package = str(namespace.get("__name__")).partition(".")[0]
    if package == "__main__":
        return True
    if package == "tallyvec":
        return False
    if path := namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None):
        return not is_installed(path)
    return package not in sys.stdlib_module_names and not hasattr(sys.modules.get(package), "__file__")


def _users_module(name: str) -> ModuleType | None:
    """One that a function imports as it runs."""
    with contextlib.suppress(ImportError, ValueError):  # the latter for a relative import
        if read_sources(name, ""):
            return importlib.import_module(name)
    return None


def _library_name(module: str | None, name: str) -> str:
    package = sys.modules.get(str(module).partition(".")[0])
    return f"{module}:{name} {getattr(package, '__version__', '')}"
