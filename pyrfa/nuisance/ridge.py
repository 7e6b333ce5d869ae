"""Out-of-sample residuals of ridge regressions, for a whole grid of penalties at once."""

import copy
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.parallel import run_batches, spans

PENALTIES = 10.0 ** np.array([-9, -7, -5, -4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5, 1, 3])
_ROWS_PER_BLOCK = 4096
_TERMS_PER_ROW = 3  # of a fold, from which `_Path.without` pays


class Rows(Protocol):
    """A matrix, or anything else that gives some of its rows."""

    def __getitem__(self, rows: Ints, /) -> Floats: ...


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
        values, self.vectors = np.linalg.eigh(covariance[np.ix_(fit, fit)])
        self.values = np.maximum(values, 0)
        self.moments = self.vectors.T @ covariance[fit, n_terms:]
        self.shrinkage = 1 / (self.values[:, None] + PENALTIES)
        self.slopes = self._slopes(self.shrinkage, self.moments[:, None])

    def _slopes(self, shrinkage: Floats, moments: Floats) -> Floats:
        """Terms x penalties x targets."""
        return np.tensordot(self.vectors, shrinkage[:, :, None] * moments, 1)

    def without(self, terms: Floats, targets: Floats, shares: Floats) -> "_Path":
        """The fit without some of its rows, which have these `shares` of the weight.

        For few rows, Woodbury's identity is cheaper than another eigendecomposition.
        """
        rotated, other = (terms.take(self.fit, axis=1) - self.means) @ self.vectors, copy.copy(self)
        shrinkage = 1 / (self.values[:, None] + PENALTIES * (1 - shares.sum()))
        shrunk = rotated * np.ascontiguousarray(shrinkage.T)[:, None]
        remainder = np.eye(len(shares)) - (1 + shrunk @ rotated.T) * shares
        pulls = shares[:, None] * np.linalg.solve(
            remainder, targets - self.levels - shrunk @ self.moments
        )
        other.levels = self.levels - pulls.sum(axis=1)
        other.slopes = self._slopes(
            shrinkage, self.moments[:, None] - (rotated.T @ pulls).swapaxes(0, 1)
        )
        return other

    def residuals(self, terms: Floats, targets: Floats, own_shares: Floats | None) -> Floats:
        """Rows x penalties x targets.

        If the fit has seen the rows, `own_shares` is each one's share of the weight, and its influence
        is taken out again in closed form.
        """
        centred = terms.take(self.fit, axis=1) - self.means
        residuals = targets[:, None] - self.levels - np.tensordot(centred, self.slopes, 1)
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


def _solve(
    sums: Floats,
    fits: list[Ints],
    parts: list[Ints],
    terms: Rows,
    targets: Floats,
    weights: Floats,
    n_jobs: int | None,
) -> dict[tuple[int, int], _Path]:
    """Each fit without each of the `parts` in turn; or with all rows, if they are one part."""
    total, shares = sums.sum(axis=0), weights / weights.sum()
    n_terms, largest_first = len(total) - 1 - targets.shape[1], range(len(fits))[::-1]
    least_terms = 0 if len(parts) == 1 else _TERMS_PER_ROW * max(map(len, parts))
    wide = [fit for fit in largest_first if len(fits[fit]) >= least_terms]
    found = run_batches(lambda fit: _Path(total, fits[fit], n_terms), wide, n_jobs)
    whole = dict(zip(wide, found, strict=True))
    if len(parts) == 1:
        return {(fit, 0): path for fit, path in whole.items()}

    def solve(job: tuple[int, int]) -> _Path:
        fit, part = job
        if fit not in whole:
            return _Path(total - sums[part], fits[fit], n_terms)
        rows = parts[part]
        return whole[fit].without(terms[rows], targets[rows], shares[rows])

    jobs = list(product(largest_first, range(len(parts))))
    return dict(zip(jobs, run_batches(solve, jobs, n_jobs), strict=True))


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
    paths = _solve(sums, fits, parts, terms, targets, weights, n_jobs)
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
