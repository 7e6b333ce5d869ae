"""The node model for any likelihood: fit it, and take some combinations of its scores."""

from typing import Any, NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import implements, inlined, merged
from pyrfa.models.likelihood import (
    CONVERGED,
    ESTIMATE,
    FAILED,
    Solver,
    accepts,
    admits,
    evaluate,
    load,
    maximise,
    row_scores,
)
from pyrfa.models.linalg import add_multiple
from pyrfa.models.node import node_scores
from pyrfa.models.shift import SLOPE, WEIGHT


class FittedModel(NamedTuple):
    """A node starts from its parent's estimate, the root from `start`.

    With `falls_back`, a node whose fit fails keeps that estimate, as does one of at most
    `min_update` rows. If no residual exceeds `negligible`, the fit is perfect and has no scores.
    """

    likelihood: Any
    solver: Solver
    score_map: Floats  # the scores to split on x the likelihood's own
    start: Floats
    negligible: float
    falls_back: bool
    min_update: int
    estimates: Floats = np.empty((0, 0))  # by depth, from the root's parent
    own_scores: Floats = np.empty((0, 0))

    @property
    def n_scores(self) -> int:
        return len(self.score_map)

    def with_buffers(self, n_rows: int) -> "FittedModel":
        estimates = np.empty((n_rows + 2, len(self.start)))
        estimates[0] = self.start
        return self._replace(
            likelihood=self.likelihood.with_buffers(n_rows),
            solver=self.solver.with_buffers(),
            estimates=estimates,
            own_scores=np.empty((self.score_map.shape[1], n_rows)),
        )


@inlined
def _copy(source: Floats, target: Floats) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@merged
def _fit_node(model: FittedModel, rows: Ints, counts: Floats, depth: int) -> bool:
    estimate, size = model.solver.vectors[ESTIMATE], len(rows)
    load(model.likelihood, rows, counts, True)
    _copy(model.estimates[depth], estimate)
    status = maximise(model.likelihood, size, model.solver) if size > model.min_update else FAILED
    # An estimate on its way to infinity is no place for the children to start.
    _copy(estimate if status == CONVERGED else model.estimates[depth], model.estimates[depth + 1])
    if status == FAILED and model.falls_back:
        _copy(model.estimates[depth], estimate)
        return np.isfinite(evaluate(model.likelihood, size, model.solver))
    return accepts(model.likelihood, size, model.solver, status)


@inlined
def _is_perfect(node: Floats, size: int, negligible: float) -> bool:
    i = 0
    while i < size and abs(node[SLOPE, i]) <= negligible * node[WEIGHT, i]:
        i += 1
    return i == size


@implements(node_scores, FittedModel)
def _scores(
    model: FittedModel, rows: Ints, counts: Floats, depth: int, out: Floats, wanted: bool
) -> bool:
    size = len(rows)
    if not admits(model.likelihood, rows, counts):
        return False
    if model.falls_back and not wanted:
        return True
    succeeded = _fit_node(model, rows, counts, depth)
    if not (succeeded and wanted):
        return succeeded
    row_scores(model.likelihood, size, model.own_scores)
    perfect = _is_perfect(model.likelihood.shift.node, size, model.negligible)
    for k in range(len(model.score_map)):
        out[k, :size].fill(0.0)
        for j in range(len(model.own_scores)):
            if model.score_map[k, j] != 0 and not perfect:
                add_multiple(out[k], model.score_map[k, j], model.own_scores[j], size)
    return True
