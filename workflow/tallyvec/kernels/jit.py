"""How kernels are compiled. A kernel's helpers stay in its file: Numba's cache misses edits elsewhere."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import scipy.linalg  # noqa: F401 - Numba loads this BLAS late, and its threads can only be limited once it is loaded

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable."""
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, error_model="numpy")(function))
    except RuntimeError:
        return cast(Function, numba.njit(nogil=True, error_model="numpy")(function))


def helper(function: Function) -> Function:
    """A function that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
