"""The outcome distribution of a transformation model with a continuous baseline."""

import numpy as np
from scipy.special import ndtr

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.data.outcomes import exact
from pyrfa.families.baselines import Polynomial
from pyrfa.families.laws import ERRORS, Law
from pyrfa.models.errors import EXTREME, NORMAL

_FAR = 700.0


class SmoothLaw(Law):
    """`theta` (rows x coefficients) has each row's shift in it."""

    description = "A continuous transformation model"

    def __init__(self, baseline: Polynomial, theta: Floats, error: int) -> None:
        self.baseline, self.theta, self.error_code, self.error = (
            baseline,
            theta,
            error,
            ERRORS[error],
        )

    def transformation(self, y: Floats) -> Floats:
        heights = (self.baseline.basis(y) * self.theta[:, None]).sum(axis=-1)
        impossible = (y <= 0) & self.baseline.on_log_scale
        return np.where(impossible, -_FAR, np.clip(heights, -_FAR, _FAR))

    def _log_density(self, y: Floats) -> Floats:
        slopes = (self.baseline.slopes(y) * self.theta[:, None]).sum(axis=-1)
        if self.baseline.on_log_scale:
            slopes = slopes / np.where(y > 0, y, np.inf)
        with np.errstate(divide="ignore"):
            return self.error.logpdf(self.transformation(y)) + np.log(np.maximum(slopes, 0))

    def distribution(self, y: Floats) -> Floats:
        return self.error.cdf(self.transformation(y))

    def survival(self, y: Floats) -> Floats:
        return self.error.sf(self.transformation(y))

    def density(self, y: Floats) -> Floats:
        return np.exp(self._log_density(y))

    def cumulative_hazard(self, y: Floats) -> Floats:
        return -self.error.logsf(self.transformation(y))

    def hazard(self, y: Floats) -> Floats:
        return np.exp(self._log_density(y) + self.cumulative_hazard(y))

    def _at_heights(self, heights: Floats) -> Floats:
        shape = (len(self.theta), heights.shape[1])
        return self.baseline.inverse(self.theta, np.broadcast_to(heights, shape))

    def quantile(self, probabilities: Floats) -> Floats:
        return self._at_heights(self.error.ppf(probabilities))

    def mean(self) -> Floats:
        """Infinite where the upper tail is too heavy to have one."""
        nodes, weights = np.polynomial.hermite_e.hermegauss(40)
        tails = ndtr(-np.abs(nodes))
        heights = np.where(nodes < 0, self.error.ppf(tails), self.error.isf(tails))
        means = self._at_heights(heights[None]) @ (weights / weights.sum())
        if not self.baseline.on_log_scale or self.error_code in (NORMAL, EXTREME):
            return means
        tail_slopes = self.theta @ self.baseline.slopes(np.array(np.inf))
        return np.where(tail_slopes > 1, means, np.inf)

    def restricted_mean(self, horizon: float) -> Floats:
        # On the scale of the cube root, which spreads out the steep start of a curve.
        nodes, weights = np.polynomial.legendre.leggauss(128)
        roots = (nodes + 1) / 2
        return self.survival(horizon * roots[None] ** 3) @ (1.5 * horizon * weights * roots**2)

    def log_likelihoods(self, outcome: Column, rows: Ints) -> Floats:
        outcome = exact(outcome)
        bounds = np.column_stack([outcome.lower[rows], outcome.upper[rows]])
        points = outcome.values[rows, None]
        heights = self.transformation(np.where(np.isfinite(bounds), bounds, points))
        heights = np.where(np.isfinite(bounds), heights, bounds)
        below, above = (
            np.diff(self.error.cdf(heights))[:, 0],
            -np.diff(self.error.sf(heights))[:, 0],
        )
        between = np.log(np.maximum(np.where(heights[:, 0] < 0, below, above), 1e-300))
        return np.where(bounds[:, 0] == bounds[:, 1], self._log_density(points)[:, 0], between)
