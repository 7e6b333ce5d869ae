"""The Gaussian node model: least squares of the outcome on an intercept and regressors."""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import implements, inlined, kernel
from pyrfa.models.linalg import add_multiple, dot, solve_symmetric, total_of
from pyrfa.models.node import node_scores

# Residuals this small beside the outcome are rounding: the fit is exact.
_EXACT_FIT = 1e-26


class LinearModel(NamedTuple):
    """`columns` holds the regressors and then the outcome less its offset, one in each row."""

    columns: Floats
    weights: Floats
    splits_on_scale: bool
    local: Floats = np.empty((0, 0))
    gram: Floats = np.empty((0, 0))

    @property
    def n_scores(self) -> int:
        return len(self.columns) + self.splits_on_scale

    def with_buffers(self, n_rows: int) -> "LinearModel":
        size = len(self.columns)
        return self._replace(local=np.empty((size + 2, n_rows)), gram=np.empty((size, size)))


@inlined
def _gather_centred(
    source: Floats, rows: Ints, weights: Floats, total: float, out: Floats
) -> float:
    """Copy the node's values less their mean, which is returned. A constant gives exact zeros."""
    first = source[rows[0]]
    for i in range(len(rows)):
        out[i] = source[rows[i]] - first
    shift = dot(out, weights, len(rows)) / total
    for i in range(len(rows)):
        out[i] -= shift
    return first + shift


@implements(node_scores, LinearModel)
def linear_scores(
    model: LinearModel, rows: Ints, counts: Floats, depth: int, out: Floats, wanted: bool
) -> bool:
    """Each row's weighted residual times (1, regressors). Least squares cannot fail."""
    if not wanted:
        return True
    size, last = len(rows), len(model.columns) - 1
    weights, weighted = model.local[last + 1], model.local[last + 2]
    for i in range(size):
        weights[i] = counts[i] * model.weights[rows[i]]
    total, mean = total_of(weights, size), 0.0
    for j in range(last + 1):
        mean = _gather_centred(model.columns[j], rows, weights, total, model.local[j])
        for i in range(size):
            weighted[i] = weights[i] * model.local[j, i]
        for k in range(j + 1):
            model.gram[j, k] = dot(weighted, model.local[k], size)
    slopes, residuals = model.gram[last], model.local[last]
    solve_symmetric(model.gram, slopes, last)
    for j in range(last):
        add_multiple(residuals, -slopes[j], model.local[j], size)
    for i in range(size):
        out[0, i] = weights[i] * residuals[i]
    squares = dot(out[0], residuals, size)
    if squares <= _EXACT_FIT * (model.gram[last, last] + total * mean**2):
        out[0, :size].fill(0.0)
    if model.splits_on_scale:
        deviation = math.sqrt(max(squares / total, 1e-300))
        for i in range(size):
            out[last + 1, i] = out[0, i] * (residuals[i] / deviation) - weights[i] * deviation
    for j in range(last):
        for i in range(size):
            out[j + 1, i] = out[0, i] * model.columns[j, rows[i]]
    return True


@kernel
def fit_from_moments(sums: Floats, gram: Floats, fits: Floats) -> None:
    """Least squares from each row of `sums`: the lower triangle of z'z, z = (1, regressors, y).

    A row of `fits` gets the coefficients, NaN if aliased, and then the mean squared residual.
    """
    last = len(gram) - 1
    for target in range(len(sums)):
        position, fit = 0, fits[target]
        for j in range(last + 1):
            for k in range(j + 1):
                gram[j, k] = fit[k] = sums[target, position]
                position += 1
        solve_symmetric(gram, fit, last)
        fit[last] = max(gram[last, last] - dot(gram[last], fit, last), 0.0) / sums[target, 0]
        for j in range(last):
            if gram[j, j] == 0:
                fit[j] = np.nan
