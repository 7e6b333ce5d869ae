"""A fitted trend, at any rows."""

from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats, Ints, combine_rows
from pyrfa.effects.trend.atoms import Atoms
from pyrfa.effects.trend.rows import atom_products, over_atoms


@dataclass(frozen=True)
class Trend:
    """The prognosis (block 0) and each effect as functions of the covariates."""

    atoms: Atoms
    columns: Ints
    mean: Floats
    covariance: Floats
    ranges: Floats  # of each block in training, beyond which it stays level

    def __call__(self, x: Floats, n_jobs: int | None, with_variance: bool = False) -> Floats:
        """Rows x blocks; `with_variance`, the posterior variances follow as further columns."""
        blocks = [self.columns[:, 0] == block for block in range(self.ranges.shape[1])]

        def work(values: Floats, _: slice) -> Floats:
            terms = [(own, atom_products(values, self.columns[own])) for own in blocks]
            means = np.column_stack([combine_rows(self.mean[own], t) for own, t in terms])
            variances = (
                np.einsum("jr,jr->r", self.covariance[np.ix_(own, own)] @ t, t)
                for own, t in terms
                if with_variance
            )
            return np.column_stack([np.clip(means, *self.ranges), *variances])

        return np.concatenate(list(over_atoms(work, self.atoms, x, n_jobs)))
