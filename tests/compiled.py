from functools import cache

from numba import njit


@cache
def callable_from_python(step):
    """Inner steps are compiled without an entry point for Python; this adds one."""
    return njit(lambda *args: step(*args))
