"""Simulated designs that played no part in choosing the refinement's priors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr
from scipy.stats import poisson

from pyrfa.arrays import Floats
from validation.paper_cells import FAMILIES, N_NEW, Draw

N_ROWS, N_COLUMNS, CLUSTER_SIZE = 1200, 12, 15
_LEVELS = {"site": 18, "stage": 4}

Truth = tuple[Floats, Floats, Floats]  # log odds of treatment, prognosis, effect


def _steps(x: pd.DataFrame) -> Truth:
    effect = np.select([x.x2 < -0.6, x.x2 < 0.9], [-0.7, 0.4], 1.3) + 0.8 * (x.x6 > 0.25)
    return 0.9 * (x.x1 > 0) - 0.5, 1.2 * (x.x1 > 0) - 0.8 * (x.x3 > 0.7), effect


def _interactions(x: pd.DataFrame) -> Truth:
    effect = 0.7 * x.x2 * x.x4 + np.where(x.x5 > 0, x.x6, 0)
    return 0.5 * x.x1 * x.x3, 0.6 * x.x1 * x.x3 + 0.5 * np.tanh(2 * x.x2), effect


def _no_effect(x: pd.DataFrame) -> Truth:
    wave = np.cos(1.5 * x.x1) + 0.5 * x.x2
    return wave - 0.3, wave + 0.4 * np.abs(x.x3), 0 * wave


def _factors(x: pd.DataFrame) -> Truth:
    site, stage = x.site.cat.codes, x.stage.cat.codes
    effect = 0.6 * np.cos(5.0 * site) + np.array([0.0, 0.9, -0.4, 0.9])[stage]
    return 0.5 * np.sin(2.0 * site), 0.6 * np.sin(2.0 * site) + 0.3 * stage + 0.4 * x.x1, effect


def _weak_overlap(x: pd.DataFrame) -> Truth:
    return 2.2 * x.x1 + x.x2, 0.7 * x.x1 - 0.3 * x.x2**2, 0.5 + 1.2 * expit(3 * x.x3) - 0.3 * x.x1


def _constant(x: pd.DataFrame) -> Truth:
    return 0.5 * x.x1, 0.6 * x.x1 + 0.5 * x.x7, 0.6 + 0 * x.x1


def _sloping(x: pd.DataFrame) -> Truth:
    return *_constant(x)[:2], 0.6 + 0.5 * x.x2 + 0.4 * x.x7


DESIGNS: dict[str, Callable[[pd.DataFrame], Truth]] = {
    "steps": _steps,
    "interactions": _interactions,
    "no effect": _no_effect,
    "factors": _factors,
    "weak overlap": _weak_overlap,
    "clusters, constant": _constant,
    "clusters, varying": _sloping,
}


def covariates(design: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Neighbouring columns have a correlation of 0.3. With clusters, the first four are theirs."""
    x = rng.normal(size=(N_COLUMNS, n))
    for j in range(1, N_COLUMNS):
        x[j] = 0.3 * x[j - 1] + np.sqrt(0.91) * x[j]
    if design.startswith("clusters"):
        x[:4] = x[:4, np.arange(n) // CLUSTER_SIZE]
    frame = pd.DataFrame({f"x{j + 1}": column for j, column in enumerate(x)})
    if design == "factors":
        frame = frame.assign(
            **{k: pd.Categorical(rng.integers(v, size=n)) for k, v in _LEVELS.items()}
        )
    return frame


def _outcome(family: str, predictor: Floats, u: Floats, rng: np.random.Generator) -> dict[str, Any]:
    """From standard normal errors `u`, so that correlating them leaves each row's model as it is."""
    if family == "gaussian":
        return {"y": predictor + u}
    if family == "poisson":
        return {"y": poisson.ppf(ndtr(u), np.exp(predictor))}
    latent = predictor + logit(ndtr(u))
    if family == "binomial":
        return {"y": latent > 0.5}
    if family == "ordinal":
        return {"y": np.digitize(latent, [-1, 0, 1, 2])}
    time, end = (-np.log(ndtr(u)) / np.exp(predictor)) ** (2 / 3), rng.uniform(0.3, 2.5, len(u))
    return {"time": np.minimum(time, end), "status": time <= end}


def draw_unseen(replication: int, family: str, design: str) -> Draw:
    rng = np.random.default_rng([replication, FAMILIES.index(family), list(DESIGNS).index(design)])
    x, new = covariates(design, N_ROWS, rng), covariates(design, N_NEW, rng)
    log_odds, prognosis, effect = map(np.asarray, DESIGNS[design](x))
    chance, errors, clusters = rng.uniform(size=N_ROWS), rng.normal(size=N_ROWS), None
    if design.startswith("clusters"):
        clusters = "cluster"
        x[clusters] = cluster = np.arange(N_ROWS) // CLUSTER_SIZE
        chance, errors = (
            chance[cluster],
            0.5 * rng.normal(size=N_ROWS)[cluster] + 0.75**0.5 * errors,
        )
    w = (chance < expit(log_odds)).astype(np.float64)
    data = x.assign(w=w, **_outcome(family, prognosis + w * effect, errors, rng))
    return Draw(
        family,
        data,
        pd.Series(effect),
        new,
        pd.Series(DESIGNS[design](new)[2]),
        replication,
        clusters,
    )
