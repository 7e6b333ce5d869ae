"""Bias, error and coverage of `pyrfa.rfa` and `pyrfa.ports.rfa` on simulated data."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import pyrfa
from pyrfa import datasets, ports
from validation.report import markdown
from validation.rfa_designs import DESIGNS

Estimate = tuple[float, float, float]  # the effect and its 95% interval
Method = Callable[[pd.DataFrame, int], Estimate]
Simulate = Callable[[np.random.Generator], pd.DataFrame]

OURS = "`pyrfa.rfa`"
TARGETS = [
    ("the author's", "RMSE", 0, 0.3),
    ("set-up C", "bias", -0.03, 0.03),
    ("set-up C", "coverage %", 92, 98),
    ("40 clusters", "coverage %", 92, 100),
]


def adjusted(
    function: Callable[..., Any], data: pd.DataFrame, seed: int, **options: Any
) -> Estimate:
    fit = function("y ~ w", data, covariates="~ .", random_state=seed, n_jobs=1, **options)
    return fit.ate, *fit.conf_int()


def least_squares(n_terms: int, data: pd.DataFrame, seed: int) -> Estimate:
    """y on the first `n_terms` of: 1, w, x, and w times centred x."""
    w, x = data["w"], data["x1"]
    design = np.column_stack([np.ones(len(w)), w, x, w * (x - x.mean())])[:, :n_terms]
    coefficients, (squares,), *_ = np.linalg.lstsq(design, data["y"])
    df = len(w) - n_terms
    margin = stats.t.ppf(0.975, df) * np.sqrt(squares / df * np.linalg.inv(design.T @ design)[1, 1])
    return coefficients[1], coefficients[1] - margin, coefficients[1] + margin


def both_doors(**options: Any) -> dict[str, Method]:
    return {
        "R's procedure": partial(adjusted, ports.rfa, **options),
        OURS: partial(adjusted, pyrfa.rfa, **options),
    }


def five_methods() -> dict[str, Method]:
    svm = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), SVR()), transformer=StandardScaler()
    )
    return {
        "naive OLS": partial(least_squares, 2),
        "OLS with x": partial(least_squares, 3),
        "OLS with a centred interaction": partial(least_squares, 4),
        "SVM residuals, cross-fitted": partial(adjusted, ports.rfa, learner=svm),
    } | both_doors()


def setup_c_data(rng: np.random.Generator) -> pd.DataFrame:
    return datasets.nie_wager("C", 1000, 10, rng)[0]


def replicate(
    simulate: Simulate, truth: float, methods: dict[str, Method], seed: int
) -> list[dict[str, Any]]:
    data = simulate(np.random.default_rng(seed))
    rows = []
    for name, method in methods.items():
        estimate, lower, upper = method(data, seed)
        covers, rejects = lower <= truth <= upper, not lower <= 0 <= upper
        rows.append(
            {"method": name, "error": estimate - truth, "covers": covers, "rejects": rejects}
        )
    return rows


def study(
    simulate: Simulate, methods: dict[str, Method], n: int, truth: float, design: str
) -> pd.DataFrame:
    print(f"{design}: {n} replications", file=sys.stderr)
    runs = Parallel(n_jobs=-1)(
        delayed(replicate)(simulate, truth, methods, seed) for seed in range(n)
    )
    by_method = pd.DataFrame([row for run in runs for row in run]).groupby("method", sort=False)
    figures = {
        "design": design,
        "bias": by_method["error"].mean().round(3),
        "its error": by_method["error"].sem().round(3),
        "RMSE": by_method["error"].apply(lambda errors: np.sqrt(np.mean(errors**2))),
        "power %": 100 * by_method["rejects"].mean(),
        "coverage %": 100 * by_method["covers"].mean(),
    }
    return pd.DataFrame(figures).reset_index().set_index("design").reset_index()


def designs(n: int) -> dict[str, Callable[[str], pd.DataFrame]]:
    """The further designs get a fifth of the replications."""
    by_cluster = both_doors(clusters="cluster", se_type="CR2")
    main: dict[str, tuple[Simulate, dict[str, Method], int, float]] = {
        "the author's": (partial(datasets.williams, 500), five_methods(), n, 5),
        "set-up C": (setup_c_data, both_doors(), n, 1),
        "40 clusters": (partial(datasets.clustered_trial, 40, 25), by_cluster, n, 1),
    }
    further: dict[str, tuple[Simulate, dict[str, Method], int, float]] = {
        name: (make, both_doors(**options), n // 5, 1) for name, (make, options) in DESIGNS.items()
    }
    return {name: partial(study, *settings) for name, settings in (main | further).items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=500)
    parser.add_argument("--only", choices=designs(0), action="append")
    arguments = parser.parse_args()
    studies = designs(arguments.replications)
    table = pd.concat([studies[name](name) for name in arguments.only or studies])
    print(markdown(table), end="\n\n")
    ours, n_missed = table[table["method"] == OURS].set_index("design"), 0
    for design, figure, low, high in TARGETS:
        if design in ours.index:
            met = low <= ours.loc[design, figure] <= high
            print(f"{'met   ' if met else 'MISSED'} {design}: {figure} from {low} to {high}")
            n_missed += not met
    return int(n_missed > 0)


if __name__ == "__main__":
    sys.exit(main())
