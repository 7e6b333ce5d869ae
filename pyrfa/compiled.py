"""The one place where Numba's options are set."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numba.extending import overload

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts for kernels. An unsigned index spares Numba its check for negative ones.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
# Numba compiles a callee anew for each constant that it is passed; this hides that a flag is one.
boolean = cast(Callable[[Any], bool], np.bool_)

# Kernels never allocate; callers own every buffer. That lets reference counting be switched off
# (_nrt), which would cost two atomic operations per array and call, contended between threads.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
# Leaving out the wrappers that Python would call them through saves much of the compile time.
_INTERNAL = {**_OPTIONS, "no_cpython_wrapper": True}


class _Notice(event.Listener):
    """Explains the first wait. Numba sends no such event when it loads from its cache."""

    was_given = False

    def on_start(self, compiling: Any) -> None:
        is_ours = compiling.data["dispatcher"].py_func.__module__.startswith("pyrfa.")
        if is_ours and not self.was_given:
            self.was_given = True
            print(
                "pyrfa: compiling for this kind of model, once; about half a minute",
                file=sys.stderr,
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, njit(**_OPTIONS, cache=True)(function))


def step(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, njit(**_INTERNAL, cache=True)(function))


def inlined(function: Function) -> Function:
    """Like `step`, for a small function that is merged into its callers."""
    return cast(Function, njit(**_INTERNAL, forceinline=True)(function))


def merged(function: Function) -> Function:
    """For a part of a long kernel: compiled only within its caller.

    Each compiled function optimises all that it calls again, so levels of calls cost compile time.
    """
    return cast(Function, njit(**_INTERNAL, inline="always")(function))


def fused(function: Function) -> Function:
    """Like `inlined`, but a product and a sum may become one instruction."""
    return cast(Function, njit(**_INTERNAL, fastmath={"contract"}, forceinline=True)(function))


def summing(function: Function) -> Function:
    """Like `inlined`, but sums may be reordered, which lets them use vector instructions."""
    options = {**_INTERNAL, "fastmath": {"reassoc", "contract"}}
    return cast(Function, njit(**options, forceinline=True)(function))


_IMPLEMENTATIONS: dict[tuple[Callable[..., Any], type], Callable[..., Any]] = {}


def by_type(generic: Function) -> Function:
    """Declare a step whose code depends on its first argument's named-tuple class.

    The choice is made while compiling, so a fit compiles only the model that it uses. Unlike a
    function passed as an argument, it can be cached on disk.
    """

    @overload(generic, jit_options={"_nrt": False, "error_model": "numpy"}, strict=False)
    def choose(*args: Any) -> Any:
        return _IMPLEMENTATIONS[generic, args[0].instance_class]

    return generic


def implements(generic: Callable[..., Any], *classes: type) -> Callable[[Function], Function]:
    """Register a function as a `by_type` step's code for these classes."""

    def register(function: Function) -> Function:
        _IMPLEMENTATIONS.update({(generic, class_): function for class_ in classes})
        return function

    return register
