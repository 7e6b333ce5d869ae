"""The shares in which out-of-sample predictions are blended."""

import numpy as np
from scipy.optimize import nnls

from pyrfa.arrays import Floats, Ints, sum_by

_STANDARD_ERRORS = 1.5


def blend_weights(residuals: Floats, weights: Floats) -> Floats:
    """The point of the simplex that minimises the weighted squares of `residuals @ point`."""
    triangle = np.asarray(np.linalg.qr(residuals * np.sqrt(weights)[:, None], mode="r"))
    triangle /= max(np.linalg.norm(triangle, axis=0).min(), 1e-8 * np.abs(triangle).max(), 1e-300)
    # The loss is homogeneous, so a soft constraint followed by rescaling solves it exactly.
    system = np.vstack([triangle, np.ones(residuals.shape[1])])
    solution, _ = nnls(system, np.append(np.zeros(len(triangle)), 1.0), maxiter=1000)
    return solution / solution.sum()


def sceptical_shares(shares: Floats, residuals: Floats, weights: Floats, clusters: Ints) -> Floats:
    """Shrink a blend toward the linear fit, the first, unless its gain stands out over clusters.

    Among few clusters, the best of many fits is partly luck. That luck adds to an estimate's
    variance, yet makes its residuals, and so its standard error, smaller.
    """
    gains = sum_by(clusters, weights * (residuals[:, 0] ** 2 - (residuals @ shares) ** 2))
    chance = _STANDARD_ERRORS**2 * len(gains) * gains.var()
    trust = 1 - chance / gains.sum() ** 2 if gains.sum() ** 2 > chance else 0.0
    return trust * shares + (1 - trust) * np.eye(len(shares))[0]
