"""Cox's partial likelihood, with Efron's ties, strata and delayed entry.

Times are ranked once, within strata, when the model is made. A node puts its rows in bins by those
ranks; no time is compared again.
"""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import implements, inlined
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
from pyrfa.models.linalg import dot, total_of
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
from pyrfa.models.vector_math import exp_in_place

_TOLERANCE = 1e-9
_NO_INFORMATION = 1e-11
# The lines of `Cox.node`, by row.
_EVENT, _RISK, _EXPOSURE = range(3)
# The lines of `Cox.times`, by bin. Entering and leaving rows change the number at risk.
_N_EVENTS, _EVENT_WEIGHT, _ARRIVALS, _HAZARD, _UNUSED_HAZARD, _CUMULATIVE = range(6)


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
    sums: Floats = np.empty((0, 0, 0))  # per bin, of risk times (1, regressors): all rows, events
    running: Floats = np.empty((0, 0))
    entries: Ints = np.empty(0, dtype=np.uint32)
    bins: Bins = empty_bins(0, 0)
    n_bins: Ints = np.zeros(1, dtype=np.int64)

    def with_buffers(self, n_rows: int) -> "Cox":
        width = len(self.shift.regressors) + 1
        return self._replace(
            shift=self.shift.with_buffers(n_rows),
            node=np.empty((3, n_rows)),
            times=np.empty((6, 2 * n_rows)),
            sums=np.empty((2, width, 2 * n_rows)),
            running=np.empty((3, width)),
            entries=np.empty(2 * n_rows, dtype=np.uint32),
            bins=empty_bins(2 * n_rows, self.n_ranks),
            n_bins=np.zeros(1, dtype=np.int64),
        )


def cox_solver(n_parameters: int) -> Solver:
    return Solver(n_parameters, 0, max_steps=20, tolerance=_TOLERANCE, floor=0.0)


@inlined
def _has_beginnings(cox: Cox) -> bool:
    return len(cox.ranks) > len(cox.events)


@implements(load, Cox)
def _load(cox: Cox, rows: Ints, counts: Floats, growing: bool) -> None:
    size, times = len(rows), cox.times
    load_shift(cox.shift, rows, counts)
    for i in range(size):
        cox.entries[i], cox.entries[size + i] = rows[i], len(cox.events) + rows[i]
        cox.node[_EVENT, i], cox.node[_EXPOSURE, i] = cox.events[rows[i]], cox.exposure[rows[i]]
    n_entries = 2 * size if _has_beginnings(cox) else size
    cox.n_bins[0] = n_bins = assign_bins(cox.ranks, cox.n_ranks, cox.entries[:n_entries], cox.bins)
    for line in (_N_EVENTS, _EVENT_WEIGHT, _ARRIVALS):
        times[line, :n_bins].fill(0.0)
    for i in range(size):
        end = cox.bins.of_row[i]
        times[_N_EVENTS, end] += cox.node[_EVENT, i]
        times[_EVENT_WEIGHT, end] += cox.node[_EVENT, i] * cox.shift.node[WEIGHT, i]
        times[_ARRIVALS, end] += 1
    for i in range(size, n_entries):
        times[_ARRIVALS, cox.bins.of_row[i]] -= 1


@implements(start, Cox)
def _start(cox: Cox, size: int, solver: Solver) -> None:
    solver.vectors[ESTIMATE].fill(0.0)


@inlined
def _sum_risks_by_time(cox: Cox, size: int) -> None:
    of_row, n_bins = cox.bins.of_row, cox.n_bins[0]
    for j in range(cox.sums.shape[1]):
        at_risk, dying, regressor = (
            cox.sums[0, j],
            cox.sums[1, j],
            cox.shift.node[REGRESSORS + j - 1],
        )
        at_risk[:n_bins].fill(0.0)
        dying[:n_bins].fill(0.0)
        for i in range(size):
            value = cox.node[_RISK, i] * (regressor[i] if j > 0 else 1.0)
            at_risk[of_row[i]] += value
            dying[of_row[i]] += value * cox.node[_EVENT, i]
            if _has_beginnings(cox):
                at_risk[of_row[size + i]] -= value


@inlined
def _efron_terms(cox: Cox, time: int, squared_means: Floats) -> float:
    """One event time's part of the log-likelihood's denominators, hazard and information."""
    at_risk, means, dying = cox.running[0], cox.running[1], cox.sums[1]
    n_events = cox.times[_N_EVENTS, time]
    weight, total = cox.times[_EVENT_WEIGHT, time] / n_events, 0.0
    for tied in range(int(n_events)):
        gone = tied / n_events
        inverse = 1 / (at_risk[0] - gone * dying[0, time])
        total += weight * math.log(inverse)
        cox.times[_HAZARD, time] += weight * inverse
        cox.times[_UNUSED_HAZARD, time] += weight * inverse * gone
        for j in range(len(squared_means)):
            means[j] = (at_risk[j + 1] - gone * dying[j + 1, time]) * inverse
            for k in range(j + 1):
                squared_means[j, k] += weight * means[j] * means[k]
    return total


@inlined
def _scan_times(cox: Cox, squared_means: Floats) -> float:
    """From the last time to the first, as rows join the risk set; then the cumulative hazard."""
    at_risk, times, n_at_risk, total = cox.running[0], cox.times, 0.0, 0.0
    at_risk.fill(0.0)
    for time in range(cox.n_bins[0] - 1, -1, -1):
        n_at_risk += times[_ARRIVALS, time]
        for j in range(len(at_risk)):
            at_risk[j] = at_risk[j] + cox.sums[0, j, time] if n_at_risk > 0 else 0.0
        times[_HAZARD, time] = times[_UNUSED_HAZARD, time] = 0.0
        if times[_N_EVENTS, time] > 0:
            total += _efron_terms(cox, time, squared_means)
    cumulative = 0.0
    for time in range(cox.n_bins[0]):
        cumulative += times[_HAZARD, time]
        times[_CUMULATIVE, time] = cumulative
    return total


@inlined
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
    _sum_risks_by_time(cox, size)
    squared_means = solver.system
    for j in range(solver.n_parameters):
        squared_means[j].fill(0.0)
    total += _scan_times(cox, squared_means)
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


@inlined
def _events_are_alone(cox: Cox, size: int) -> bool:
    """With no one else at risk the log-likelihood is zero, and coxph's relative test never passes."""
    n_events, residuals = total_of(cox.node[_EVENT], size), cox.shift.node[SLOPE]
    untied = dot(cox.times[_N_EVENTS], cox.times[_N_EVENTS], cox.n_bins[0]) == n_events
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
    """The log of observed over expected events, and the hazard's jump at each rank."""
    observed = expected = 0.0
    for i in range(size):
        observed += cox.shift.node[WEIGHT, i] * cox.node[_EVENT, i]
        expected += cox.node[_RISK, i] * cox.node[_EXPOSURE, i]
        if len(curve) > 0:
            curve[cox.bins.keys[i]] = cox.times[_HAZARD, cox.bins.of_row[i]]
    return math.log(observed / expected) if observed > 0 else -math.inf
