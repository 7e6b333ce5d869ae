"""Cox's partial likelihood, with Efron's ties, strata and delayed entry.

Times are ranked once, within strata, when the model is made. A node puts its rows in bins by those
ranks; no time is compared again.
"""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import implements, inlined, merged
from pyrfa.data.bins import Bins, assign_bins, empty_bins
from pyrfa.models.likelihood import (
    CONVERGED,
    ESTIMATE,
    GRADIENT,
    STEP,
    Solver,
    accepts,
    admits,
    by_products,
    evaluate,
    load,
    row_scores,
    start,
)
from pyrfa.models.linalg import dot
from pyrfa.models.shift import (
    CURVATURE,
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

_TOLERANCE = 1e-9
_NO_INFORMATION = 1e-11
# The lines of `Cox.node`, by row.
_EVENT, _RISK, _EXPOSURE = range(3)
# The lines of `Cox.times`, by bin.
_N_EVENTS, _EVENT_WEIGHT, _AT_RISK, _RANK, _HAZARD, _UNUSED_HAZARD, _CUMULATIVE = range(7)
# The lines of `Cox.terms`. Efron's rule has one term for each event, in which a share of the tied
# events is gone from the risk set. A mean of each regressor over that set follows.
_TERM_WEIGHT, _GONE, _INVERSE, _SPARE, _MEANS = range(5)
_BINS, _TERMS = range(2)  # the entries of `Cox.sizes`


class Cox(NamedTuple):
    """`ranks` has each row's end and then, with strata or delayed entry, each row's beginning.

    `exposure` is each row's cumulative hazard in a reference fit, against which a level is measured.
    """

    shift: Shift
    ranks: Ints
    n_ranks: int
    events: Floats
    exposure: Floats
    has_entry: bool
    node: Floats = np.empty((0, 0))
    times: Floats = np.empty((0, 0))
    sums: Floats = np.empty((0, 0))  # by bin: over all rows, and over events
    terms: Floats = np.empty((0, 0))
    term_bins: Ints = np.empty(0, dtype=np.uint32)
    entries: Ints = np.empty(0, dtype=np.uint32)
    bins: Bins = empty_bins(0, 0)
    sizes: Ints = np.zeros(2, dtype=np.int64)

    def with_buffers(self, n_rows: int) -> "Cox":
        n_slopes = len(self.shift.regressors)
        return self._replace(
            shift=self.shift.with_buffers(n_rows),
            node=np.empty((3, n_rows)),
            times=np.empty((7, 2 * n_rows)),
            sums=np.empty((2, 2 * n_rows)),
            terms=np.empty((_MEANS + n_slopes, n_rows)),
            term_bins=np.empty(n_rows + 1, dtype=np.uint32),
            entries=np.empty(2 * n_rows, dtype=np.uint32),
            bins=empty_bins(2 * n_rows, self.n_ranks),
            sizes=np.zeros(2, dtype=np.int64),
        )


def cox_solver(n_parameters: int) -> Solver:
    return Solver(n_parameters, 0, max_steps=20, tolerance=_TOLERANCE, floor=0.0)


@inlined
def _has_beginnings(cox: Cox) -> bool:
    return len(cox.ranks) > len(cox.events)


@merged
def _count_by_time(cox: Cox, size: int, n_entries: int, n_bins: int) -> None:
    times, of_row = cox.times, cox.bins.of_row
    for time in range(n_bins):
        times[_N_EVENTS, time] = times[_EVENT_WEIGHT, time] = times[_AT_RISK, time] = 0.0
    for i in range(size):
        end = of_row[i]
        times[_N_EVENTS, end] += cox.node[_EVENT, i]
        times[_EVENT_WEIGHT, end] += cox.node[_EVENT, i] * cox.shift.node[WEIGHT, i]
        times[_AT_RISK, end] += 1
        times[_RANK, end] = cox.bins.keys[i]
    for i in range(size, n_entries):
        times[_AT_RISK, of_row[i]] -= 1
    n_at_risk = 0.0
    for time in range(n_bins - 1, -1, -1):
        times[_AT_RISK, time] = n_at_risk = n_at_risk + times[_AT_RISK, time]


@merged
def _list_terms(cox: Cox, n_bins: int) -> int:
    """Listed once, they spare each evaluation a branch that no processor can predict."""
    n_terms = 0
    for time in range(n_bins):
        n_events = int(cox.times[_N_EVENTS, time])
        cox.term_bins[n_terms] = time
        for tied in range(1, n_events):
            cox.term_bins[n_terms + tied] = time
        n_terms += n_events
    first = 0
    for term in range(n_terms):
        time = cox.term_bins[term]
        first = first if time == cox.term_bins[first] else term
        share = 1 / cox.times[_N_EVENTS, time]
        cox.terms[_TERM_WEIGHT, term] = share * cox.times[_EVENT_WEIGHT, time]
        cox.terms[_GONE, term] = share * (term - first)
    return n_terms


@implements(load, Cox)
def _load(cox: Cox, rows: Ints, counts: Floats, growing: bool) -> None:
    size = len(rows)
    load_shift(cox.shift, rows, counts)
    for i in range(size):
        cox.entries[i], cox.entries[size + i] = rows[i], len(cox.events) + rows[i]
        cox.node[_EVENT, i], cox.node[_EXPOSURE, i] = cox.events[rows[i]], cox.exposure[rows[i]]
    n_entries = 2 * size if _has_beginnings(cox) else size
    n_bins = assign_bins(cox.ranks, cox.n_ranks, cox.entries[:n_entries], cox.bins)
    _count_by_time(cox, size, n_entries, n_bins)
    cox.sizes[_BINS], cox.sizes[_TERMS] = n_bins, _list_terms(cox, n_bins)


@implements(start, Cox)
def _start(cox: Cox, size: int, solver: Solver) -> None:
    solver.vectors[ESTIMATE].fill(0.0)


@merged
def _sum_over_risk_sets(cox: Cox, size: int, j: int, out: Floats) -> None:
    """For each term: the sum of risk times 1 (j = 0), or times regressor j - 1."""
    at_risk, dying, regressor = cox.sums[0], cox.sums[1], cox.shift.node[REGRESSORS + j - 1]
    of_row, n_bins, total = cox.bins.of_row, cox.sizes[_BINS], 0.0
    for time in range(n_bins):
        at_risk[time] = dying[time] = 0.0
    for i in range(size):
        value = cox.node[_RISK, i] * (regressor[i] if j > 0 else 1.0)
        at_risk[of_row[i]] += value
        dying[of_row[i]] += value * cox.node[_EVENT, i]
        if _has_beginnings(cox):
            at_risk[of_row[size + i]] -= value
    for time in range(n_bins - 1, -1, -1):
        at_risk[time] = total = total + at_risk[time] if cox.times[_AT_RISK, time] > 0 else 0.0
    for term in range(cox.sizes[_TERMS]):
        bin_ = cox.term_bins[term]
        out[term] = at_risk[bin_] - cox.terms[_GONE, term] * dying[bin_]


@merged
def _efron_terms(cox: Cox, size: int, squared_means: Floats) -> float:
    """Returns the log-likelihood's denominators. Fills the means' part of the information."""
    terms, n_terms = cox.terms, cox.sizes[_TERMS]
    weights, inverses, spare = terms[_TERM_WEIGHT], terms[_INVERSE], terms[_SPARE]
    for j in range(-1, len(squared_means)):  # first the risk alone, in the spare line
        means = terms[_MEANS + j]
        _sum_over_risk_sets(cox, size, j + 1, means)
        for term in range(n_terms):
            if j < 0:
                inverses[term] = 1 / means[term]
            else:
                means[term] *= inverses[term]
                spare[term] = weights[term] * means[term]
        for k in range(j + 1):
            squared_means[j, k] = dot(spare, terms[_MEANS + k], n_terms)
    for term in range(n_terms):
        spare[term] = inverses[term]
    log_in_place(spare, n_terms)
    return dot(weights, spare, n_terms)


@merged
def _add_up_hazards(cox: Cox) -> None:
    times, cumulative = cox.times, 0.0
    for time in range(cox.sizes[_BINS]):
        times[_HAZARD, time] = times[_UNUSED_HAZARD, time] = 0.0
    for term in range(cox.sizes[_TERMS]):
        jump = cox.terms[_TERM_WEIGHT, term] * cox.terms[_INVERSE, term]
        times[_HAZARD, cox.term_bins[term]] += jump
        times[_UNUSED_HAZARD, cox.term_bins[term]] += jump * cox.terms[_GONE, term]
    for time in range(cox.sizes[_BINS]):
        times[_CUMULATIVE, time] = cumulative = cumulative + times[_HAZARD, time]


@merged
def _martingale_residuals(cox: Cox, size: int) -> None:
    node, of_row = cox.shift.node, cox.bins.of_row
    for i in range(size):
        event = cox.node[_EVENT, i]
        hazard = cox.times[_CUMULATIVE, of_row[i]] - event * cox.times[_UNUSED_HAZARD, of_row[i]]
        if _has_beginnings(cox):
            hazard -= cox.times[_CUMULATIVE, of_row[size + i]]
        node[CURVATURE, i] = cox.node[_RISK, i] * hazard
        node[SLOPE, i] = node[WEIGHT, i] * event - node[CURVATURE, i]


@implements(evaluate, Cox)
def _evaluate(cox: Cox, size: int, solver: Solver) -> float:
    node, information, total = cox.shift.node, solver.information, 0.0
    predict_shift(node, size, solver.vectors[ESTIMATE])
    for i in range(size):
        cox.node[_RISK, i] = node[PREDICTOR, i]
    exp_in_place(cox.node[_RISK], size)
    for i in range(size):
        cox.node[_RISK, i] *= node[WEIGHT, i]
        total += node[WEIGHT, i] * cox.node[_EVENT, i] * node[PREDICTOR, i]
    squared_means = solver.system
    total += _efron_terms(cox, size, squared_means)
    _add_up_hazards(cox)
    _martingale_residuals(cox, size)
    slope_derivatives(node, size, 0, solver.vectors[GRADIENT], information)
    for j in range(solver.n_parameters):
        constant = squared_means[j, j] >= (1 - _NO_INFORMATION) * information[j, j]
        for k in range(j + 1):
            information[j, k] = 0.0 if constant else information[j, k] - squared_means[j, k]
    return total


@implements(admits, Cox)
def _admits(cox: Cox, rows: Ints, counts: Floats) -> bool:
    return True


@merged
def _events_are_alone(cox: Cox, size: int) -> bool:
    """With no one else at risk the log-likelihood is zero, and coxph's relative test never passes."""
    n_events, residuals = cox.sizes[_TERMS], cox.shift.node[SLOPE]
    untied = dot(cox.times[_N_EVENTS], cox.times[_N_EVENTS], cox.sizes[_BINS]) == n_events
    return n_events > 0 and untied and dot(residuals, residuals, size) < 1e-24


@implements(accepts, Cox)
def _accepts(cox: Cox, size: int, solver: Solver, status: int) -> bool:
    """coxph's test for an infinite slope: the next step is not small beside the estimate."""
    for j in range(solver.n_parameters):
        # With delayed entry R runs another routine, which allows more near zero.
        size_of_slope = abs(solver.vectors[ESTIMATE, j]) + cox.has_entry
        bound = max(_TOLERANCE, math.sqrt(_TOLERANCE) * size_of_slope)
        if abs(solver.vectors[STEP, j]) > bound:
            return False
    return status == CONVERGED and not _events_are_alone(cox, size)


@implements(row_scores, Cox)
def _row_scores(cox: Cox, size: int, out: Floats) -> None:
    """The martingale residual times (1, regressors)."""
    for i in range(size):
        out[0, i] = cox.shift.node[SLOPE, i]
    slope_scores(cox.shift.node, size, 1, out)


@implements(by_products, Cox)
def _by_products(cox: Cox, size: int, curve: Floats) -> float:
    """The log of observed over expected events, and the hazard's jumps."""
    observed = expected = 0.0
    for i in range(size):
        observed += cox.shift.node[WEIGHT, i] * cox.node[_EVENT, i]
        expected += cox.node[_RISK, i] * cox.node[_EXPOSURE, i]
    jump = -1
    for term in range(cox.sizes[_TERMS] if curve.shape[1] > 0 else 0):
        time = cox.term_bins[term]
        jump += cox.terms[_GONE, term] == 0
        curve[0, jump], curve[1, jump] = cox.times[_RANK, time], cox.times[_HAZARD, time]
    return math.log(observed / expected) if observed > 0 else -math.inf
