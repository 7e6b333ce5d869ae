"""Fitting the base model under the forest weights of each target."""

from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import kernel
from pyrfa.families.base import NO_WEIGHT, BaseModel, Fits
from pyrfa.families.gaussian import Gaussian
from pyrfa.families.iterative import Iterative
from pyrfa.models.likelihood import Solver, fit_rows
from pyrfa.trees.forest import MOST_TARGETS, Forest, WeightedSums
from pyrfa.trees.leaves import average_members, gather_weights, most_neighbours
from pyrfa.trees.sampling import Samples


@kernel
def _fit_targets(
    likelihood: Any,
    solver: Solver,
    starts: Ints,
    members: Samples,
    leaves: Ints,
    weights: Floats,
    rows: Ints,
    fits: Floats,
    status: Ints,
    curves: Floats,
) -> None:
    """`leaves` is targets x trees. `weights` has two lines: zeros for all rows, and a buffer."""
    for target in range(len(leaves)):
        size = gather_weights(starts, members, leaves[target], weights[0], rows)
        for i in range(size):
            weights[1, i], weights[0, rows[i]] = weights[0, rows[i]], 0.0
        status[target] = NO_WEIGHT
        if size > 0:
            fit, curve = fits[target], curves[target]
            status[target] = fit_rows(likelihood, solver, rows[:size], weights[1], fit, curve)


def fit_under_weights(
    base: Iterative, starts: Ints, members: Samples, leaves: Ints, with_curves: bool
) -> Fits:
    """`leaves` is trees x targets; tree t's leaf l holds the list starts[t] + l of `members`."""
    n_rows, n_targets = base.n_rows, leaves.shape[1]
    raw, status = np.tile(np.append(base.start, 0.0), (n_targets, 1)), np.empty(n_targets, np.int64)
    by_target = np.ascontiguousarray(leaves.T)
    most = min(most_neighbours(starts, members, by_target), n_rows)
    curves = np.zeros((n_targets, 2, min(base.curve_length, most) * with_curves))
    likelihood, solver = base.likelihood.with_buffers(most), base.local_solver.with_buffers()
    weights, rows = np.zeros((2, n_rows)), np.empty(n_rows + 1, dtype=np.uint32)
    _fit_targets(likelihood, solver, starts, members, by_target, weights, rows, raw, status, curves)
    n_jumps = np.count_nonzero(curves[:, 1].any(axis=0))
    return base.to_fits(raw, status, curves[:, :, : n_jumps + 1])


def fit_lists(base: BaseModel, lists: Samples, with_curves: bool = False) -> Fits:
    """One fit for each list of rows."""
    n_lists = len(lists.starts) - 1
    if isinstance(base, Gaussian):
        sums = np.empty((n_lists, base.moments.shape[1]))
        average_members(lists, 0, base.moments, sums)
        return base.from_moments(sums)
    assert isinstance(base, Iterative)
    each_its_own = np.arange(n_lists, dtype=np.int32)[None]
    return fit_under_weights(base, np.zeros(1, dtype=np.int64), lists, each_its_own, with_curves)


def targets_per_batch(base: BaseModel) -> int:
    """Iterated fits take far longer than sums, and Ctrl-C waits for a batch."""
    return MOST_TARGETS if isinstance(base, Gaussian) else 256


class LocalFits:
    """Called with a batch of targets' leaves. Gaussian fits need only sums, stored for each leaf."""

    def __init__(self, base: BaseModel, forest: Forest, n_jobs: int | None) -> None:
        self.base, self.forest = base, forest
        if isinstance(base, Gaussian):
            self.sums = WeightedSums(forest, base.moments, n_jobs)

    def __call__(self, leaves: Ints, with_curves: bool = False) -> Fits:
        if isinstance(self.base, Gaussian):
            return self.base.from_moments(self.sums(leaves))
        assert isinstance(self.base, Iterative)
        starts, members = self.forest.trees.starts, self.forest.members
        return fit_under_weights(self.base, starts, members, leaves, with_curves)
