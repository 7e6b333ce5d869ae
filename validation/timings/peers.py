"""The peers' default analyses, each with its time capped."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from r_reference import RWorker
from validation.timings.cases import COLUMNS, N_NEW
from validation.timings.comparison import THREADS, Peers, by_rows, by_trees, clock, extrapolated

GRF_TREES, GRF_SURVIVAL_TREES, RANGER_TREES = 2000, 1000, 500
_WITHOUT_TREES = ("test", "average")  # steps that read only grf's stored predictions


def in_r(r: RWorker, function: str, **arguments: Any) -> float:
    return float(r.call(function, threads=THREADS, **arguments)[0])


def affordable(n_trees: int, cells: int, fewest: int = 8) -> int:
    """As many trees as a peer grows in some ten seconds, from rows x covariates."""
    return min(n_trees, max(fewest, 8 * (5_000_000 // cells)))


class Grf:
    """One run of grf's default analysis gives a time for each step."""

    def __init__(self, r: RWorker, data: pd.DataFrame) -> None:
        x = data.drop(columns=["y", "w"])
        self.few = affordable(GRF_TREES, min(x.shape[1], 40) * len(x) // 2, 64)
        self.steps: dict[str, float] = {}
        new = x.sample(N_NEW, replace=True, random_state=1)
        inputs = {"x": x, "y": data["y"], "w": data["w"], "newdata": new, "threads": THREADS}
        self.call = partial(r.call, "time_grf_steps", **inputs)

    def _run(self) -> float:
        self.steps = {step: s[0] for step, s in self.call(trees=self.few).items()}
        if self.few < GRF_TREES:
            for step, (seconds,) in self.call(trees=8).items():
                if step not in _WITHOUT_TREES:
                    runs = {8: seconds, self.few: self.steps[step]}
                    self.steps[step] = extrapolated(runs, GRF_TREES)
        return self.steps["fit"]

    def __call__(self, step: str) -> Peers:
        """The step "fit" must be timed first."""
        is_scaled = self.few < GRF_TREES and step not in _WITHOUT_TREES
        name = f"grf: {step}" + f", scaled up from {self.few} trees" * is_scaled
        return {name: self._run if step == "fit" else lambda: self.steps[step]}


def grf_curves(r: RWorker, data: pd.DataFrame, new: pd.DataFrame) -> Peers:
    both = pd.concat([new[COLUMNS].assign(w=arm) for arm in (0, 1)])
    times = np.quantile(data["time"], np.linspace(0, 0.9, 50))
    inputs = {"x": data[both.columns], "time": data["time"], "status": data["status"]}
    return by_trees(
        "grf's survival forest",
        lambda trees: in_r(r, "time_grf_curves", **inputs, newdata=both, times=times, trees=trees),
        affordable(GRF_SURVIVAL_TREES, len(data) * len(COLUMNS), 32),
        GRF_SURVIVAL_TREES,
    )


def econml(data: pd.DataFrame) -> Peers:
    from econml.dml import CausalForestDML

    def fit(rows: pd.DataFrame) -> None:
        forest, x = CausalForestDML(discrete_treatment=True, n_jobs=THREADS), rows[COLUMNS]
        with warnings.catch_warnings(action="ignore"):
            forest.fit(rows["y"], rows["w"], X=x).effect(x)

    return by_rows("EconML", lambda rows: clock(partial(fit, rows))(), data, 20_000)


def rfa_02(r: RWorker, call: dict[str, Any], n_trees: int = RANGER_TREES) -> Peers:
    """It grows ranger's forests, and takes its errors from estimatr."""
    return by_trees(
        "RFA 0.2",
        lambda trees: in_r(r, "time_rfa_02", **call, **{"num.trees": trees}),
        affordable(n_trees, len(call["data"]) * len(COLUMNS)),
        n_trees,
    )


def ranger_pair(r: RWorker, data: pd.DataFrame) -> Peers:
    x = data.drop(columns=["y", "w"])
    return by_trees(
        "two ranger forests",
        lambda trees: in_r(r, "time_ranger_pair", trees=trees, x=x, y=data["y"], z=data["w"]),
        affordable(RANGER_TREES, 2 * x.size),
        RANGER_TREES,
    )


def _like_ranger(trees: int, out_of_bag: bool) -> RandomForestRegressor:
    return RandomForestRegressor(
        trees, max_features="sqrt", min_samples_split=6, oob_score=out_of_bag, n_jobs=THREADS
    )


def _scikit_learn_pair(data: pd.DataFrame, trees: int) -> None:
    for target in ("y", "w"):
        with warnings.catch_warnings(action="ignore"):  # few trees leave rows without a prediction
            _like_ranger(trees, True).fit(data[COLUMNS], data[target])


def _double_ml(data: pd.DataFrame, trees: int) -> None:
    from doubleml import DoubleMLData, DoubleMLPLR

    forest = _like_ranger(trees, False)
    DoubleMLPLR(DoubleMLData(data, "y", "w", COLUMNS), forest, forest).fit()


def python_adjustments(data: pd.DataFrame) -> Peers:
    """With forests of ranger's size. DoubleML grows them in each of five folds."""

    def peer(name: str, fit: Callable[[pd.DataFrame, int], None], n_forests: int) -> Peers:
        few = affordable(RANGER_TREES, n_forests * len(data) * len(COLUMNS), 6)
        return by_trees(name, lambda trees: clock(partial(fit, data, trees))(), few, RANGER_TREES)

    return peer("two scikit-learn forests", _scikit_learn_pair, 2) | peer(
        "DoubleML", _double_ml, 10
    )
