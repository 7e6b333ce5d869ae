"""The ported trees and forests at R's default controls, which for pmforest include lookahead."""

from functools import partial
from typing import Any

import pandas as pd

from pyrfa import ports
from r_reference import RWorker
from validation.timings.cases import COVARIATES, SIZES, draw
from validation.timings.comparison import THREADS, Comparison, Peers, by_rows, by_trees

# Each port's package and model.
_PORTS = {
    "ctree": ("partykit", None),
    "cforest": ("partykit", None),
    "pmtree": ("model4you", "lm"),
    "pmforest": ("model4you", "lm"),
    "trafotree": ("trtf", "Lm"),
    "traforest": ("trtf", "Lm"),
}
_FEW_TREES, _FEW_DRAWS = 20, 2


def _seconds_in_r(r: RWorker, kind: str, data: pd.DataFrame, trees: int | None = None) -> float:
    model = _PORTS[kind][1]
    call = {
        "data": data,
        "formula": "y ~ w" if model else f"y ~ {COVARIATES}",
        "zformula": f"~ {COVARIATES}",
        "settings": {} if trees is None else {"ntree": trees, "cores": THREADS},
    }
    return float(r.call("time_trees", kind=kind, model=model or "lm", **call)[0])


def _peer(r: RWorker, kind: str, data: pd.DataFrame) -> Peers:
    name, seconds = f"{_PORTS[kind][0]}: {kind}", partial(_seconds_in_r, r, kind)
    if kind.endswith("tree"):
        return by_rows(name, seconds, data, SIZES[1])
    few = _FEW_TREES if len(data) == SIZES[0] else 2 * THREADS

    def forest(rows: pd.DataFrame) -> Peers:
        return by_trees(name, partial(seconds, rows), few, 500)

    (label,) = forest(data)
    return by_rows(label, lambda rows: forest(rows)[label](), data, 5000)


def _port(kind: str, data: pd.DataFrame, **settings: Any) -> Any:
    model = _PORTS[kind][1]
    arguments = (f"y ~ w | {COVARIATES}", data, model) if model else (f"y ~ {COVARIATES}", data)
    return getattr(ports, kind)(*arguments, n_jobs=THREADS, **settings)


def _after_the_fit(comparison: Comparison, r: RWorker, data: pd.DataFrame) -> None:
    """Both sides have few trees and few draws, as R would take hours."""
    forest, name = (
        _port("pmforest", data, ntree=_FEW_TREES),
        f"n = {len(data):,}, {_FEW_TREES} trees",
    )
    calls = {
        "pmodel": partial(ports.pmodel, forest),
        "varimp": partial(ports.varimp, forest),
        "pmtest": partial(ports.pmtest, forest, _FEW_DRAWS),
    }
    settings = {"data": data, "zformula": f"~ {COVARIATES}", "ntree": _FEW_TREES, "B": _FEW_DRAWS}

    def seconds(step: str) -> float:
        return float(r.call("time_model4you", step=step, **settings)[0])

    for step, ours in calls.items():
        comparison.add(f"`{step}`", ours, {f"model4you: {step}": partial(seconds, step)}, 2, name)


def bench_ports(comparison: Comparison, r: RWorker) -> None:
    for n in comparison.sizes(SIZES):
        data = draw(n)
        for kind in _PORTS:
            ours, peers = partial(_port, kind, data), _peer(r, kind, data)
            comparison.add(f"`{kind}`", ours, peers, 2, f"n = {n:,}", n > SIZES[0])
    _after_the_fit(comparison, r, draw(SIZES[0]))
