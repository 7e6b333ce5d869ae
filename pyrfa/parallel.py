"""Running batches of work on threads, in an order that does not depend on their number."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

Batch = TypeVar("Batch")
Result = TypeVar("Result")


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS on one thread: its sums then keep their order, and it leaves the cores to our threads."""
    return _thread_pools().limit(limits=1, user_api="blas")


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean all cores, -2 all but one, and so on."""
    if n_jobs is None:
        return _cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a whole number other than 0, or None, not {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs)


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into consecutive slices of the given size."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def run_batches(
    work: Callable[[Batch], Result], batches: Sequence[Batch], n_jobs: int | None
) -> Iterator[Result]:
    """Yield work(batch) for each batch, in order."""
    threads = min(thread_count(n_jobs), len(batches))
    if threads <= 1:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(cancel_futures=True)
