"""Kernels are written with these decorators and names, which import Numba only when a kernel is first called.

A kernel, and whatever is compiled into it, must be defined in this package, since the cache watches no other source.
"""

import contextlib
import hashlib
import pkgutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

# The arguments of llvm.prefetch
_FOR_READING = 0
_INTO_EVERY_CACHE = 3
_AS_DATA = 1

# Taken at import, since the files may be upgraded under a running process. An editor's lock file is hidden.
_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("[!.]*.py"))))).hexdigest()

_lock = threading.RLock()
_observers: list[Callable[[], None]] = []


class _Lazy:
    """This proxy stands for an object that is made when it is first called, or asked for an attribute."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._made: Any = None

    def resolve(self) -> Any:
        if self._made is None:
            with _lock:
                if self._made is None:
                    self._made = self._make()
        return self._made

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.resolve()(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # inspect, copy and pickle probe for such names
            raise AttributeError(name)
        return getattr(self.resolve(), name)


class _Helper(_Lazy):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError("only a kernel can call a helper")


def lazy_import(name: str) -> Any:
    """Return a proxy for `package.module` or `package.module:object`, which a kernel may use in its place."""
    return _Lazy(lambda: pkgutil.resolve_name(name))


ir = lazy_import("llvmlite.ir")
types = lazy_import("numba.types")
cgutils = lazy_import("numba.core.cgutils")
uint64 = lazy_import("numba:uint64")
trailing_zeros = lazy_import("numba.cpython.unsafe.numbers:trailing_zeros")
Vector = lazy_import("tallyvec.kernels.compiler:Vector")
_compiler = lazy_import("tallyvec.kernels.compiler")


def kernel(function: Function) -> Function:
    """Compile a function on first use, to run without the GIL, and cache the code on disk."""
    return cast(Function, _Lazy(lambda: _compiler.kernel(_without_proxies(function), _SOURCES, _observers)))


def helper(function: Function) -> Function:
    """Mark a function to be inlined into the kernels that call it."""
    return cast(Function, _Helper(lambda: _compiler.helper(_without_proxies(function))))


def intrinsic(function: Callable[..., Any]) -> Any:
    """Mark a function that generates LLVM code for kernels, as `numba.extending.intrinsic` does."""
    return _Lazy(lambda: _compiler.intrinsic(function))


@contextlib.contextmanager
def on_compiling(observer: Callable[[], None]) -> Iterator[None]:
    """Call a function whenever this process starts to compile a kernel that is not in the cache."""
    _observers.append(observer)
    try:
        yield
    finally:
        _observers.remove(observer)


def _without_proxies(function: Any) -> FunctionType:
    """Return a copy of a function whose globals are the objects that their proxies stand for."""
    used = {name: function.__globals__.get(name) for name in _names_in(function.__code__)}
    resolved = {name: value.resolve() for name, value in used.items() if isinstance(value, _Lazy)}
    return FunctionType(function.__code__, function.__globals__ | resolved, None, function.__defaults__)


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask the CPU to load an array's element into its cache, by flat index. An index out of bounds is harmless."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = [word(_FOR_READING), word(_INTO_EVERY_CACHE), word(_AS_DATA)]
        builder.call(prefetch, [builder.bitcast(address, cgutils.voidptr_t), *hints])

    return types.void(array, types.intp), generate
