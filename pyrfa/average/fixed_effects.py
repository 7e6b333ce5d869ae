"""Removing fixed effects, of any number of levels, without a dense design."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from pyrfa.arrays import Floats
from pyrfa.average.groups import GroupTerm, joint_design

_PRECISION = 1e-13
# Residuals this small beside the column are what the solver left of an absorbed column.
ABSORBED = 1e-9


def unit_columns(design: sparse.csr_array, weights: Floats) -> sparse.csr_array:
    """Scale each column to weighted length 1."""
    lengths = np.sqrt(design.power(2).T @ weights)
    return design @ sparse.diags_array(1 / np.where(lengths > 0, lengths, 1))


class FixedEffects:
    """Weighted least-squares residuals on the terms, by conjugate gradients."""

    def __init__(self, terms: list[GroupTerm], weights: Floats) -> None:
        self.weights = weights
        self.design = unit_columns(joint_design(terms), weights)
        self.weighted = (self.design.T @ sparse.diags_array(weights)).tocsr()
        self.gram = self.weighted @ self.design

    def _residuals(self, column: Floats) -> Floats:
        centred = column - np.average(column, weights=self.weights)
        length = np.sqrt(self.weights @ centred**2)
        steps = 100 * self.gram.shape[0]
        effects, failed = cg(
            self.gram, self.weighted @ centred, rtol=0, atol=_PRECISION * length, maxiter=steps
        )
        if failed:
            raise ValueError("The fixed effects could not be removed: they are nearly collinear.")
        residuals = centred - self.design @ effects
        return residuals * (np.sqrt(self.weights @ residuals**2) > ABSORBED * length)

    def __call__(self, matrix: Floats) -> Floats:
        residuals = np.zeros(matrix.shape)
        for index in np.flatnonzero(np.ptp(matrix, axis=0)):
            residuals[:, index] = self._residuals(matrix[:, index])
        return residuals
