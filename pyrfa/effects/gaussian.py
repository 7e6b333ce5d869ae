"""The Gaussian base model: its node model, and its fits under forest weights."""

from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.models.linear import LinearModel, Moments, fit_from_moments, linear_model, moments_of
from pyrfa.trees.forest import Forest, WeightedSums


def score_regressors(regressors: Floats, r_units: bool, maximum_type: bool) -> Floats:
    """Regressors without units, so that no score looks negligible beside another.

    Quadratic statistics do not change with a regressor's origin; maximum-type ones do.
    """
    if r_units:
        return regressors
    spread = regressors.std(axis=0)
    centred = regressors if maximum_type else regressors - regressors.mean(axis=0)
    return centred / np.where(spread > 0, spread, 1)


@dataclass(frozen=True)
class GaussianBase:
    """Least squares of `outcome`, already less its offset, on an intercept and the regressors."""

    regressors: Floats
    outcome: Floats
    weights: Floats | None

    def node_model(self, r_units: bool, maximum_type: bool) -> LinearModel:
        regressors = score_regressors(self.regressors, r_units, maximum_type)
        return linear_model(regressors, self.outcome, self.weights)

    def moments(self) -> Moments:
        return moments_of(self.regressors, self.outcome, self.weights)

    def fit_groups(self, groups: Ints, counts: Floats) -> Floats:
        """One row of coefficients for each group of rows, numbered from 0."""
        products, centres = self.moments()
        sums = sum_by(groups, counts[:, None] * products)
        return fit_from_moments(sums, centres)

    def fit(self) -> Floats:
        n_rows = len(self.outcome)
        return self.fit_groups(np.zeros(n_rows, dtype=np.intp), np.ones(n_rows))[0]


class GaussianFits:
    """Personalised coefficients. They need only sums, which are stored for each leaf."""

    def __init__(self, base: GaussianBase, forest: Forest, n_jobs: int | None) -> None:
        products, self.centres = base.moments()
        self.sums = WeightedSums(forest, products, n_jobs)

    def __call__(self, leaves: Ints) -> Floats:
        """Targets x coefficients. NaN where a coefficient is not identified."""
        return fit_from_moments(self.sums(leaves), self.centres)
