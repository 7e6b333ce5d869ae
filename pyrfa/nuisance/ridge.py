"""Out-of-sample residuals of ridge regressions, for a whole grid of penalties at once."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.parallel import run_batches, spans

PENALTIES = 10.0 ** np.array([-9, -7, -5, -4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 3])
_ROWS_PER_BLOCK = 4096


def _ridge_path(gram: Floats, moments: Floats) -> tuple[Floats, Floats, Floats]:
    """The eigenvectors, 1 / (eigenvalue + penalty), and slopes as terms x penalties x targets."""
    values, vectors = np.linalg.eigh(gram)
    shrinkage = 1 / (np.maximum(values, 0)[:, None] + PENALTIES)
    rotated = shrinkage[:, :, None] * (vectors.T @ moments)[:, None, :]
    return vectors, shrinkage, np.tensordot(vectors, rotated, 1)


def _centred(products: Floats) -> tuple[Floats, Floats]:
    """Means and covariances, from sums of products whose first column is the constant."""
    means = products[0, 1:] / products[0, 0]
    return means, products[1:, 1:] / products[0, 0] - np.outer(means, means)


def _sum_products(terms: Floats, targets: Floats, weights: Floats, rows: Ints) -> Floats:
    size = 1 + terms.shape[1] + targets.shape[1]
    products = np.zeros((size, size))
    for span in spans(len(rows), _ROWS_PER_BLOCK):
        block = rows[span]
        joined = np.column_stack([np.ones(len(block)), terms[block], targets[block]])
        joined *= np.sqrt(weights[block])[:, None]
        products += joined.T @ joined
    return products


def _fill_residuals(
    terms: Floats,
    fit: Ints,
    targets: Floats,
    products: Floats,
    rows: Ints,
    own_shares: Floats | None,
    out: Floats,
) -> Floats:
    """Fit from `products`, write the rows' residuals, and return the intercepts and slopes.

    If the fit has seen the rows, `own_shares` is each one's share of the weight, and its influence
    is taken out again in closed form.
    """
    means, covariance = _centred(products)
    n_terms = terms.shape[1]
    vectors, shrinkage, slopes = _ridge_path(
        covariance[np.ix_(fit, fit)], covariance[fit, n_terms:]
    )
    for span in spans(len(rows), _ROWS_PER_BLOCK):
        block = rows[span]
        centred = terms[block].take(fit, axis=1) - means[fit]
        residuals = (targets[block] - means[n_terms:])[:, None] - np.tensordot(centred, slopes, 1)
        if own_shares is not None:
            leverage = own_shares[block, None] * (1 + (centred @ vectors) ** 2 @ shrinkage)
            residuals /= np.maximum(1 - leverage, 1e-12)[:, :, None]
        out[block] = residuals
    coefficients = np.zeros((1 + n_terms, *slopes.shape[1:]))
    coefficients[0] = means[n_terms:] - np.tensordot(means[fit], slopes, 1)
    coefficients[1 + fit] = slopes
    return coefficients


@dataclass(frozen=True)
class RidgeFits:
    residuals: Floats  # fits x rows x penalties x targets
    coefficients: Floats  # fits x (intercept, terms) x penalties x targets

    def combined(self, multiples: Floats) -> "RidgeFits":
        """The fits of one linear combination of the targets, without the last axis."""
        return RidgeFits(self.residuals @ multiples, self.coefficients @ multiples)


def ridge_fits(
    terms: Floats,
    fits: list[Ints],
    targets: Floats,
    weights: Floats,
    folds: Ints | None,
    n_jobs: int | None,
) -> RidgeFits:
    """Each row is left out alone, or with its whole fold. `fits` lists the terms of each fit."""
    centres, everything = targets.mean(axis=0), np.arange(len(targets))
    targets, shares = targets - centres, weights / weights.sum() if folds is None else None
    parts = [everything] if folds is None else [everything[folds == f] for f in np.unique(folds)]
    sums = [_sum_products(terms, targets, weights, rows) for rows in parts]
    total = np.sum(sums, axis=0)
    residuals = np.empty((len(fits), len(targets), len(PENALTIES), targets.shape[1]))
    coefficients = np.zeros((len(fits), 1 + terms.shape[1], *residuals.shape[2:]))

    def run(job: tuple[int, int]) -> Floats:
        fit, part = job
        products = total if folds is None else total - sums[part]
        return _fill_residuals(
            terms, fits[fit], targets, products, parts[part], shares, residuals[fit]
        )

    largest_first = list(product(reversed(range(len(fits))), range(len(parts))))
    for (fit, _), found in zip(largest_first, run_batches(run, largest_first, n_jobs), strict=True):
        coefficients[fit] += found / len(parts)
    coefficients[:, 0] += centres
    return RidgeFits(residuals, coefficients)
