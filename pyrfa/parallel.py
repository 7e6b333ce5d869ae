"""Running batches of work on threads or a cluster, in an order that depends on neither."""

import sys
import warnings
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


def _on_threads(
    work: Callable[[Batch], Result], batches: Sequence[Batch], threads: int
) -> Iterator[Result]:
    """Not joblib's threads: it polls for results, which costs short jobs 10 ms each."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, batches)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C does not wait for the last batches


def run_batches(
    work: Callable[[Batch], Result], batches: Sequence[Batch], n_jobs: int | None
) -> Iterator[Result]:
    """Yield work(batch) for each batch, in order."""
    threads = min(thread_count(n_jobs), len(batches))
    return map(work, batches) if threads <= 1 else _on_threads(work, batches, threads)


def _dask_client() -> Any:
    """That of `joblib.parallel_config(backend="dask")`, if one is in force."""
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend()[0], "client", None)


def _on_worker(work: Any, batch: Any) -> Any:
    """While a cluster has just one thread, joblib calls this on the client, with the work's future."""
    with serial_blas():
        return (work if callable(work) else work.result())(batch)


def _on_cluster(
    work: Callable[[Batch], Result], batches: Sequence[Batch], client: Any
) -> Iterator[Result]:
    import cloudpickle
    from joblib import Parallel, delayed

    # As a task's result, the work and its data reach each worker once. Unlike scattered data, which
    # Dask's warning recommends, they also survive the death of a worker that holds them.
    with warnings.catch_warnings(action="ignore"):
        shared = client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
    parallel = Parallel(-1, batch_size=1, pre_dispatch="all", return_as="generator")
    yield from parallel(delayed(_on_worker)(shared, batch) for batch in batches)


def spread_batches(
    work: Callable[[Batch], Result], batches: Sequence[Batch], n_jobs: int | None, doing: str
) -> Iterator[Result]:
    """`run_batches` for long work: it shows progress, and uses a Dask cluster if joblib has one.

    `work` must change nothing outside itself, and call kernels only through importable functions.
    """
    if len(batches) <= 1:
        return map(work, batches)
    from tqdm import tqdm

    client = None if n_jobs == 1 else _dask_client()
    results = _on_cluster(work, batches, client) if client else run_batches(work, batches, n_jobs)
    is_hidden = False if "ipykernel" in sys.modules else None  # None: unless there is a terminal
    bar = tqdm(results, doing, len(batches), False, unit="batch", delay=2, disable=is_hidden)
    return iter(bar)
