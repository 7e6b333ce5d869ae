"""Generalised linear models. The first regressor is the intercept.

The start and the stopping rule are those of R's `glm`, because they decide which separated nodes
count as fitted.
"""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import implements, inlined, step
from pyrfa.models.errors import LOGISTIC, error_law, error_quantile, exponent, law_given
from pyrfa.models.likelihood import (
    ESTIMATE,
    FAILED,
    GRADIENT,
    Solver,
    accepts,
    admits,
    by_products,
    evaluate,
    load,
    row_scores,
    start,
)
from pyrfa.models.linalg import dot, solve_symmetric, total_of
from pyrfa.models.shift import (
    CURVATURE,
    OFFSET,
    PREDICTOR,
    SLOPE,
    WEIGHT,
    Shift,
    load_shift,
    predict_shift,
    slope_derivatives,
    slope_scores,
)
from pyrfa.models.vector_math import exp_in_place, log_in_place

# A binomial model is named by its link's distribution. The others have the log link.
POISSON, QUASI_POISSON, LOG_GAUSSIAN = 10, 11, 12

_EPS = 2.0**-52
_OUTCOME, _MEAN, _LOG_MEAN, _LOG_REST = range(4)


class Glm(NamedTuple):
    """`saturated` is each row's log-likelihood at a perfect fit, so the objective is -deviance / 2."""

    shift: Shift
    kind: int
    y: Floats
    saturated: Floats
    node: Floats = np.empty((0, 0))
    constant: Floats = np.empty(0)

    def with_buffers(self, n_rows: int) -> "Glm":
        shift = self.shift.with_buffers(n_rows)
        return self._replace(shift=shift, node=np.empty((4, n_rows)), constant=np.empty(1))


def glm_solver(n_parameters: int, floor: float = 0.05) -> Solver:
    return Solver(n_parameters, 1, max_steps=24, tolerance=1e-8, floor=floor)


@implements(load, Glm)
def _load(glm: Glm, rows: Ints, counts: Floats, growing: bool) -> None:
    load_shift(glm.shift, rows, counts)
    constant = 0.0
    for i in range(len(rows)):
        glm.node[_OUTCOME, i] = glm.y[rows[i]]
        constant += glm.shift.node[WEIGHT, i] * glm.saturated[rows[i]]
    glm.constant[0] = constant


@inlined
def _variance(kind: int, mean: float) -> float:
    return mean * (1 - mean) if kind < POISSON else 1.0 if kind == LOG_GAUSSIAN else mean


@inlined
def _binomial_terms(glm: Glm, size: int) -> float:
    node, kind, y = glm.shift.node, glm.kind, glm.node[_OUTCOME]
    means, log_means, log_rests = glm.node[_MEAN], glm.node[_LOG_MEAN], glm.node[_LOG_REST]
    for i in range(size):
        means[i] = exponent(kind, node[PREDICTOR, i])
    exp_in_place(means, size)
    for i in range(size):
        mean, rest, density, _ = law_given(kind, node[PREDICTOR, i], means[i])
        mean, rest, density = max(mean, _EPS), max(rest, _EPS), max(density, _EPS)
        weight = node[WEIGHT, i] * (1.0 if kind == LOGISTIC else density / (mean * rest))
        node[SLOPE, i], node[CURVATURE, i] = (
            weight * (y[i] * rest - (1 - y[i]) * mean),
            weight * density,
        )
        means[i], log_means[i], log_rests[i] = mean, mean, rest
    log_in_place(log_means, size)
    log_in_place(log_rests, size)
    for i in range(size):
        log_means[i] = y[i] * log_means[i] + (1 - y[i]) * log_rests[i]
    return dot(node[WEIGHT], log_means, size)


@inlined
def _log_link_terms(glm: Glm, size: int) -> float:
    node, y, means, total = glm.shift.node, glm.node[_OUTCOME], glm.node[_MEAN], 0.0
    for i in range(size):
        means[i] = node[PREDICTOR, i]
    exp_in_place(means, size)
    for i in range(size):
        mean, weight, residual = means[i], node[WEIGHT, i], y[i] - means[i]
        if glm.kind == LOG_GAUSSIAN:
            total, weight = total - 0.5 * weight * residual**2, weight * mean
        else:
            total += weight * (y[i] * node[PREDICTOR, i] - mean)
        node[SLOPE, i], node[CURVATURE, i] = weight * residual, weight * mean
    return total


@implements(evaluate, Glm)
def _evaluate(glm: Glm, size: int, solver: Solver) -> float:
    """The information is Fisher's, not the observed one."""
    predict_shift(glm.shift.node, size, solver.vectors[ESTIMATE])
    total = _binomial_terms(glm, size) if glm.kind < POISSON else _log_link_terms(glm, size)
    slope_derivatives(glm.shift.node, size, 0, solver.vectors[GRADIENT], solver.information)
    return total - glm.constant[0]


@inlined
def _starting_mean(kind: int, y: float, weight: float, typical: float) -> float:
    if kind < POISSON:
        return (weight * y + 0.5) / (weight + 1)
    return y + 0.1 if kind != LOG_GAUSSIAN else y if y > 0 else typical


@implements(start, Glm)
def _start(glm: Glm, size: int, solver: Solver) -> None:
    """One step of reweighted least squares from means close to the outcomes."""
    node, kind, outcomes = glm.shift.node, glm.kind, glm.node[_OUTCOME]
    typical = abs(total_of(outcomes, size)) / size
    for i in range(size):
        mean = _starting_mean(kind, outcomes[i], node[WEIGHT, i], typical)
        predictor = error_quantile(kind, mean) if kind < POISSON else math.log(mean)
        change = _variance(kind, mean) if kind == LOGISTIC else mean
        if LOGISTIC < kind < POISSON:
            change = error_law(kind, predictor)[2]
        node[CURVATURE, i] = node[WEIGHT, i] * change * change / _variance(kind, mean)
        working = predictor - node[OFFSET, i] + (outcomes[i] - mean) / change
        node[SLOPE, i] = node[CURVATURE, i] * working
    slope_derivatives(node, size, 0, solver.vectors[ESTIMATE], solver.system)
    solve_symmetric(solver.system, solver.vectors[ESTIMATE], solver.n_parameters)


@implements(admits, Glm)
def _admits(glm: Glm, rows: Ints, counts: Floats) -> bool:
    return True


@implements(accepts, Glm)
def _accepts(glm: Glm, size: int, solver: Solver, status: int) -> bool:
    """Separation passes, unless a fitted mean is numerically at the end of its range."""
    if status == FAILED or glm.kind > POISSON:
        return status != FAILED
    margin = math.exp(-30) if glm.kind == LOGISTIC else 10 * _EPS
    for i in range(size):
        if glm.node[_MEAN, i] < margin or (glm.kind < POISSON and glm.node[_MEAN, i] > 1 - margin):
            return False
    return True


@inlined
def _squared_residual(glm: Glm, i: int) -> float:
    mean = glm.node[_MEAN, i]
    return (glm.node[_OUTCOME, i] - mean) ** 2 / max(_variance(glm.kind, mean), 1e-300)


@step
def _dispersion(glm: Glm, size: int) -> float:
    weights, total = glm.shift.node[WEIGHT], 0.0
    for i in range(size):
        total += weights[i] * _squared_residual(glm, i)
    return total / total_of(weights, size)


@implements(row_scores, Glm)
def _row_scores(glm: Glm, size: int, out: Floats) -> None:
    """The coefficients' scores, then the dispersion's."""
    slope_scores(glm.shift.node, size, 0, out)
    if glm.kind > POISSON:
        dispersion = max(_dispersion(glm, size), 1e-300)
        for i in range(size):
            out[-1, i] = glm.shift.node[WEIGHT, i] * (_squared_residual(glm, i) / dispersion - 1)


@implements(by_products, Glm)
def _by_products(glm: Glm, size: int, curve: Floats) -> float:
    return _dispersion(glm, size) if glm.kind > POISSON else 1.0
