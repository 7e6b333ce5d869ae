"""The final regression of one residual on the other, with estimatr's standard errors."""

from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.data.checks import choice

UNCLUSTERED = ("classical", "HC0", "HC1", "stata", "HC2", "HC3")
CLUSTERED = ("CR0", "stata", "CR2")

_LEVERAGE_POWER = {"HC2": 0.5, "HC3": 1.0}
_SINGULAR = 1e-12


@dataclass(frozen=True)
class Line:
    """Intercept and slope, each with its standard error and degrees of freedom."""

    estimates: Floats
    std_errors: Floats
    df: Floats
    errors: Floats  # of each row around the line
    slope_weights: Floats  # the slope is slope_weights @ y


def check_se_type(se_type: str, clustered: bool) -> str:
    choice("se_type", se_type, dict.fromkeys(UNCLUSTERED + CLUSTERED))
    allowed = CLUSTERED if clustered else UNCLUSTERED
    if se_type not in allowed:
        raise ValueError(
            f"se_type={se_type!r} cannot be used {'with' if clustered else 'without'} clusters; "
            f"choose from {', '.join(allowed)}."
        )
    return se_type


def _inflated(errors: Floats, leverage: Floats, power: float) -> Floats:
    return errors * np.where(
        leverage < 1 - _SINGULAR, np.maximum(1 - leverage, _SINGULAR) ** -power, 0
    )


def _of_eigenvalues(vectors: Floats, values: Floats) -> Floats:
    return (vectors * values[:, None, :]) @ vectors.transpose(0, 2, 1)


def _cr2(
    design: Floats, influence: Floats, errors: Floats, clusters: Ints
) -> tuple[Floats, Floats]:
    """Bell and McCaffrey's variances and Satterthwaite's degrees of freedom, in linear time.

    With U = (design, influence), the errors' covariance under independence is I + U C U'. Its
    inverse root within a cluster acts on U through a 4 x 4 matrix, so no cluster's own matrix is
    ever formed.
    """
    identity = np.eye(2)
    u = np.hstack([design, influence])
    core = np.block([[influence.T @ influence, -identity], [-identity, 0 * identity]])
    grams = np.stack([sum_by(clusters, u * column[:, None]) for column in u.T], axis=1)
    values, vectors = np.linalg.eigh(grams)
    roots = _of_eigenvalues(vectors, np.sqrt(np.maximum(values, 0)))
    values, vectors = np.linalg.eigh(roots @ core @ roots)
    # ((1 + t)^-1/2 - 1) / t, or for a singular direction its value under the pseudo-inverse.
    root = np.sqrt(np.maximum(1 + values, _SINGULAR))
    factor = np.where(1 + values > _SINGULAR, -1 / (root * (1 + root)), 1.0)
    adjusted = (np.eye(4) + core @ roots @ _of_eigenvalues(vectors, factor) @ roots)[:, :, 2:]
    scores = np.einsum("ga,gak->gk", sum_by(clusters, u * errors[:, None]), adjusted)
    df = np.empty(2)
    for k in range(2):
        projected = np.einsum("gab,gb->ga", grams, adjusted[:, :, k])
        own = (projected * adjusted[:, :, k]).sum(axis=1)
        shared = (projected @ core * projected).sum(axis=1)
        cross = core @ projected.T @ projected
        df[k] = (own + shared).sum() ** 2 / (own @ (own + 2 * shared) + np.trace(cross @ cross))
    return (scores**2).sum(axis=0), df


def fit_line(
    x: Floats,
    y: Floats,
    se_type: str,
    weights: Floats | None = None,
    clusters: Ints | None = None,
    absorbed: Floats | None = None,
) -> Line:
    """`clusters` are numbered from 0. `absorbed` is each row's leverage in effects removed before."""
    n_rows = len(y)
    weights = np.ones(n_rows) if weights is None else weights / weights.mean()
    absorbed = np.zeros(n_rows) if absorbed is None else absorbed
    residual_df = n_rows - 1 - max(absorbed.sum(), 1)  # groups take the intercept's place
    if residual_df < 1 - 1e-9:
        raise ValueError(f"{n_rows} rows are too few: no degree of freedom is left for the error.")
    # Units are taken out so that the small matrices are well conditioned.
    units = np.sqrt(n_rows) * np.array([1, np.sqrt(np.mean(x**2))])
    design = np.column_stack([np.ones(n_rows), x]) / units
    bread = np.linalg.inv(design.T @ (design * weights[:, None]))
    influence = weights[:, None] * design @ bread
    estimates = y @ influence
    raw_errors = y - design @ estimates
    errors = _inflated(raw_errors, absorbed, 0.5)
    df = np.full(2, residual_df)
    if se_type == "classical":
        variances = np.diag(bread) * (weights @ raw_errors**2) / residual_df
    elif clusters is None:
        leverage = (design * influence).sum(axis=1)
        variances = _inflated(errors, leverage, _LEVERAGE_POWER.get(se_type, 0)) ** 2 @ influence**2
        variances *= n_rows / (n_rows - 2) if se_type in ("HC1", "stata") else 1
    elif se_type == "CR2":
        variances, df = _cr2(design, influence, errors, clusters)
    else:
        scores = sum_by(clusters, influence * errors[:, None])
        variances, df = (scores**2).sum(axis=0), np.full(2, len(scores) - 1.0)
        if se_type == "stata":
            variances *= len(scores) / (len(scores) - 1) * (n_rows - 1) / (n_rows - 2)
    return Line(
        estimates / units, np.sqrt(variances) / units, df, errors, influence[:, 1] / units[1]
    )
