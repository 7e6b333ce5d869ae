"""Out-of-sample residuals of ridge regressions, for a whole grid of penalties at once."""

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.nuisance.bases import Bases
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
) -> None:
    """Fit from `products` and write the rows' residuals.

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
        centred = terms[block][:, fit] - means[fit]
        residuals = (targets[block] - means[n_terms:])[:, None] - np.tensordot(centred, slopes, 1)
        if own_shares is not None:
            leverage = own_shares[block, None] * (1 + (centred @ vectors) ** 2 @ shrinkage)
            residuals /= np.maximum(1 - leverage, 1e-12)[:, :, None]
        out[block] = residuals


def ridge_residuals(
    bases: Bases, targets: Floats, weights: Floats, folds: Ints | None, n_jobs: int | None
) -> Floats:
    """Fits x rows x penalties x targets. Each row is left out alone, or with its whole fold."""
    targets = targets - targets.mean(axis=0)
    everything = np.arange(len(targets))
    parts = [everything] if folds is None else [everything[folds == f] for f in np.unique(folds)]
    sums = [_sum_products(bases.matrix, targets, weights, rows) for rows in parts]
    total = np.sum(sums, axis=0)
    out = np.empty((len(bases.fits), len(targets), len(PENALTIES), targets.shape[1]))

    def run(job: tuple[int, int]) -> None:
        fit, part = job
        products = total if folds is None else total - sums[part]
        shares = weights / weights.sum() if folds is None else None
        _fill_residuals(
            bases.matrix, bases.fits[fit], targets, products, parts[part], shares, out[fit]
        )

    largest_first = reversed(list(np.ndindex(len(bases.fits), len(parts))))
    list(run_batches(run, [(fit, part) for fit, part in largest_first], n_jobs))
    return out
