"""This module applies Numba to kernels. `jit` imports it when the first of them is called."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import event
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic, models, register_model

from tallyvec.kernels.code_cache import enable_cache

__all__ = ["Vector", "helper", "intrinsic", "kernel"]


def kernel(function: Callable[..., Any], sources: str, observers: list[Callable[[], None]]) -> Any:
    """Return a function's dispatcher. Its cache is keyed on `sources`, and it calls the observers when it compiles."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    enable_cache(dispatcher, sources)
    event.register("numba:compile", _Listener(dispatcher, observers))
    return dispatcher


def helper(function: Callable[..., Any]) -> Any:
    """Return a dispatcher for kernels to call. It has no wrappers, so a call from Python would crash."""
    options = {"nopython": True, "forceinline": True, "error_model": "numpy"}
    return _Helper(function, targetoptions=options | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True})


class _Helper(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Compile for a constant's type rather than again for each value, which LLVM folds in anyway."""
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


class _Listener(event.Listener):
    def __init__(self, dispatcher: Any, observers: list[Callable[[], None]]) -> None:
        self._dispatcher = dispatcher
        self._observers = observers

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] is self._dispatcher:
            for observer in tuple(self._observers):
                observer()

    def on_end(self, ended: event.Event) -> None:
        pass


class Vector(numba.types.Type):
    """This is the type of an LLVM vector, which intrinsics may take and return."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))
