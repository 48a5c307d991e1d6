"""How kernels are compiled.

Whatever is compiled into a kernel must be defined in this package, as the cache watches no other source.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import scipy.linalg  # noqa: F401 - Numba loads this BLAS late, and its threads can only be limited once it is loaded
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tallyvec.kernels.code_cache import CodeCache

Function = TypeVar("Function", bound=Callable[..., Any])

# The arguments of llvm.prefetch
_FOR_READING = 0
_INTO_EVERY_CACHE = 3
_AS_DATA = 1


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(RuntimeError, OSError):  # no folder is writable
        dispatcher._cache = CodeCache(function)  # `cache=True` sets this to Numba's own
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """A function that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start loading an element, counted from the array's first. Any offset is safe."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        hints = [word(_FOR_READING), word(_INTO_EVERY_CACHE), word(_AS_DATA)]
        builder.call(prefetch, [builder.bitcast(address, cgutils.voidptr_t), *hints])

    return types.void(array, types.intp), generate
