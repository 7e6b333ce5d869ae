"""Linear mixed models by restricted maximum likelihood, for their residuals.

The random effects are Lambda u with u standard normal times the residual deviation; `theta` lists
the lower triangles of Lambda's blocks. Given theta, the fit is one sparse penalised least squares
(Bates, Maechler, Bolker and Walker 2015).
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize, minimize_scalar
from scipy.sparse.linalg import splu

from pyrfa.arrays import Floats
from pyrfa.average.fixed_effects import unit_columns
from pyrfa.average.groups import GroupTerm, joint_design

_SMALLEST_THETA, _LARGEST_THETA = 1e-4, 1e4
_DENSE_UP_TO = 100  # effects, for which sparse products are all overhead


def _factorise(matrix: Any) -> Any:
    options = {"SymmetricMode": True}
    return splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)


def _settled(theta: Floats) -> Floats:
    """A variance at its bound must be exactly zero: a forest would split on any trace of it."""
    return np.clip(theta, -_LARGEST_THETA, _LARGEST_THETA) * (np.abs(theta) > _SMALLEST_THETA)


def _independent_columns(design: sparse.csr_array, weights: Floats) -> sparse.csr_array:
    design = unit_columns(design, weights)
    gram = design.T @ sparse.diags_array(weights) @ design
    factors = _factorise(gram + 1e-13 * sparse.eye_array(gram.shape[0]))
    return design[:, np.flatnonzero(factors.U.diagonal()[factors.perm_c] > 1e-7)]


class MixedModel:
    def __init__(self, fixed: list[GroupTerm], random: list[GroupTerm], weights: Floats) -> None:
        self.weights = weights = weights / weights.mean()
        effects, regressors = (
            joint_design(random),
            _independent_columns(joint_design(fixed), weights),
        )
        self.design = sparse.hstack([effects, regressors], format="csr")
        self.weighted = (self.design.T @ sparse.diags_array(weights)).tocsr()
        self.gram = (self.weighted @ self.design).tocsr()
        self.residual_df = len(weights) - regressors.shape[1]
        is_random = np.arange(self.design.shape[1]) < effects.shape[1]
        self.penalty = sparse.diags_array(is_random.astype(np.float64), format="csr")
        self.pattern, self.start = _lambda_pattern(random, regressors.shape[1])
        if len(is_random) <= _DENSE_UP_TO:
            parts = self.gram, self.penalty, self.pattern
            self.gram, self.penalty, self.pattern = (part.toarray() for part in parts)

    def _scaling(self, theta: Floats) -> Any:
        entries = np.concatenate([[0.0], theta, [1.0]])
        if isinstance(self.pattern, np.ndarray):
            return entries[self.pattern]
        scaling = self.pattern.copy()
        scaling.data = entries[self.pattern.data]
        return scaling

    def _system(self, theta: Floats) -> tuple[Any, Any]:
        scaling = self._scaling(theta)
        return scaling, _factorise(scaling.T @ self.gram @ scaling + self.penalty)

    def _centred(self, matrix: Floats) -> Floats:
        return matrix - np.average(matrix, axis=0, weights=self.weights)

    def fit(self, column: Floats) -> Floats:
        """The theta with the highest restricted likelihood."""
        if np.ptp(column) == 0:
            return self.start
        centred = self._centred(column)
        centred /= np.sqrt(self.weights @ centred**2)
        moments = self.weighted @ centred

        def deviance(theta: Floats) -> float:
            scaling, factors = self._system(np.clip(theta, -_LARGEST_THETA, _LARGEST_THETA))
            scaled = scaling.T @ moments
            unexplained = max(1 - scaled @ factors.solve(scaled), 1e-14)
            return np.log(np.abs(factors.U.diagonal())).sum() + self.residual_df * np.log(
                unexplained
            )

        if len(self.start) == 1:
            best = minimize_scalar(
                lambda t: deviance(np.sinh([t])),
                bounds=(0, np.arcsinh(_LARGEST_THETA)),
                options={"xatol": 1e-7},
            )
            return _settled(np.sinh([best.x]))
        simplex = np.vstack([self.start, self.start - 0.5 * np.eye(len(self.start))])
        options = {"xatol": 1e-6, "fatol": 1e-7, "initial_simplex": simplex, "adaptive": True}
        best = minimize(deviance, self.start, method="Nelder-Mead", options=options)
        return _settled(best.x)

    def residuals(self, matrix: Floats, theta: Floats) -> Floats:
        """The columns less their fixed effects and predicted random effects."""
        scaling, factors = self._system(theta)
        centred = self._centred(matrix)
        effects = scaling @ factors.solve(scaling.T @ (self.weighted @ centred))
        return (centred - self.design @ effects) * (np.ptp(matrix, axis=0) > 0)

    def __call__(self, matrix: Floats) -> Floats:
        """Residuals with variances fitted to each column in turn, as RFA does."""
        return np.column_stack([self.residuals(column, self.fit(column)) for column in matrix.T])


def _lambda_pattern(random: list[GroupTerm], n_fixed: int) -> tuple[sparse.csr_array, Floats]:
    """Lambda with each entry's position in theta, from 1; fixed effects get the one after."""
    blocks, start = [], np.empty(0)
    for term in random:
        rows, columns = np.tril_indices(term.values.shape[1])
        block = sparse.coo_array((len(start) + 1 + np.arange(len(rows)), (rows, columns)))
        blocks.append(sparse.kron(sparse.eye_array(term.n_groups, dtype=np.int64), block, "csr"))
        start = np.append(start, rows == columns)
    blocks.append(sparse.eye_array(n_fixed, dtype=np.int64) * (len(start) + 1))
    return sparse.block_diag(blocks, format="csr"), start
