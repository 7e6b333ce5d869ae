"""Out-of-sample residuals of ridge regressions, for a whole grid of penalties at once."""

from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.parallel import run_batches, spans

PENALTIES = 10.0 ** np.array([-9, -7, -5, -4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 3])
_ROWS_PER_BLOCK = 4096


class Rows(Protocol):
    """A matrix, or anything else that gives some of its rows."""

    def __getitem__(self, rows: Ints, /) -> Floats: ...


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


def _sum_products(terms: Rows, targets: Floats, weights: Floats, rows: Ints) -> Floats:
    joined = np.column_stack([np.ones(len(rows)), terms[rows], targets[rows]])
    joined *= np.sqrt(weights[rows])[:, None]
    return joined.T @ joined


class _Path:
    """One fit at every penalty, from sums of products of the constant, the terms and the targets."""

    def __init__(self, products: Floats, fit: Ints, n_terms: int) -> None:
        means, covariance = _centred(products)
        self.fit, self.means, self.levels = fit, means[fit], means[n_terms:]
        self.vectors, self.shrinkage, self.slopes = _ridge_path(
            covariance[np.ix_(fit, fit)], covariance[fit, n_terms:]
        )

    def residuals(self, terms: Floats, targets: Floats, own_shares: Floats | None) -> Floats:
        """Rows x penalties x targets.

        If the fit has seen the rows, `own_shares` is each one's share of the weight, and its influence
        is taken out again in closed form.
        """
        centred = terms.take(self.fit, axis=1) - self.means
        residuals = (targets - self.levels)[:, None] - np.tensordot(centred, self.slopes, 1)
        if own_shares is not None:
            leverage = own_shares[:, None] * (1 + (centred @ self.vectors) ** 2 @ self.shrinkage)
            residuals /= np.maximum(1 - leverage, 1e-12)[:, :, None]
        return residuals

    def add_coefficients(self, out: Floats) -> None:
        out[0] += self.levels - np.tensordot(self.means, self.slopes, 1)
        out[1 + self.fit] += self.slopes


@dataclass(frozen=True)
class RidgeFits:
    residuals: Floats  # fits x rows x penalties x targets
    coefficients: Floats  # fits x (intercept, terms) x penalties x targets

    def combined(self, multiples: Floats) -> "RidgeFits":
        """The fits of one linear combination of the targets, without the last axis."""
        return RidgeFits(self.residuals @ multiples, self.coefficients @ multiples)


def ridge_fits(
    terms: Rows,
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
    size = min(_ROWS_PER_BLOCK, len(targets) // 2 + 1)
    blocks = [(k, rows[span]) for k, rows in enumerate(parts) for span in spans(len(rows), size)]
    n_terms = terms[everything[:1]].shape[1]
    sums = np.zeros((len(parts), *[1 + n_terms + targets.shape[1]] * 2))
    found = run_batches(
        lambda block: _sum_products(terms, targets, weights, block[1]), blocks, n_jobs
    )
    for (part, _), products in zip(blocks, found, strict=True):
        sums[part] += products
    seen = sums if folds is None else sums.sum(axis=0) - sums
    largest_first = list(product(reversed(range(len(fits))), range(len(parts))))
    solved = run_batches(
        lambda job: _Path(seen[job[1]], fits[job[0]], n_terms), largest_first, n_jobs
    )
    paths = dict(zip(largest_first, solved, strict=True))
    residuals = np.empty((len(fits), len(targets), len(PENALTIES), targets.shape[1]))
    coefficients = np.zeros((len(fits), 1 + n_terms, *residuals.shape[2:]))

    def fill(block: tuple[int, Ints]) -> None:
        part, rows = block
        inputs = terms[rows], targets[rows], None if shares is None else shares[rows]
        for fit in range(len(fits)):
            residuals[fit, rows] = paths[fit, part].residuals(*inputs)

    list(run_batches(fill, blocks, n_jobs))
    for (fit, _), path in paths.items():
        path.add_coefficients(coefficients[fit])
    coefficients /= len(parts)
    coefficients[:, 0] += centres
    return RidgeFits(residuals, coefficients)
