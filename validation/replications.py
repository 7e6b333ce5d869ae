"""Running a study's replications: in parallel, with progress, and resuming where it stopped."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

Task = dict[str, Any]
Rows = list[dict[str, Any]]


def _finished(path: Path) -> dict[str, Rows]:
    """Each line holds one task and its rows. A last line that was cut short is dropped."""
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return dict(map(json.loads, lines))


def _keyed(work: Callable[..., Rows], key: str) -> tuple[str, Rows]:
    return key, work(**json.loads(key))


def replicate(
    work: Callable[..., Rows], tasks: Sequence[Task], path: Path, n_jobs: int
) -> pd.DataFrame:
    """The rows of `work(**task)` beside each task's own fields. `path` keeps what is finished."""
    finished, keys = _finished(path), [json.dumps(task) for task in tasks]
    if waiting := [key for key in keys if key not in finished]:
        path.parent.mkdir(parents=True, exist_ok=True)
        results = Parallel(n_jobs, return_as="generator_unordered")(
            delayed(_keyed)(work, key) for key in waiting
        )
        with path.open("ab") as file:
            file.truncate(path.read_bytes().rfind(b"\n") + 1)
            for key, rows in tqdm(results, path.stem, len(keys), initial=len(keys) - len(waiting)):
                finished[key] = rows
                file.write(f"{json.dumps([key, rows], default=float)}\n".encode())
                file.flush()
    return pd.DataFrame([json.loads(key) | row for key in keys for row in finished[key]])
