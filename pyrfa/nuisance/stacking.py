"""Stacked residuals: the best blend of forests and ridge fits, all out of sample.

Forests underfit smooth confounding, and what they leave biases an effect. The blend is
non-negative, sums to one and has the least squared error.
"""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.data.columns import Column
from pyrfa.data.covariates import stacked
from pyrfa.limits import require_memory
from pyrfa.nuisance.bases import Bases, make_bases
from pyrfa.nuisance.blending import blend_weights, sceptical_shares
from pyrfa.nuisance.crossfit import assign_folds
from pyrfa.nuisance.features import ForestCoding, forest_coding
from pyrfa.nuisance.ridge import RidgeFits, Rows, ridge_fits
from pyrfa.parallel import serial_blas, spans
from pyrfa.trees.regression_forest import (
    RegressionSettings,
    RegressionTrees,
    find_patterns,
    out_of_bag_forest,
)
from pyrfa.trees.streams import Seed, child_seed

STACK_FOREST = RegressionSettings(num_trees=250, replace=False, sample_fraction=0.5)
_RIDGE_FOLDS = 10
_MOST_CELLS_HELD = 20_000_000
_FEW_CLUSTERS = 100

Absorb = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Predictor:
    """A blend at new rows, kept within the range of its predictions at the training rows."""

    bases: Bases
    coefficients: Floats
    coding: ForestCoding
    forests: list[RegressionTrees]
    bounds: tuple[float, float]

    def __call__(self, x: Floats) -> Floats:
        values = np.full(len(x), self.coefficients[0])
        for batch in spans(len(x), 8192):
            values[batch] += self.bases(x[batch]) @ self.coefficients[1:]
        coded = self.coding(x)
        return np.clip(
            sum((forest.predict(coded) for forest in self.forests), values), *self.bounds
        )


@dataclass(frozen=True)
class Residuals:
    values: Floats
    importance: Floats | None = None
    n_never_out_of_bag: int = 0
    forest: RegressionTrees | None = field(default=None, repr=False)
    predictor: Predictor | None = field(default=None, repr=False)


@dataclass(frozen=True)
class _TermsOnDemand:
    """Stands for a matrix that would take gigabytes."""

    bases: Bases
    x: Floats

    def __getitem__(self, rows: Ints) -> Floats:
        return self.bases(self.x[rows])


def _terms(bases: Bases, x: Floats, absorb: Absorb) -> Rows:
    """Group effects are removed from whole columns, so with them all terms are held at once."""
    n_cells = len(x) * len(bases.fits[-1])
    if absorb is np.asarray and n_cells > _MOST_CELLS_HELD:
        return _TermsOnDemand(bases, x)
    require_memory(24 * n_cells, "Removing the group effects", "Use fewer rows or covariates.")
    return absorb(bases(x))


class Stack:
    """Predicts targets from one set of covariates; `screening` targets pick the ridge's terms.

    `clusters` are held out whole. `absorb` removes group effects from a matrix's columns; targets
    must have been through it already. With `keep`, results come with their `predictor`.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        screening: Floats,
        weights: Floats | None,
        clusters: Ints | None,
        n_jobs: int | None,
        settings: RegressionSettings = STACK_FOREST,
        absorb: Absorb = np.asarray,
        keep: bool = False,
    ) -> None:
        self.given_weights, self.clusters, self.n_jobs = weights, clusters, n_jobs
        self.absorb, self.keep, self.coding, x = (
            absorb,
            keep,
            forest_coding(columns),
            stacked(columns),
        )
        self.patterns = find_patterns(self.coding(x), self.coding.is_factor)
        self.settings = replace(
            settings, mtry=settings.mtry or math.ceil(len(self.coding.sources) / 3)
        )
        with serial_blas():
            self.bases = make_bases(columns, screening)
            self.terms = _terms(self.bases, x, absorb)

    @property
    def weights(self) -> Floats:
        return (
            np.ones(len(self.patterns.of_row)) if self.given_weights is None else self.given_weights
        )

    def reweighted(self, weights: Floats | None) -> "Stack":
        other = copy.copy(self)
        other.given_weights = weights
        return other

    def ridge(self, targets: Floats, seed: Seed) -> RidgeFits:
        folds = None
        if self.clusters is not None:
            folds = assign_folds(len(targets), self.clusters, _RIDGE_FOLDS, seed)
        with serial_blas():
            return ridge_fits(
                self.terms, self.bases.fits, targets, self.weights, folds, self.n_jobs
            )

    def _forest(self, target: Floats, settings: RegressionSettings, seed: Seed) -> Residuals:
        # Ties are broken by order, so a fixed origin and sign keep recoded arms from changing trees.
        moved = target - target[0]
        sign = np.sign(moved[np.argmax(moved != 0)])
        fit = out_of_bag_forest(
            self.patterns,
            sign * moved,
            settings,
            seed,
            self.n_jobs,
            weights=self.given_weights,
            clusters=self.clusters,
            keep=self.keep,
        )
        unknown = np.isnan(fit.predictions)
        predictions = np.where(unknown, target.mean(), target[0] + sign * fit.predictions)
        return Residuals(
            np.where(unknown, np.nan, target - self.absorb(predictions[:, None])[:, 0]),
            None if fit.importance is None else sum_by(self.coding.sources, fit.importance),
            int(unknown.sum()),
            fit.forest and replace(fit.forest, means=target[0] + sign * fit.forest.means),
        )

    def _three_forests(self, target: Floats, left_over: Floats, seed: Seed) -> list[Residuals]:
        """The plain forest; one on what ridge leaves; and one that tries most columns, for steps."""
        n_columns = len(self.coding.sources)
        root = math.isqrt(int(len(target) * min(2 * self.settings.fraction, 1)))
        quiet = replace(self.settings, importance="none")
        sharp = replace(
            quiet,
            num_trees=max(quiet.num_trees // 3, 1),
            mtry=min(n_columns, math.isqrt(n_columns) + 20),
            min_node_size=max(quiet.min_node_size, 2 * root),
            min_bucket=max(quiet.min_bucket, root // 4),
        )
        jobs = [(target, self.settings), (left_over, quiet), (target, sharp)]
        return [self._forest(*job, child_seed(seed, stage)) for stage, job in enumerate(jobs)]

    def blend(
        self, target: Floats, ridge: RidgeFits, seed: Seed, forests: bool = True
    ) -> Residuals:
        """`ridge` holds the fits of this one target."""
        losses = np.einsum("frp,frp,r->fp", ridge.residuals, ridge.residuals, self.weights)
        tuned, best = (
            (np.arange(len(losses)), slice(None), losses.argmin(axis=1)),
            losses.min(1).argmin(),
        )
        residuals = ridge.residuals[tuned]
        fits = self._three_forests(target, residuals[best], seed) if forests else []
        # A row that every tree saw has only the ridge fits.
        filled = [np.where(np.isnan(fit.values), residuals[best], fit.values) for fit in fits]
        candidates = np.column_stack([*residuals, *filled])
        with serial_blas():
            shares = blend_weights(candidates, self.weights)
            if self.clusters is not None and self.clusters.max() < _FEW_CLUSTERS:
                shares = sceptical_shares(shares, candidates, self.weights, self.clusters)
            values = candidates @ shares
        result = replace(fits[0], values=values, forest=None) if fits else Residuals(values)
        if not self.keep:
            return result
        ridge_shares, forest_shares = np.split(shares, [len(losses)])
        ridge_shares[best] += forest_shares[1] if fits else 0
        kept = [
            replace(fit.forest, means=share * fit.forest.means)
            for fit, share in zip(fits, forest_shares, strict=True)
            if fit.forest and share > 0
        ]
        bounds = float((target - values).min()), float((target - values).max())
        coefficients = ridge_shares @ ridge.coefficients[tuned]
        return replace(
            result, predictor=Predictor(self.bases, coefficients, self.coding, kept, bounds)
        )

    def residuals(self, targets: Floats, seed: Seed, forests: bool = True) -> list[Residuals]:
        ridge = self.ridge(targets, child_seed(seed, 0))
        return [
            self.blend(targets @ pick, ridge.combined(pick), child_seed(seed, stage), forests)
            for stage, pick in enumerate(np.eye(targets.shape[1]), start=1)
        ]
