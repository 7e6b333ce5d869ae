"""The one place where Numba's options are set."""

import gc
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit, typeof, types
from numba.core import cgutils, event
from numba.extending import intrinsic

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


class _Compiling(event.Listener):
    """Explains the first wait. Numba sends no such event when it loads from its cache.

    The garbage collector rests meanwhile: its passes over Numba's objects add a tenth to the wait.
    """

    depth = 0  # kernels compile their callees, all under Numba's one lock
    was_explained = was_collecting = False

    @staticmethod
    def _is_ours(compiling: Any) -> bool:
        return str(compiling.data["dispatcher"].py_func.__module__).startswith("pyrfa.")

    def on_start(self, compiling: Any) -> None:
        if not self._is_ours(compiling):
            return
        self.depth += 1
        if self.depth == 1:
            self.was_collecting = gc.isenabled()
            gc.disable()
        if not self.was_explained:
            self.was_explained = True
            print(
                "pyrfa: compiling for this kind of model, once; about half a minute",
                file=sys.stderr,
            )

    def on_end(self, compiling: Any) -> None:
        if self._is_ours(compiling):
            self.depth -= 1
            if self.depth == 0 and self.was_collecting:
                gc.enable()


event.register("numba:compile", _Compiling())


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, njit(**_OPTIONS, cache=True)(function))


def step(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    # Left unset, forceinline would be inherited from whichever caller is compiled first.
    return cast(Function, njit(**_INTERNAL, forceinline=False, cache=True)(function))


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


@intrinsic
def _mark_small(typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")

    return types.none(), emit


# For a step whose loops are short or rare. Vector versions of them would only cost compile time.
keep_small = cast(Callable[[], None], _mark_small)

_IMPLEMENTATIONS: dict[tuple[Callable[..., Any], type], Callable[..., Any]] = {}


def by_type(generic: Function) -> Function:
    """Declare a step whose code depends on its first argument's named-tuple class.

    The choice is made while compiling, so a fit compiles only the model that it uses. Unlike a
    function passed as an argument, it can be cached on disk.
    """

    # Not Numba's `overload`, which compiles again for each kind of caller and caches nothing.
    @intrinsic
    def call(typing_context: Any, *args: Any) -> Any:
        chosen = typeof(_IMPLEMENTATIONS[call, args[0].instance_class])
        signature = chosen.get_call_type(typing_context, args, {})

        def emit(context: Any, builder: Any, _: Any, packed: Any) -> Any:
            values = cgutils.unpack_tuple(builder, packed[0])
            return context.get_function(chosen, signature)(builder, values)

        return signature.return_type(types.StarArgTuple(args)), emit

    return cast(Function, call)


def implements(generic: Callable[..., Any], class_: type) -> Callable[[Function], Function]:
    """Register a function as a `by_type` step's code for this class."""

    def register(function: Function) -> Function:
        _IMPLEMENTATIONS[generic, class_] = compiled = step(function)
        return compiled

    return register
