"""Removing fixed effects, of any number of levels, without a dense design."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from pyrfa.arrays import Floats
from pyrfa.average.groups import GroupTerm, joint_design
from pyrfa.parallel import spans

_PRECISION = 1e-13
_COLUMNS_AT_ONCE = 32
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

    def _effects(self, moments: Floats) -> Floats:
        """One run serves all columns: as one block system, they need no more steps than one."""
        gram, shape = self.gram, moments.shape
        system = LinearOperator(
            (moments.size,) * 2, lambda v: (gram @ v.reshape(shape)).ravel(), dtype=np.float64
        )
        tolerance = _PRECISION * np.sqrt(shape[1])
        effects, failed = cg(
            system, moments.ravel(), rtol=0, atol=tolerance, maxiter=100 * shape[0]
        )
        if failed:
            raise ValueError("The fixed effects could not be removed: they are nearly collinear.")
        return effects.reshape(shape)

    def _residuals(self, columns: Floats) -> Floats:
        centred = columns - np.average(columns, axis=0, weights=self.weights)
        lengths = np.sqrt(self.weights @ centred**2)
        centred -= self.design @ (self._effects(self.weighted @ centred / lengths) * lengths)
        return centred * (np.sqrt(self.weights @ centred**2) > ABSORBED * lengths)

    def __call__(self, matrix: Floats) -> Floats:
        residuals, varying = np.zeros(matrix.shape), np.flatnonzero(np.ptp(matrix, axis=0))
        for batch in spans(len(varying), _COLUMNS_AT_ONCE):
            residuals[:, varying[batch]] = self._residuals(matrix.take(varying[batch], axis=1))
        return residuals
