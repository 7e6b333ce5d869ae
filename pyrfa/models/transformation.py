"""P(Y <= y) = F(basis(y)'theta - shift), for exact and censored responses.

Ordinal, Weibull and Bernstein models are all of this form. The solver sees theta's first entry and
then its increments, which must not be negative for the function to rise.
"""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import implements, inlined, signed
from pyrfa.models.errors import EXTREME, FAR, density_given, error_law, exponent, law_given
from pyrfa.models.glm import Glm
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
    maximise,
    row_scores,
    start,
)
from pyrfa.models.linalg import add_multiple, dot
from pyrfa.models.shift import (
    CURVATURE,
    OFFSET,
    PREDICTOR,
    REGRESSORS,
    SLOPE,
    WEIGHT,
    Shift,
    load_shift,
    predict_shift,
    slope_derivatives,
    slope_scores,
)
from pyrfa.models.vector_math import exp_in_place, log_in_place

# What is known of a response, as bits: it has an upper bound, a lower bound, or is exact.
UPPER, LOWER, EXACT = 1, 2, 4
# The lines of `Transformation.terms`. A row has two values: at its upper bound and at its lower
# one or, if it is exact, at the response and the derivative there. Pairs of lines go by value.
_VALUE, _POWER, _SLOPE, _CURVATURE, _MIXED, _CROSS, _LOG_FACTOR = 0, 2, 4, 6, 8, 10, 11
_BLOCK = 16

# A row's likelihood as exp(a) * b; then its log's slope in each value, minus the second derivative
# in each, and minus the mixed one.
RowTerms = tuple[float, float, float, float, float, float, float]


class Transformation(NamedTuple):
    """Value v of row i is basis[v, :, i] @ theta or, for classes, theta[threshold[v, i]].

    Three options repeat R's rules. `strict`: a node fails if a regressor is constant or
    no response has an upper bound. `gate`, if it has rows: a node fails if that model does.
    `omits_offset`: the scores' densities leave out the offset.
    """

    shift: Shift
    error: int
    known: Ints
    threshold: Ints
    basis: Floats
    is_ordinal: bool
    gate: Glm
    gate_solver: Solver
    strict: bool = False
    omits_offset: bool = False
    node_known: Ints = np.empty(0, dtype=np.uint32)
    node_threshold: Ints = np.empty((0, 0), dtype=np.uint32)
    node_basis: Floats = np.empty((0, 0, 0))
    terms: Floats = np.empty((0, 0))

    def with_buffers(self, n_rows: int) -> "Transformation":
        n_rows += _BLOCK
        return self._replace(
            shift=self.shift.with_buffers(n_rows),
            gate=self.gate.with_buffers(n_rows if len(self.gate.y) else 0),
            gate_solver=self.gate_solver.with_buffers(),
            node_known=np.empty(n_rows, dtype=np.uint32),
            node_threshold=np.empty((2, n_rows), dtype=np.uint32),
            node_basis=np.zeros((2, self.basis.shape[1], n_rows)),
            terms=np.empty((13, n_rows)),
        )


@inlined
def _open_outer_classes(model: Transformation, size: int) -> None:
    """Thresholds beyond the node's classes are infinite; saying so spares the way there."""
    positions = model.terms[0]
    lowest, highest = math.inf, 0.0
    for i in range(size):
        positions[i] = model.node_threshold[0, i] + (0.0 if model.node_known[i] & UPPER else 1.0)
        lowest, highest = min(lowest, positions[i]), max(highest, positions[i])
    for i in range(size):
        model.node_known[i] = UPPER * (positions[i] < highest) + LOWER * (positions[i] > lowest)


@implements(load, Transformation)
def _load(model: Transformation, rows: Ints, counts: Floats, growing: bool) -> None:
    load_shift(model.shift, rows, counts)
    for i in range(len(rows)):
        model.node_known[i] = model.known[rows[i]]
    for v in range(2):
        for i in range(len(rows)):
            model.node_threshold[v, i] = model.threshold[v, rows[i]]
        for j in range(model.basis.shape[1]):
            for i in range(len(rows)):
                model.node_basis[v, j, i] = model.basis[v, j, rows[i]]
    if growing and model.is_ordinal:
        _open_outer_classes(model, len(rows))


@implements(start, Transformation)
def _start(model: Transformation, size: int, solver: Solver) -> None:
    pass


@inlined
def _fill_values(model: Transformation, size: int, theta: Floats) -> None:
    for v in range(2):
        values = model.terms[_VALUE + v]
        if model.is_ordinal:
            for i in range(size):
                values[i] = theta[model.node_threshold[v, i]]
            continue
        values[:size].fill(0.0)
        for j in range(len(theta)):
            add_multiple(values, theta[j], model.node_basis[v, j], size)


@inlined
def _shift_values(model: Transformation, size: int) -> None:
    """Subtract the shift from the bounds, send open ones far away, and take their exponentials."""
    shifts = model.shift.node[PREDICTOR]
    for v in range(2):
        values, powers = model.terms[_VALUE + v], model.terms[_POWER + v]
        is_bound, far = (UPPER | EXACT, FAR) if v == 0 else (LOWER, -FAR)
        for i in range(size):
            known, value, shift = model.node_known[i], values[i], shifts[i]
            otherwise = value if known == EXACT else far
            values[i] = value - shift if known & is_bound else otherwise
        for i in range(size):
            powers[i] = exponent(model.error, values[i])
        exp_in_place(powers, size)


@inlined
def _row_terms(error: int, known: int, terms: Floats, i: int) -> RowTerms:
    first, second = terms[_VALUE, i], terms[_VALUE + 1, i]
    power, power2 = terms[_POWER, i], terms[_POWER + 1, i]
    if known == EXACT:
        added, factor, slope, curvature = density_given(error, first, power)
        inverse = 1 / second
        return added, factor * second, slope, inverse, curvature, inverse * inverse, 0.0
    if error == EXTREME and known == LOWER:
        return -power2, 1.0, 0.0, -power2, 0.0, power2, 0.0
    below, above, density, bend = law_given(error, first, power)
    under, over, density2, bend2 = law_given(error, second, power2)
    # The difference of the distribution function, in a form that is accurate in both tails.
    probability = below * over - under * above
    inverse = 1 / probability
    slope, slope2 = density * inverse * (known & UPPER), -density2 * inverse * (known >> 1)
    return (
        0.0,
        probability,
        slope,
        slope2,
        slope * (slope - bend),
        slope2 * (slope2 - bend2),
        slope * slope2,
    )


@inlined
def _fill_row_terms(model: Transformation, size: int) -> float:
    node, terms, total = model.shift.node, model.terms, 0.0
    for i in range(size):
        known, weight = signed(model.node_known[i]), node[WEIGHT, i]
        added, factor, slope, slope2, curvature, curvature2, cross = _row_terms(
            model.error, known, terms, i
        )
        total += weight * added
        moves = weight * (known != EXACT)  # a derivative does not move with the shift
        mixed, mixed2 = -weight * (curvature + cross), -moves * (curvature2 + cross)
        terms[_SLOPE, i], terms[_SLOPE + 1, i] = weight * slope, weight * slope2
        terms[_CURVATURE, i], terms[_CURVATURE + 1, i] = weight * curvature, weight * curvature2
        terms[_MIXED, i], terms[_MIXED + 1, i] = mixed, mixed2
        terms[_CROSS, i], terms[_LOG_FACTOR, i] = weight * cross, factor
        node[SLOPE, i], node[CURVATURE, i] = -weight * slope - moves * slope2, -mixed - mixed2
    log_in_place(terms[_LOG_FACTOR], size)
    return total + dot(node[WEIGHT], terms[_LOG_FACTOR], size)


@inlined
def _threshold_derivatives(model: Transformation, size: int, solver: Solver) -> None:
    """Each value is one threshold, so a row adds to a few entries only."""
    gradient, information, terms = solver.vectors[GRADIENT], solver.information, model.terms
    for v in range(2):
        threshold = model.node_threshold[v]
        for i in range(size):
            own = threshold[i]
            gradient[own] += terms[_SLOPE + v, i]
            information[own, own] += terms[_CURVATURE + v, i]
        for j in range(len(model.shift.regressors)):
            line, regressor = information[solver.n_baseline + j], model.shift.node[REGRESSORS + j]
            for i in range(size):
                line[threshold[i]] += terms[_MIXED + v, i] * regressor[i]
    for i in range(size):
        information[model.node_threshold[0, i], model.node_threshold[1, i]] += terms[_CROSS, i]


@inlined
def _basis_derivatives(model: Transformation, size: int, solver: Solver) -> None:
    information, terms, basis = solver.information, model.terms, model.node_basis
    weighted = terms[-1]
    # These many short sums are quickest in whole vector blocks, so add rows that count for nothing.
    used, size = size, -(-size // _BLOCK) * _BLOCK
    for line in range(_SLOPE, _CROSS + 1):
        terms[line, used:size].fill(0.0)
    for v in range(2):
        for j in range(solver.n_baseline):
            own, other = basis[v, j], basis[1 - v, j]
            solver.vectors[GRADIENT, j] += dot(terms[_SLOPE + v], own, size)
            for i in range(size):
                weighted[i] = terms[_CURVATURE + v, i] * own[i] + terms[_CROSS, i] * other[i]
            for k in range(j + 1):
                information[j, k] += dot(weighted, basis[v, k], size)
            for i in range(size):
                weighted[i] = terms[_MIXED + v, i] * own[i]
            for k in range(len(model.shift.regressors)):
                regressor = model.shift.node[REGRESSORS + k]
                information[solver.n_baseline + k, j] += dot(weighted, regressor, size)


@inlined
def _to_increments(solver: Solver) -> None:
    """An increment moves all later entries of theta, so derivatives add up from the end."""
    gradient, information, size = solver.vectors[GRADIENT], solver.information, solver.n_baseline
    for j in range(size):
        for k in range(j):
            information[k, j] = information[j, k]
    for j in range(size - 2, -1, -1):
        gradient[j] += gradient[j + 1]
        for k in range(solver.n_parameters):
            information[k, j] += information[k, j + 1]
    for j in range(size - 2, -1, -1):
        for k in range(size):
            information[j, k] += information[j + 1, k]


@implements(evaluate, Transformation)
def _evaluate(model: Transformation, size: int, solver: Solver) -> float:
    estimate, n_baseline = solver.vectors[ESTIMATE], solver.n_baseline
    theta, total = solver.system[0, :n_baseline], 0.0
    for j in range(n_baseline):
        theta[j] = total = total + estimate[j]
    predict_shift(model.shift.node, size, estimate[n_baseline:])
    _fill_values(model, size, theta)
    _shift_values(model, size)
    objective = _fill_row_terms(model, size)
    solver.vectors[GRADIENT].fill(0.0)
    for j in range(solver.n_parameters):
        solver.information[j].fill(0.0)
    slope_derivatives(
        model.shift.node, size, n_baseline, solver.vectors[GRADIENT], solver.information
    )
    if model.is_ordinal:
        _threshold_derivatives(model, size, solver)
    else:
        _basis_derivatives(model, size, solver)
    _to_increments(solver)
    return objective


@inlined
def _varies(values: Floats, rows: Ints) -> bool:
    i = 1
    while i < len(rows) and values[rows[i]] == values[rows[0]]:
        i += 1
    return i < len(rows)


@implements(admits, Transformation)
def _admits(model: Transformation, rows: Ints, counts: Floats) -> bool:
    if not model.strict:
        return True
    for j in range(len(model.shift.regressors)):
        if not _varies(model.shift.regressors[j], rows):
            return False
    if len(model.gate.y) > 0:
        load(model.gate, rows, counts, model.strict)
        status = maximise(model.gate, len(rows), model.gate_solver)
        return accepts(model.gate, len(rows), model.gate_solver, status)
    i = 0
    while i < len(rows) and model.known[rows[i]] == LOWER:
        i += 1
    return i < len(rows)


@implements(accepts, Transformation)
def _accepts(model: Transformation, size: int, solver: Solver, status: int) -> bool:
    return status != FAILED


@inlined
def _omit_offset(model: Transformation, size: int) -> None:
    node, terms = model.shift.node, model.terms
    for i in range(size):
        node[SLOPE, i] = 0.0
        for v in range(2):
            z = terms[_VALUE + v, i] + node[OFFSET, i]
            density = error_law(model.error, z)[2] if model.node_known[i] & (1 + v) else 0.0
            terms[_SLOPE + v, i] = (
                (1 - 2 * v) * node[WEIGHT, i] * density / math.exp(terms[_LOG_FACTOR, i])
            )
            node[SLOPE, i] -= terms[_SLOPE + v, i]


@implements(row_scores, Transformation)
def _row_scores(model: Transformation, size: int, out: Floats) -> None:
    """The scores of theta itself, not of its increments, and of the slopes."""
    n_baseline = len(out) - len(model.shift.regressors)
    if model.omits_offset:
        _omit_offset(model, size)
    slope_scores(model.shift.node, size, n_baseline, out)
    for j in range(n_baseline):
        out[j, :size].fill(0.0)
    for v in range(2):
        slopes = model.terms[_SLOPE + v]
        if model.is_ordinal:
            for i in range(size):
                out[model.node_threshold[v, i], i] += slopes[i]
            continue
        for j in range(n_baseline):
            for i in range(size):
                out[j, i] += slopes[i] * model.node_basis[v, j, i]


@implements(by_products, Transformation)
def _by_products(model: Transformation, size: int, curve: Floats) -> float:
    return 1.0
