"""Further simulated designs for RFA. The effect is 1 in each."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pyrfa.arrays import Floats

N_ROWS = 1000


def _frame(
    rng: np.random.Generator, x: Floats, w: Floats, rest: Floats, **extra: Any
) -> pd.DataFrame:
    columns = {f"x{j + 1}": column for j, column in enumerate(x)}
    return pd.DataFrame({"y": w + rest + rng.normal(size=len(w)), "w": w, **columns, **extra})


def _assigned(rng: np.random.Generator, log_odds: Floats) -> Floats:
    return (rng.uniform(size=len(log_odds)) < expit(log_odds)).astype(float)


def steps(rng: np.random.Generator) -> pd.DataFrame:
    x = rng.normal(size=(8, N_ROWS))
    confounder = 1.0 * (x[0] > 0.3) + (x[1] > 0) * (x[2] < 0.5)
    return _frame(rng, x, _assigned(rng, 1.2 * confounder - 0.9), 2 * confounder)


def waves(rng: np.random.Generator) -> pd.DataFrame:
    x = rng.uniform(-2, 2, size=(6, N_ROWS))
    confounder = np.sin(2.5 * x[0]) + 0.5 * x[1] * x[2]
    return _frame(rng, x, confounder + rng.normal(size=N_ROWS), 2 * confounder + np.abs(x[3]))


def skewed(rng: np.random.Generator) -> pd.DataFrame:
    x = rng.lognormal(size=(5, N_ROWS))
    w = _assigned(rng, np.log(x[0]) - 0.5 * np.log(x[1]) - 1)
    return _frame(rng, x, w, 2 * np.log(x[0]) + np.sqrt(x[1]) + 2 * w * rng.normal(size=N_ROWS))


def many_levels(rng: np.random.Generator) -> pd.DataFrame:
    x, site = rng.normal(size=(3, N_ROWS)), rng.integers(50, size=N_ROWS)
    confounder = rng.normal(size=50)[site] + 0.5 * x[0]
    return _frame(rng, x, _assigned(rng, confounder), 1.5 * confounder, site=pd.Categorical(site))


def wide(rng: np.random.Generator) -> pd.DataFrame:
    x = rng.normal(size=(60, N_ROWS))
    confounder = x[:4].sum(axis=0) / 2
    return _frame(rng, x, _assigned(rng, confounder), 2 * confounder + x[0] ** 2)


def grouped(rng: np.random.Generator) -> pd.DataFrame:
    """250 groups of 4, whose own effects confound beside a curved covariate."""
    group = np.arange(N_ROWS) // 4
    own = rng.normal(size=group.max() + 1)[group]
    x = rng.normal(size=(3, N_ROWS)) + own
    w = own + 0.3 * x[0] ** 2 + rng.normal(size=N_ROWS)
    return _frame(rng, x, w, 2 * own + x[0] ** 2, group=group)


DESIGNS: dict[str, tuple[Callable[[np.random.Generator], pd.DataFrame], dict[str, Any]]] = {
    "steps": (steps, {}),
    "waves and a product, dose": (waves, {}),
    "skewed covariates, unequal variances": (skewed, {}),
    "a factor of 50 levels": (many_levels, {}),
    "60 covariates": (wide, {}),
    "250 fixed effects": (grouped, {"fes_and_res": "~ factor(group)"}),
    "250 random effects that confound": (grouped, {"fes_and_res": "~ (1 | group)"}),
}
