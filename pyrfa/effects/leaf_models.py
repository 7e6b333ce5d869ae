"""The base model fitted in each leaf of one tree, with intervals."""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from pyrfa.arrays import Floats, Ints
from pyrfa.data.checks import confidence_level
from pyrfa.families.base import NO_WEIGHT, BaseModel, Fits, join_fits


class LeafModels:
    """`leaves` are the tree's terminal nodes and `of_row` each training row's, numbered from 1.

    With `robust`, the covariances are sandwiches, clustered if `clusters` are given.
    """

    def __init__(
        self,
        base: BaseModel,
        leaves: Ints,
        of_row: Ints,
        counts: Floats,
        robust: bool = False,
        clusters: Ints | None = None,
    ) -> None:
        self.leaves, fits, covariances, df = leaves, [], [], []
        for leaf in leaves:
            rows = np.flatnonzero((of_row == leaf) & (counts > 0))
            estimate = base.estimate(rows, counts[rows]) if len(rows) else base.overall
            fits.append(
                estimate.fit if len(rows) else replace(estimate.fit, status=np.array([NO_WEIGHT]))
            )
            covariance, leaf_df = estimate.covariance, estimate.residual_df
            if robust and len(rows):
                units = (
                    None if clusters is None else np.unique(clusters[rows], return_inverse=True)[1]
                )
                covariance = estimate.robust_covariance(units)
                leaf_df = leaf_df if units is None else units.max()
            covariances.append(covariance)
            df.append(leaf_df)
        self.fits, self.covariances, self.df = join_fits(fits), np.array(covariances), np.array(df)

    def __call__(self, leaves: Ints, with_curves: bool = False) -> Fits:
        """`leaves` is 1 x targets, numbered from 0."""
        fits = self.fits if with_curves else self.fits.without_curves()
        return fits.take(np.searchsorted(self.leaves, leaves[0] + 1))

    def margins(self, variances: Floats, level: float) -> Floats:
        """Half the width of Wald intervals, for variances that are leaves x coefficients."""
        upper_share = (1 + confidence_level(level)) / 2
        return stdtrit(self.df[:, None], upper_share) * np.sqrt(np.maximum(variances, 0))
