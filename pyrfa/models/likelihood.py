"""What the solver asks of a likelihood, and the one solver: Newton's method with lower bounds.

A likelihood is a named tuple with a `shift`. It holds the training rows and buffers for one node.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import by_type, inlined, keep_small, kernel, merged, step
from pyrfa.models.linalg import dot, solve_symmetric

# DIVERGED: the likelihood has levelled off, but a slope is still on its way to infinity.
CONVERGED, DIVERGED, FAILED = 0, 1, 2

_MAX_HALVINGS = 40
# For regressors that span about 1. Under separation a step stays near 1; otherwise it vanishes.
_STILL_MOVING, _FAR = 0.02, 10.0


class Solver(NamedTuple):
    """Parameters 1 up to `n_baseline` cannot be negative; those from `n_baseline` on are slopes.

    It stops once the objective changes by at most tolerance * (|objective| + floor). With
    `foresees`, the change that the next step promises will do, which saves one evaluation.
    """

    n_parameters: int
    n_baseline: int
    max_steps: int
    tolerance: float
    floor: float
    foresees: bool = False
    vectors: Floats = np.empty((0, 0))
    information: Floats = np.empty((0, 0))
    system: Floats = np.empty((0, 0))

    def with_buffers(self) -> "Solver":
        square = (self.n_parameters, self.n_parameters)
        vectors = np.zeros((5, self.n_parameters))
        return self._replace(vectors=vectors, information=np.zeros(square), system=np.zeros(square))


# The lines of `Solver.vectors`.
ESTIMATE, GRADIENT, STEP, PREVIOUS, HELD = range(5)


@by_type
def load(likelihood: Any, rows: Ints, counts: Floats, growing: bool) -> None:
    """Copy a node's rows into the buffers."""


@by_type
def start(likelihood: Any, size: int, solver: Solver) -> None:
    """Replace the solver's estimate, if the likelihood has starting values of its own."""


@by_type
def evaluate(likelihood: Any, size: int, solver: Solver) -> float:
    """The objective at the estimate. Fills the gradient and the information's lower triangle."""
    raise NotImplementedError


@by_type
def admits(likelihood: Any, rows: Ints, counts: Floats) -> bool:
    """False if a node with these rows fails before any fit."""
    raise NotImplementedError


@by_type
def accepts(likelihood: Any, size: int, solver: Solver, status: int) -> bool:
    """Whether a tree may use the fit that just ended."""
    raise NotImplementedError


@by_type
def row_scores(likelihood: Any, size: int, out: Floats) -> None:
    """Each row's weighted scores at the last evaluation."""


@by_type
def by_products(likelihood: Any, size: int, curve: Floats) -> float:
    """One further estimate that follows from the fit, and the baseline `curve` if it has room.

    The curve's two lines get the ranks at which it jumps, ascending, and the jumps.
    """
    raise NotImplementedError


@merged
def _solve_free(solver: Solver) -> None:
    vectors, size = solver.vectors, solver.n_parameters
    for j in range(size):
        vectors[STEP, j] = vectors[GRADIENT, j]
        for k in range(j + 1):
            held = vectors[HELD, j] + vectors[HELD, k] > 0
            solver.system[j, k] = 0.0 if held else solver.information[j, k]
    solve_symmetric(solver.system, vectors[STEP], size)


@step
def newton_step(solver: Solver) -> float:
    """Fill STEP, holding parameters that press on their bound. Returns the share that is allowed."""
    keep_small()
    vectors = solver.vectors
    for j in range(1, solver.n_baseline):
        vectors[HELD, j] = vectors[ESTIMATE, j] <= 0 and vectors[GRADIENT, j] <= 0
    share = 0.0
    while share == 0:
        _solve_free(solver)
        share = 1.0
        for j in range(1, solver.n_baseline):
            if vectors[ESTIMATE, j] + vectors[STEP, j] < 0:
                share = min(share, -vectors[ESTIMATE, j] / vectors[STEP, j])
                vectors[HELD, j] = vectors[ESTIMATE, j] <= 0
    return share


@inlined
def _move(solver: Solver, share: float) -> None:
    vectors = solver.vectors
    for j in range(solver.n_parameters):
        value = vectors[PREVIOUS, j] + share * vectors[STEP, j]
        at_bound = 0 < j < solver.n_baseline and value <= 1e-12 * vectors[PREVIOUS, j]
        vectors[ESTIMATE, j] = 0.0 if at_bound else value


@inlined
def _ending(solver: Solver) -> int:
    for j in range(solver.n_baseline, solver.n_parameters):
        # Far enough out, a slope's information is lost in rounding and it no longer moves.
        is_lost = solver.system[j, j] == 0 and abs(solver.vectors[ESTIMATE, j]) > _FAR
        if is_lost or abs(solver.vectors[STEP, j]) > _STILL_MOVING:
            return DIVERGED
    return CONVERGED


@step
def maximise(likelihood: Any, size: int, solver: Solver) -> int:
    """Fit the loaded rows from the solver's estimate, or from the likelihood's own start."""
    keep_small()
    start(likelihood, size, solver)
    best, share, n_steps, n_halvings = -math.inf, 0.0, 0, 0
    while n_halvings <= _MAX_HALVINGS:
        objective = evaluate(likelihood, size, solver)
        slack = solver.tolerance * (abs(objective) + solver.floor)
        if not (math.isfinite(objective) and objective >= best - slack):
            if n_steps == 0:
                break
            share, n_halvings = share / 2, n_halvings + 1
        elif share == 1 and objective <= best + slack:
            newton_step(solver)
            return _ending(solver)
        elif n_steps == solver.max_steps:
            break
        else:
            best, share, n_steps, n_halvings = objective, newton_step(solver), n_steps + 1, 0
            for j in range(solver.n_parameters):
                solver.vectors[PREVIOUS, j] = solver.vectors[ESTIMATE, j]
            promise = dot(solver.vectors[STEP], solver.vectors[GRADIENT], solver.n_parameters) / 2
            if solver.foresees and promise <= slack:
                _move(solver, share)
                return _ending(solver)
        _move(solver, share)
    return FAILED


@kernel
def fit_rows(
    likelihood: Any, solver: Solver, rows: Ints, counts: Floats, fit: Floats, curve: Floats
) -> int:
    """`fit` holds a start, and gets the estimate, NaN where aliased, then the by-product."""
    load(likelihood, rows, counts, False)
    for j in range(solver.n_parameters):
        solver.vectors[ESTIMATE, j] = fit[j]
    status = maximise(likelihood, len(rows), solver)
    for j in range(solver.n_parameters):
        aliased = (
            j >= solver.n_baseline
            and solver.system[j, j] == 0
            and abs(solver.vectors[ESTIMATE, j]) <= _FAR
        )
        fit[j] = np.nan if aliased else solver.vectors[ESTIMATE, j]
    fit[solver.n_parameters] = by_products(likelihood, len(rows), curve)
    return status


@kernel
def fill_scores(likelihood: Any, size: int, out: Floats) -> None:
    row_scores(likelihood, size, out)
