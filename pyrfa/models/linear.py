"""The Gaussian node model: least squares of the outcome on an intercept and regressors."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, kernel, step
from pyrfa.models.linalg import add_multiple, dot, solve_symmetric, total_of

# Residuals this small beside the outcome are rounding: the fit is exact.
_EXACT_FIT = 1e-26


class LinearModel(NamedTuple):
    """`columns` holds the regressors and then the outcome less its offset, one in each row."""

    columns: Floats
    weights: Floats
    local: Floats
    gram: Floats

    @property
    def n_scores(self) -> int:
        return len(self.columns)

    def with_buffers(self, n_rows: int) -> "LinearModel":
        size = len(self.columns)
        return self._replace(local=np.empty((size + 2, n_rows)), gram=np.empty((size, size)))


def linear_model(regressors: Floats, outcome: Floats, weights: Floats | None) -> LinearModel:
    columns = np.ascontiguousarray(np.vstack([regressors.T, outcome]))
    weights = np.ones(len(outcome)) if weights is None else weights
    return LinearModel(columns, weights, np.empty((0, 0)), np.empty((0, 0)))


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


@step
def linear_scores(model: LinearModel, rows: Ints, counts: Floats, depth: int, out: Floats) -> bool:
    """Each row's weighted residual times (1, regressors). Least squares cannot fail."""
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
    if dot(out[0], residuals, size) <= _EXACT_FIT * (model.gram[last, last] + total * mean**2):
        out[0, :size].fill(0.0)
    for j in range(last):
        for i in range(size):
            out[j + 1, i] = out[0, i] * model.columns[j, rows[i]]
    return True


class Moments(NamedTuple):
    """Row-wise products whose weighted sums are all that a least-squares fit needs."""

    products: Floats
    centres: Floats


def moments_of(regressors: Floats, outcome: Floats, weights: Floats | None) -> Moments:
    """The lower triangle of z z' for z = (1, regressors, outcome), less its last entry."""
    columns = np.column_stack([regressors, outcome])
    centres = columns.mean(axis=0)
    z = np.column_stack([np.ones(len(outcome)), columns - centres])
    first, second = np.tril_indices(z.shape[1])
    products = z[:, first[:-1]] * z[:, second[:-1]]
    if weights is not None:
        products *= weights[:, None]
    return Moments(np.ascontiguousarray(products), centres)


def fit_from_moments(sums: Floats, centres: Floats) -> Floats:
    """Intercept and slopes for each row of summed `products`. An aliased slope is NaN."""
    size = len(centres)
    coefficients = np.empty((len(sums), size))
    _solve_each(sums, np.empty((size, size)), coefficients)
    coefficients[:, 0] += centres[-1] - np.nan_to_num(coefficients[:, 1:]) @ centres[:-1]
    return coefficients


@kernel
def _solve_each(sums: Floats, gram: Floats, coefficients: Floats) -> None:
    size = len(gram)
    for target in range(len(sums)):
        position = 0
        for j in range(size):
            for k in range(j + 1):
                gram[j, k] = sums[target, position]
                position += 1
        for j in range(size):
            coefficients[target, j] = sums[target, position + j]
        solve_symmetric(gram, coefficients[target], size)
        for j in range(size):
            if gram[j, j] == 0:
                coefficients[target, j] = np.nan
