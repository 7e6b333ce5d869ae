"""`make scale`: time and memory from the first call to a million rows. Each run has a new process."""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from typing import Any

import pandas as pd

from validation.report import machine, markdown
from validation.timings.comparison import THREADS, clock, median_seconds

JOBS = ("gaussian", "cox", "plain gaussian", "plain cox", "rfa")
SIZES = (20_000, 200_000, 1_000_000)


def _fit(job: str, data: pd.DataFrame, n_jobs: int) -> Any:
    """A plain forest gets its nuisances, so that the figure is the forest's own."""
    import pyrfa

    if job == "rfa":
        return pyrfa.rfa("y ~ w + .", data, num_trees=500, n_jobs=n_jobs)
    formula = f"{'y' if 'y' in data else 'Surv(time, status)'} ~ w | ."
    plain = {"refine": False, "propensity": 0.5, "linear_predictor": 0.0} if "plain" in job else {}
    return pyrfa.effect_forest(formula, data, job.split()[-1], n_jobs=n_jobs, **plain)


def measure(job: str, n: int, n_jobs: int, is_first: bool) -> dict[str, float]:
    """The memory is the process's peak, with the data and the libraries."""
    from pyrfa import datasets

    data = datasets.nie_wager("B", n, 20, 1, "cox" if "cox" in job else "gaussian")[0]
    if not is_first:
        getattr(_fit(job, data[:300], n_jobs), "predict", list)()
    started, fit = time.perf_counter(), _fit(job, data, n_jobs)
    figures = {"fit": time.perf_counter() - started}
    if job != "rfa" and not is_first:
        figures["out of bag"] = clock(fit.predict)()
        figures["one row, ms"] = 1000 * median_seconds(clock(lambda: fit.predict(data[:1])))
    return figures | {"GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def in_new_process(
    job: str, n: int, n_jobs: int = THREADS, cache: str | None = None
) -> dict[str, Any]:
    arguments = json.dumps([job, n, n_jobs, cache is not None])
    command = [sys.executable, "-m", "validation.scaling", "--measure", arguments]
    environment = os.environ | ({"NUMBA_CACHE_DIR": cache} if cache else {})
    row = {"job": job, "n": n, "threads": n_jobs} | json.loads(
        subprocess.check_output(command, env=environment)
    )
    print(row, file=sys.stderr)
    return row


def first_fits() -> list[dict[str, Any]]:
    rows = []
    for job in ("rfa", "gaussian", "cox"):
        with tempfile.TemporaryDirectory() as empty_cache:
            rows.append(in_new_process(job, 500, cache=empty_cache))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", choices=JOBS, action="append")
    parser.add_argument("--rows", type=int, action="append")
    parser.add_argument("--only", choices=("first", "threads", "rows"), action="append")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return print(json.dumps(measure(*arguments.measure)))
    jobs, sizes = arguments.job or JOBS, arguments.rows or SIZES
    parts = {
        "first": first_fits,
        "threads": lambda: [in_new_process(job, SIZES[0], k) for job in jobs for k in (1, THREADS)],
        "rows": lambda: [in_new_process(job, n) for job in jobs for n in sizes],
    }
    importing = clock(lambda: subprocess.run([sys.executable, "-c", "import pyrfa"], check=True))
    print(f"{machine()}\n\nStarting Python and importing pyrfa: {median_seconds(importing):.2f} s")
    for name in arguments.only or parts:
        print(f"\n{name}\n\n{markdown(pd.DataFrame(parts[name]()))}", flush=True)


if __name__ == "__main__":
    main()
