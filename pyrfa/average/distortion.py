"""The coefficient of distortion: how the rows that identify the effect differ from all rows.

A row counts in the effect by its squared treatment residual (Aronow and Samii 2016).
"""

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.parallel import spans
from pyrfa.trees.sampling import make_sampler
from pyrfa.trees.streams import Seed, own_streams

_CELLS_PER_BATCH = 2_000_000


class Distortion:
    """Each covariate's mean under the effective weights, in standard deviations from its mean."""

    def __init__(self, covariates: Floats, residuals: Floats, weights: Floats) -> None:
        observed = ~np.isnan(covariates)
        means = np.nansum(covariates, axis=0) / np.maximum(observed.sum(axis=0), 1)
        values = np.where(observed, covariates - means, 0)
        nominal = observed * (weights / weights.mean())[:, None]
        effective = nominal * residuals[:, None] ** 2
        parts = [nominal, nominal * values, nominal * values**2, effective, effective * values]
        self.features = np.hstack(parts)

    def _from_sums(self, sums: Floats) -> Floats:
        count, total, squares, effective, effective_total = np.split(sums, 5, axis=-1)
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = squares - total**2 / count
            deviation = np.sqrt(np.where(spread > 1e-12 * squares, spread, np.nan) / (count - 1))
            return (effective_total / effective - total / count) / deviation

    def estimates(self) -> Floats:
        """NaN for a constant covariate."""
        return self._from_sums(self.features.sum(axis=0))

    def bootstrap(self, n_resamples: int, seed: Seed) -> Floats:
        """Resamples x covariates."""
        n_rows = len(self.features)
        sampler, streams = make_sampler(n_rows, 1.0, replace=True), own_streams(seed, n_resamples)
        sums = []
        for batch in spans(n_resamples, max(_CELLS_PER_BATCH // n_rows, 1)):
            draws = sampler.draw(streams[batch], batch.stop - batch.start)
            counts = np.array([np.bincount(rows, minlength=n_rows) for rows in draws], dtype=float)
            sums.append(counts @ self.features)
        return self._from_sums(np.vstack(sums))
