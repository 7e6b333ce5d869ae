"""Whether the rows that a target's weights fall on can identify its effect."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.effects.analysis import Analysis
from pyrfa.families.base import NO_WEIGHT, Fits
from pyrfa.models.likelihood import CONVERGED, DIVERGED, FAILED
from pyrfa.trees.forest import Forest, WeightedSums

Fitter = Callable[[Ints, bool], Fits]

NO_OVERLAP = NO_WEIGHT + 1
_NO_FINITE_ESTIMATE = "no finite estimate: separation, or an arm without events"
REASONS = {
    CONVERGED: "identified",
    DIVERGED: _NO_FINITE_ESTIMATE,
    FAILED: _NO_FINITE_ESTIMATE,
    NO_WEIGHT: "no tree gives it any weight",
    NO_OVERLAP: "no overlap: the treatment hardly varies among similar rows",
}
# Shares of the treatment's overall variance. With equal arms the first is a propensity of 0.05.
WEAK_OVERLAP = 0.19
_NOT_IDENTIFIED = 0.01


class Support:
    """What the forest weights tell without a fit. Methods take a batch of targets' leaves."""

    def __init__(self, analysis: Analysis, forest: Forest, n_jobs: int | None) -> None:
        standard = (analysis.terms - analysis.terms.mean(axis=0)) / analysis.terms.std(axis=0)
        features = [np.ones(len(standard)), standard, standard**2, *analysis.needed_rows()]
        self.sums = WeightedSums(forest, np.column_stack(features), n_jobs)
        self.n_moments = 1 + 2 * analysis.n_effects

    def _variance(self, sums: Floats) -> Floats:
        moments = sums[:, 1 : self.n_moments] / np.maximum(sums[:, :1], 1e-300)
        means, squares = np.hsplit(moments, 2)
        return (squares - means**2).min(axis=1)

    def local_variance(self, leaves: Ints, batch: slice) -> Floats:
        """Of the least varying treatment term under the weights, as a share of its overall one."""
        return self._variance(self.sums(leaves))

    def status(self, leaves: Ints, batch: slice | None = None) -> Ints:
        sums = self.sums(leaves)
        reasons = {
            NO_WEIGHT: sums[:, 0] == 0,
            NO_OVERLAP: self._variance(sums) < _NOT_IDENTIFIED,
            DIVERGED: (sums[:, self.n_moments :] == 0).any(axis=1),
        }
        return np.select(list(reasons.values()), list(reasons), CONVERGED)


@dataclass(frozen=True)
class CheckedFits:
    """A fit that is not identified is replaced by the overall one, and keeps its reason."""

    analysis: Analysis
    fitter: Fitter
    support: Support

    def __call__(self, leaves: Ints, with_curves: bool) -> Fits:
        base, fits = self.analysis.base, self.fitter(leaves, with_curves)
        unbounded = np.isnan(base.slopes(fits)[:, : self.analysis.n_effects]).any(axis=1)
        fits.status[(fits.status == CONVERGED) & (unbounded | ~np.isfinite(fits.extra))] = DIVERGED
        known = self.support.status(leaves)
        np.copyto(fits.status, known, where=known != CONVERGED)
        return fits.replaced(np.flatnonzero(fits.status != CONVERGED), base.overall.fit)
