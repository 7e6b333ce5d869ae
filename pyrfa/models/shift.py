"""The linear predictor that all three likelihoods share: regressors times slopes, plus an offset."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, step
from pyrfa.models.linalg import add_multiple, dot

# The lines of `Shift.node`, each with one entry per row of the node.
WEIGHT, OFFSET, PREDICTOR, SLOPE, CURVATURE, SPARE, REGRESSORS = range(7)


class Shift(NamedTuple):
    """The training rows' `regressors` (one per line), offsets and weights, and a node's copy.

    A likelihood writes each row's weighted first derivative in the predictor to the line SLOPE,
    and minus its second to CURVATURE.
    """

    regressors: Floats
    offset: Floats
    weights: Floats
    node: Floats = np.empty((0, 0))

    def with_buffers(self, n_rows: int) -> "Shift":
        return self._replace(node=np.zeros((REGRESSORS + len(self.regressors), n_rows)))


@step
def load_shift(shift: Shift, rows: Ints, counts: Floats) -> None:
    for i in range(len(rows)):
        shift.node[WEIGHT, i] = counts[i] * shift.weights[rows[i]]
        shift.node[OFFSET, i] = shift.offset[rows[i]]
    for j in range(len(shift.regressors)):
        for i in range(len(rows)):
            shift.node[REGRESSORS + j, i] = shift.regressors[j, rows[i]]


@inlined
def predict_shift(node: Floats, size: int, slopes: Floats) -> None:
    for i in range(size):
        node[PREDICTOR, i] = node[OFFSET, i]
    for j in range(len(slopes)):
        add_multiple(node[PREDICTOR], slopes[j], node[REGRESSORS + j], size)


@step
def slope_derivatives(
    node: Floats, size: int, first: int, gradient: Floats, information: Floats
) -> None:
    """Fill the slopes' part of the gradient and of the information's lower triangle."""
    for j in range(len(node) - REGRESSORS):
        regressor = node[REGRESSORS + j]
        gradient[first + j] = dot(node[SLOPE], regressor, size)
        for i in range(size):
            node[SPARE, i] = node[CURVATURE, i] * regressor[i]
        for k in range(j + 1):
            information[first + j, first + k] = dot(node[SPARE], node[REGRESSORS + k], size)


@inlined
def slope_scores(node: Floats, size: int, first: int, out: Floats) -> None:
    for j in range(len(node) - REGRESSORS):
        for i in range(size):
            out[first + j, i] = node[SLOPE, i] * node[REGRESSORS + j, i]
