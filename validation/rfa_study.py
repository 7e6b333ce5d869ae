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
    design: str, simulate: Simulate, methods: dict[str, Method], n: int, truth: float = 1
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


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=500)
    n = parser.parse_args().replications
    author = study("the author's", partial(datasets.williams, 500), five_methods(), n, truth=5)
    setup_c = study("set-up C", setup_c_data, both_doors(), n)
    by_cluster = both_doors(clusters="cluster", se_type="CR2")
    clustered = study("40 clusters", partial(datasets.clustered_trial, 40, 25), by_cluster, n)
    print(markdown(pd.concat([author, setup_c, clustered])), end="\n\n")
    further = [
        study(name, make, both_doors(**options), n // 5)
        for name, (make, options) in DESIGNS.items()
    ]
    print(markdown(pd.concat(further).drop(columns="power %")), end="\n\n")

    a, c, k = (table.set_index("method").loc[OURS] for table in (author, setup_c, clustered))
    targets = {
        "the author's design: RMSE <= 0.30": a["RMSE"] <= 0.30,
        "set-up C: |bias| <= 0.03": abs(c["bias"]) <= 0.03,
        "set-up C: coverage from 92% to 98%": 92 <= c["coverage %"] <= 98,
        "40 clusters: coverage >= 92%": k["coverage %"] >= 92,
    }
    for target, met in targets.items():
        print(f"{'met   ' if met else 'MISSED'} {target}")
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
