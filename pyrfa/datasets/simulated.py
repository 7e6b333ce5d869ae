"""Simulated designs. Each frame has the outcome `y`, the treatment `w` and covariates `x1`, ..."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats
from pyrfa.data.checks import choice, whole_number

Truth = tuple[Floats, Floats, Floats]  # propensity, main effect, treatment effect


def _setup_a(x: Floats) -> Truth:
    wave = np.sin(np.pi * x[0] * x[1])
    return (
        np.clip(wave, 0.1, 0.9),
        wave + 2 * (x[2] - 0.5) ** 2 + x[3] + 0.5 * x[4],
        (x[0] + x[1]) / 2,
    )


def _setup_b(x: Floats) -> Truth:
    main = np.maximum(0, np.maximum(x[0] + x[1], x[2])) + np.maximum(0, x[3] + x[4])
    return np.full_like(x[0], 0.5), main, x[0] + np.logaddexp(0, x[1])


def _setup_c(x: Floats) -> Truth:
    return (
        1 / (1 + np.exp(x[1] + x[2])),
        2 * np.logaddexp(0, x[0] + x[1] + x[2]),
        np.ones_like(x[0]),
    )


def _setup_d(x: Floats) -> Truth:
    first, second = np.maximum(0, x[0] + x[1] + x[2]), np.maximum(0, x[3] + x[4])
    return 1 / (1 + np.exp(-x[0]) + np.exp(-x[1])), (first + second) / 2, first - second


_SETUPS: dict[str, Callable[[Floats], Truth]] = {
    "A": _setup_a,
    "B": _setup_b,
    "C": _setup_c,
    "D": _setup_d,
}
# What each family's predictor is, in units of the Gaussian one.
_MULTIPLES = {"gaussian": 1, "binomial": 1, "ordinal": 1, "poisson": 0.5, "weibull": -1, "cox": -1}


def _frame(outcome: dict[str, Any], w: Floats, x: Floats) -> pd.DataFrame:
    return pd.DataFrame(outcome | {"w": w} | {f"x{j + 1}": column for j, column in enumerate(x)})


def _outcome(rng: np.random.Generator, family: str, predictor: Floats) -> dict[str, Any]:
    n = len(predictor)
    if family == "gaussian":
        return {"y": predictor + rng.normal(size=n)}
    if family == "poisson":
        return {"y": rng.poisson(np.exp(predictor))}
    latent = predictor + rng.logistic(size=n)
    if family == "binomial":
        return {"y": (latent > 0).astype(int)}
    if family == "ordinal":
        classes = np.digitize(latent, [-np.log(3), 0, np.log(3)])
        return {"y": pd.Categorical.from_codes(classes, list("1234"), ordered=True)}
    # Censoring times follow the event times' marginal distribution, whatever the row.
    time, end = (
        np.sqrt(rng.exponential(size=n) / np.exp(p))
        for p in (predictor, rng.permutation(predictor))
    )
    return {"time": np.minimum(time, end), "status": (time <= end).astype(int)}


def nie_wager(
    setup: str, n: int = 800, p: int = 10, random_state: Any = None, family: str = "gaussian"
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate set-up A, B, C or D of Nie and Wager (2021), as Dandl, Bender and Hothorn extend them.

    Returns the data and the truth: each row's `effect`, `propensity` and `linear_predictor` at the
    mean treatment, on the family's scale. Weibull and Cox data have `time` and `status` for `y`.
    """
    rng, shape = (
        np.random.default_rng(random_state),
        (whole_number("p", p, 5), whole_number("n", n)),
    )
    x = rng.uniform(size=shape) if setup == "A" else rng.normal(size=shape)
    propensity, main, effect = _SETUPS[choice("setup", setup, _SETUPS)](x)
    main, effect = _MULTIPLES[choice("family", family, _MULTIPLES)] * np.array([main, effect])
    w = (rng.uniform(size=n) < propensity).astype(np.float64)
    truth = {
        "effect": effect,
        "propensity": propensity,
        "linear_predictor": main + (propensity - 0.5) * effect,
    }
    return _frame(_outcome(rng, family, main + (w - 0.5) * effect), w, x), pd.DataFrame(truth)


def williams(n: int = 500, random_state: Any = None) -> pd.DataFrame:
    """Simulate the design of RFA's author: a dose, one quadratic confounder and an effect of 5."""
    rng = np.random.default_rng(random_state)
    x = rng.normal(50, 10, size=whole_number("n", n, 2))
    standard = (x - x.mean()) / x.std(ddof=1)
    w = -1 + 0.05 * standard - 0.1 * standard**2 + rng.normal(0, 2, size=n)
    y = 1 + 5 * w + 0.5 * x + x**2 + rng.normal(0, 10, size=n)
    return _frame({"y": y}, w, x[None])


def clustered_trial(n_clusters: int = 40, size: int = 25, random_state: Any = None) -> pd.DataFrame:
    """Simulate a trial that assigns whole clusters, with an effect of 1.

    `x1`, `x2` and an unobserved term are drawn per cluster, `x3` per row.
    """
    rng = np.random.default_rng(random_state)
    cluster = np.arange(whole_number("n_clusters", n_clusters)).repeat(whole_number("size", size))
    w = rng.integers(2, size=n_clusters).astype(np.float64)[cluster]
    x1, x2, unobserved = rng.normal(size=(3, n_clusters))[:, cluster]
    x3, noise = rng.normal(size=(2, len(cluster)))
    frame = _frame({"y": w + x1 + unobserved + noise}, w, np.array([x1, x2, x3]))
    frame["cluster"] = cluster
    return frame
