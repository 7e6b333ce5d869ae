"""Stacked residuals: the best blend of forests and ridge fits, all out of sample.

Forests underfit smooth confounding, and what they leave biases an effect. The blend is
non-negative, sums to one and has the least squared error.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.data.columns import Column
from pyrfa.nuisance.bases import make_bases
from pyrfa.nuisance.crossfit import assign_folds
from pyrfa.nuisance.features import forest_patterns
from pyrfa.nuisance.ridge import ridge_residuals
from pyrfa.parallel import serial_blas
from pyrfa.trees.regression_forest import RegressionSettings, out_of_bag_forest
from pyrfa.trees.streams import Seed, child_seed

STACK_FOREST = RegressionSettings(num_trees=250, replace=False, sample_fraction=0.5)
_RIDGE_FOLDS = 10

Absorb = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Residuals:
    values: Floats
    importance: Floats | None = None
    n_never_out_of_bag: int = 0


def blend_weights(residuals: Floats, weights: Floats) -> Floats:
    """The point of the simplex that minimises the weighted squares of `residuals @ point`."""
    triangle = np.asarray(np.linalg.qr(residuals * np.sqrt(weights)[:, None], mode="r"))
    triangle /= max(np.linalg.norm(triangle, axis=0).min(), 1e-8 * np.abs(triangle).max(), 1e-300)
    # The loss is homogeneous, so a soft constraint followed by rescaling solves it exactly.
    system = np.vstack([triangle, np.ones(residuals.shape[1])])
    solution, _ = nnls(system, np.append(np.zeros(len(triangle)), 1.0), maxiter=1000)
    return solution / solution.sum()


class Stack:
    """Predicts targets from one set of covariates.

    `clusters` are held out whole. `absorb` removes group effects from a matrix's columns; targets
    must have been through it already.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        weights: Floats | None,
        clusters: Ints | None,
        n_jobs: int | None,
        settings: RegressionSettings = STACK_FOREST,
        absorb: Absorb | None = None,
    ) -> None:
        self.columns, self.clusters, self.n_jobs = columns, clusters, n_jobs
        self.given_weights = weights
        self.weights = np.ones(len(columns[0].values)) if weights is None else weights
        self.absorb: Absorb = absorb or (lambda values: values)
        self.patterns, self.sources = forest_patterns(columns)
        self.settings = replace(settings, mtry=settings.mtry or math.ceil(len(self.sources) / 3))

    def ridge(self, targets: Floats, seed: Seed) -> Floats:
        """Residuals of every ridge fit: fits x rows x penalties x targets."""
        folds = None
        if self.clusters is not None:
            folds = assign_folds(len(targets), self.clusters, _RIDGE_FOLDS, seed)
        with serial_blas():
            bases = make_bases(self.columns, targets)
            bases = replace(bases, matrix=self.absorb(bases.matrix))
            return ridge_residuals(bases, targets, self.weights, folds, self.n_jobs)

    def _forest(self, target: Floats, settings: RegressionSettings, seed: Seed) -> Residuals:
        # Ties are broken by order, so a fixed origin and sign keep recoded arms from changing trees.
        moved = target - target[0]
        sign = np.sign(moved[np.argmax(moved != 0)])
        forest = out_of_bag_forest(
            self.patterns,
            sign * moved,
            settings,
            seed,
            self.n_jobs,
            weights=self.given_weights,
            clusters=self.clusters,
        )
        unknown = np.isnan(forest.predictions)
        predictions = np.where(unknown, target.mean(), target[0] + sign * forest.predictions)
        values = np.where(unknown, np.nan, target - self.absorb(predictions[:, None])[:, 0])
        importance = None if forest.importance is None else sum_by(self.sources, forest.importance)
        return Residuals(values, importance, int(unknown.sum()))

    def _sharp_settings(self) -> RegressionSettings:
        """Trees that try most columns and stop early find steps that the others blur."""
        n_columns, n_rows = len(self.sources), len(self.weights)
        return replace(
            self.settings,
            num_trees=max(self.settings.num_trees // 3, 1),
            mtry=min(n_columns, math.isqrt(n_columns) + 20),
            min_node_size=max(self.settings.min_node_size, 2 * math.isqrt(n_rows)),
            min_bucket=max(self.settings.min_bucket, math.isqrt(n_rows) // 4),
            importance="none",
        )

    def blend(self, target: Floats, ridge: Floats, seed: Seed) -> Residuals:
        """`ridge` holds the target's ridge residuals: fits x rows x penalties."""
        losses = np.einsum("frp,frp,r->fp", ridge, ridge, self.weights)
        tuned = np.column_stack(
            [fit[:, loss.argmin()] for fit, loss in zip(ridge, losses, strict=True)]
        )
        best = tuned[:, losses.min(axis=1).argmin()]
        forest = self._forest(target, self.settings, child_seed(seed, 0))
        boosted = self._forest(best, replace(self.settings, importance="none"), child_seed(seed, 1))
        sharp = self._forest(target, self._sharp_settings(), child_seed(seed, 2))
        # A row that every tree saw has only the ridge fits.
        forests = [np.where(np.isnan(f.values), best, f.values) for f in (forest, boosted, sharp)]
        candidates = np.column_stack([tuned, *forests])
        with serial_blas():
            return replace(forest, values=candidates @ blend_weights(candidates, self.weights))

    def residuals(self, targets: Floats, seed: Seed) -> list[Residuals]:
        ridge = self.ridge(targets, child_seed(seed, 0))
        return [
            self.blend(target, ridge[..., k], child_seed(seed, k + 1))
            for k, target in enumerate(targets.T)
        ]
