"""These decorators compile kernels with Numba.

A kernel, and whatever is compiled into it, must be defined in this package, since the cache watches no other source.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import scipy.linalg  # noqa: F401 - Numba loads this BLAS late, and its threads can only be limited once it is loaded
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tallyvec.kernels.code_cache import enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# The arguments of llvm.prefetch
_FOR_READING = 0
_INTO_EVERY_CACHE = 3
_AS_DATA = 1


def kernel(function: Function) -> Function:
    """Compile a function on first use, to run without the GIL, and cache the code on disk."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    enable_cache(dispatcher)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Mark a function to be inlined into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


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
