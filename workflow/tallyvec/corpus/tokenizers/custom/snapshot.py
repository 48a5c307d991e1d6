"""A function in memory is identified by a digest of its code and of every value that the code can reach.

The function is pickled into a hash, and never unpickled. Neither plain cloudpickle nor `dask.base.tokenize` will do:
their output for the same function differs between processes (the order of sets, random ids of classes, the file names
of notebook cells), and they identify a function from the user's own module by its name alone.
"""

import contextlib
import dis
import functools
import hashlib
import importlib
import inspect
import logging
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from tallyvec.corpus.tokenizers.custom.user_modules import is_users, library_version, read_sources

_PROTOCOL = 4
_CACHED_FUNCTION = type(functools.cache(len))
_WITHOUT_SETTINGS = ("_thread", "_io", "weakref")  # the modules of locks, open files and weak references
_SET_BY_PYTHON = frozenset(  # attributes of classes and modules that say nothing about their behaviour
    """__module__ __doc__ __dict__ __weakref__ __slotnames__ __firstlineno__ __annotations__ __dataclass_fields__
    _abc_impl __builtins__ __name__ __package__ __spec__ __loader__ __file__ __cached__ __path__
    __warningregistry__""".split()  # noqa: SIM905
)


class Snapshot:
    """A snapshot holds an object's digest, and the global names and attributes that the user's code in it reads."""

    def __init__(self, root: Any, with_loaded: bool = False) -> None:
        self.with_loaded = with_loaded  # whether the result of a cached function without parameters counts too
        self.codes: dict[FunctionType, CodeType] = {}  # of the user's functions
        self.unreadable: set[str] = set()  # the names of classes whose instances hide their state
        self.bindings: list[tuple[Mapping[str, Any], str, Any]] = []  # namespace, name and value
        digest = hashlib.sha256()
        try:
            _DigestPickler(SimpleNamespace(write=digest.update), self).dump(root)
        except pickle.PicklingError:  # nested too deeply
            self.unreadable.add("deeply nested object")
        self.digest = digest.hexdigest()
        self._assigned = {name for code in self.codes.values() for name in names_in(code, "STORE_", "DELETE_")}

    def is_redefined(self) -> bool:
        """Return whether other code has since rebound a name. A change inside an object may be just a cache."""
        return any(function.__code__ is not code for function, code in self.codes.items()) or any(
            name not in self._assigned and (name not in namespace or namespace[name] is not value)
            for namespace, name, value in self.bindings
        )


class _DigestPickler(cloudpickle.Pickler):
    """This pickler takes the user's code by value and a library's by name and version, alike in every process."""

    def __init__(self, file: Any, snapshot: Snapshot) -> None:
        super().__init__(file, _PROTOCOL)
        self._snapshot = snapshot

    def persistent_id(self, value: Any) -> Any:
        """Return a stand-in for a value whose own pickle is not reproducible, or else None."""
        if type(value) is str:  # pickle would record which equal strings and tuples are one object
            return value.encode(errors="surrogatepass")
        if type(value) is tuple:
            return list(value)
        if isinstance(value, set | frozenset):
            return [type(value), getattr(value, "__dict__", None), *sorted(value, key=repr)]
        if isinstance(value, CodeType):  # without its file and line numbers
            signature = [value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames]
            return [signature, (value.co_code + value.co_exceptiontable).hex(), value.co_names, value.co_consts]
        if isinstance(value, logging.Logger):
            return "logger"
        if isinstance(value, ModuleType) and not is_users(vars(value)):
            return _library_name(value.__name__, "")
        if isinstance(value, type) and _is_library_class(value):
            return _library_name(value.__module__, value.__qualname__)
        return None

    def reducer_override(self, value: Any) -> Any:
        """Reduce a value to a list of its contents. They are passed as its state, so they may refer back to it."""
        if isinstance(value, FunctionType):
            contents = list(self._function_contents(value))
        elif isinstance(value, type):
            contents = [value.__qualname__, value.__bases__, self._watched(vars(value), _members(value))]
        elif isinstance(value, ModuleType):
            contents = self._watched(vars(value), _members(value))
        else:
            contents = self._object_contents(value)
        return list, (), contents

    def _function_contents(self, function: FunctionType) -> Iterator[Any]:
        code, namespace = function.__code__, function.__globals__
        if "<locals>" in code.co_qualname or is_users(namespace):  # a library's decorator holds the user's function
            yield from (function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function))
        if not is_users(namespace):
            yield _library_name(namespace.get("__name__"), code.co_qualname)
            return
        self._snapshot.codes[function] = code
        yield code
        yield self._watched(namespace, names_in(code, "LOAD_GLOBAL", "LOAD_NAME") & namespace.keys())
        for module in sorted(names_in(code, "IMPORT_NAME")):
            for name in (module, *(f"{module}.{member}" for member in sorted(names_in(code, "IMPORT_FROM")))):
                with contextlib.suppress(ImportError, ValueError):  # the latter for a relative import
                    yield importlib.import_module(name) if read_sources(name, "") else None

    def _object_contents(self, value: Any) -> list[Any]:
        attributes = getattr(value, "__dict__", {})
        try:
            reducer = self.dispatch_table.get(type(value))
            recipe = reducer(value) if reducer else value.__reduce_ex__(_PROTOCOL)
        except RecursionError:
            raise
        except Exception:  # each library refuses in its own way
            if type(value).__module__ not in _WITHOUT_SETTINGS:
                self._snapshot.unreadable.add(type(value).__qualname__)
            return [type(value), attributes]
        if self._snapshot.with_loaded and _is_filled_loader(value):  # its file was read before it could be traced
            return [value.__wrapped__, value()]
        if isinstance(recipe, str):  # a global, such as a built-in or a function under functools.cache
            return [attributes.get("__wrapped__") or _library_name(getattr(value, "__module__", None), recipe)]
        contents = [list(item) if isinstance(item, Iterator) else item for item in recipe]
        return contents if _is_library_class(type(value)) else [*contents, attributes]  # __getstate__ may drop some

    def _watched(self, namespace: Mapping[str, Any], names: Iterable[str]) -> list[Any]:
        values = [(name, namespace[name]) for name in sorted(names)]
        self._snapshot.bindings += [(namespace, name, value) for name, value in values]
        return values


def names_in(code: CodeType, *operations: str) -> set[str]:
    """Return the globals, attributes or modules on which code and its inner functions perform these operations."""
    steps = (step for step in dis.get_instructions(code) if step.opcode in dis.hasname)
    inner = (names_in(constant, *operations) for constant in code.co_consts if isinstance(constant, CodeType))
    return {step.argval for step in steps if step.opname.startswith(operations)}.union(*inner)


def _is_filled_loader(value: Any) -> bool:
    """Return whether this is a user's function without parameters, whose result `functools.cache` holds."""
    function = value.__wrapped__ if type(value) is _CACHED_FUNCTION else None
    is_own = isinstance(function, FunctionType) and is_users(function.__globals__)
    return is_own and not inspect.signature(value).parameters and value.cache_info().currsize > 0


def _is_library_class(kind: type) -> bool:
    home = sys.modules.get(kind.__module__)
    return home is not None and not is_users(vars(home))


def _members(owner: type | ModuleType) -> set[str]:
    return vars(owner).keys() - _SET_BY_PYTHON


def _library_name(module: str | None, name: str) -> str:
    return f"{module}:{name} {library_version(str(module))}"
