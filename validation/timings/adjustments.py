"""Random Forest Adjustment through both doors."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pyrfa
from pyrfa import datasets, ports
from r_reference import RWorker
from validation.timings import peers
from validation.timings.cases import COLUMNS, COVARIATES, SIZES, draw
from validation.timings.comparison import THREADS, Comparison, Peers, by_rows

_EXTRAS: dict[str, dict[str, Any]] = {
    "fixed effects": {"fes_and_res": "~ g"},
    "random effects": {"fes_and_res": "~ (1 | g)"},
    "CR2": {"clusters": "c", "se_type": "CR2"},
}


def _add_both(
    comparison: Comparison, name: str, call: dict[str, Any], rivals: Peers, port_target: int = 2
) -> None:
    add = partial(comparison.add, data=name, peers=rivals, is_warm=len(call["data"]) >= SIZES[1])
    add("`pyrfa.rfa`", partial(pyrfa.rfa, **call, n_jobs=THREADS), target=2)
    add("`ports.rfa`", partial(ports.rfa, **call, n_jobs=THREADS), target=port_target)


def bench_rfa(comparison: Comparison, r: RWorker) -> None:
    """Against whole runs of the peers, with the port's higher targets."""
    call = {
        "formula": "VOTED98 ~ PHN.C1",
        "data": datasets.gerber_green_imai(),
        "covariates": "~ AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY + WARD",
    }
    in_r = partial(peers.in_r, r, "time_rfa_02", **call)
    _add_both(comparison, "GerberGreenImai", call, {"RFA 0.2": in_r}, 5)
    for n, target in ((1600, 4), (20_000, 8)):
        data, _ = datasets.nie_wager("C", n, len(COLUMNS), random_state=n)
        in_r = partial(peers.in_r, r, "time_ranger_pair", x=data[COLUMNS], y=data["y"], z=data["w"])
        call = {"formula": "y ~ w", "data": data, "covariates": "~ ."}
        _add_both(comparison, f"n = {n:,}", call, {"two ranger forests": in_r}, target)


def bench_adjustments(comparison: Comparison, r: RWorker) -> None:
    """At the largest size, both sides grow 50 trees where there are groups or clusters."""

    def distortion_in_r(rows: pd.DataFrame) -> float:
        return float(r.call("time_get_cod", **plain | {"data": rows})[0])

    for n in comparison.sizes(SIZES):
        data = draw(n).assign(g=pd.Categorical(np.arange(n) % 40), c=np.arange(n) // 20)
        plain = {"formula": "y ~ w", "data": data, "covariates": f"~ {COVARIATES}"}
        rivals = peers.rfa_02(r, plain) | peers.python_adjustments(data)
        _add_both(comparison, f"n = {n:,}, plain", plain, rivals)
        fewer = {"num_trees": 50} if n == SIZES[-1] else {}
        for kind, extra in _EXTRAS.items():
            rivals = peers.rfa_02(r, plain | extra, *fewer.values())
            name = f"n = {n:,}, {kind}" + ", 50 trees" * bool(fewer)
            _add_both(comparison, name, plain | extra | fewer, rivals)
        fit = ports.rfa("y ~ w", data, covariates=COVARIATES, num_trees=20)
        rivals = by_rows("RFA 0.2", distortion_in_r, data, 20_000)
        comparison.add("`get_cod`", partial(ports.get_cod, fit), rivals, 2, f"n = {n:,}")
