"""A likelihood near a fit, as weighted least squares in a trend's columns, and sums over its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from pyrfa.arrays import Floats, Ints
from pyrfa.effects.trend.atoms import Atoms
from pyrfa.parallel import run_batches, spans

Result = TypeVar("Result")

_CELLS_PER_BATCH, _MOST_ROWS_PER_BATCH = 1_000_000, 5000
_FAR_OUT = 3.0


def over_atoms(
    work: Callable[[Floats, slice], Result], atoms: Atoms, x: Floats, n_jobs: int | None
) -> Iterator[Result]:
    """Call `work` on the atoms of successive batches of rows; all at once would fill memory."""
    size = min(max(_CELLS_PER_BATCH // len(atoms.shapes), 256), _MOST_ROWS_PER_BATCH)
    batches = spans(len(x), size) or [slice(0, 0)]
    return run_batches(lambda batch: work(atoms(x[batch]), batch), batches, n_jobs)


def tamed(values: Floats) -> Floats:
    """A product's factors. Unbounded, one far-out row could be all that it describes."""
    return np.clip(values, -_FAR_OUT, _FAR_OUT)


def atom_products(values: Floats, columns: Ints) -> Floats:
    """Columns x rows, before their multipliers."""
    products, pairs = values[columns[:, 1]], np.flatnonzero(columns[:, 2])
    products[pairs] = tamed(products[pairs]) * tamed(values[columns[pairs, 2]])
    return products


class SquaredScores:
    """Adds up scores within independent units, batch by batch, and then their squares.

    The first `n_fixed` scores belong to parameters that are estimated beside each of the others.
    """

    def __init__(self, clusters: Ints | None, n_scores: int, n_fixed: int) -> None:
        self.clusters, self.n_fixed = clusters, n_fixed
        self.sums = np.zeros((1 + n_fixed if clusters is None else clusters.max() + 1, n_scores))

    def _products(self, scores: Floats) -> Floats:
        return np.vstack([scores[: self.n_fixed] @ scores.T, np.einsum("jr,jr->j", scores, scores)])

    def part(self, scores: Floats, batch: slice) -> tuple[Ints, Floats]:
        """Of scores x rows. Threads may call this; `add` takes the results in order."""
        if self.clusters is None:
            return np.arange(len(self.sums)), self._products(scores)
        present, codes = np.unique(self.clusters[batch], return_inverse=True)
        members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        return present, members @ scores.T

    def add(self, units: Ints, sums: Floats) -> None:
        self.sums[units] += sums

    def variances(self, loadings: Floats) -> Floats:
        """Of each score less `loadings` (fixed x scores) times the fixed ones."""
        products = self.sums if self.clusters is None else self._products(self.sums.T)
        shared = products[:-1]
        return products[-1] + (loadings * (shared[:, : self.n_fixed] @ loadings - 2 * shared)).sum(
            axis=0
        )


class Sums(NamedTuple):
    grams: Floats  # one for each fold
    products: Floats  # folds x columns, with the response
    noise: Floats  # each column's error variance


@dataclass(frozen=True)
class WorkingRows:
    """`errors` are what the fit leaves of the `response`, with variance `noise` / `weights`."""

    x: Floats
    multipliers: Floats  # multipliers x rows
    response: Floats
    errors: Floats
    weights: Floats
    noise: float
    clusters: Ints | None
    n_jobs: int | None

    def sums(self, atoms: Atoms, columns: Ints, n_fixed: int, folds: Ints | None) -> Sums:
        """Clusters, weights and unequal variances raise a column's noise, as in a sandwich."""
        roots, n_folds = np.sqrt(self.weights), 1 if folds is None else folds.max() + 1
        size, squares = len(columns), SquaredScores(self.clusters, len(columns), n_fixed)

        def work(values: Floats, batch: slice) -> tuple[Floats, Floats, Ints, Floats]:
            design = atom_products(values, columns)
            design *= (self.multipliers[:, batch] * roots[batch])[columns[:, 0]]
            response = roots[batch] * self.response[batch]
            parts = [(design, response)]
            if folds is not None:
                masks = (folds[batch] == fold for fold in range(n_folds))
                parts = [(design[:, mask], response[mask]) for mask in masks]
            grams, products = (
                np.array([d @ d.T for d, _ in parts]),
                np.array([d @ r for d, r in parts]),
            )
            design *= roots[batch] * self.errors[batch]
            return grams, products, *squares.part(design, batch)

        grams, products = np.zeros((n_folds, size, size)), np.zeros((n_folds, size))
        for gram, product, units, score in over_atoms(work, atoms, self.x, self.n_jobs):
            grams += gram
            products += product
            squares.add(units, score)
        shared = grams[:, :n_fixed].sum(axis=0)
        loadings = np.linalg.pinv(shared[:, :n_fixed], rcond=1e-12, hermitian=True) @ shared
        loadings[:, :n_fixed] = 0
        information = np.einsum("fjj->j", grams)
        left = np.maximum(
            information - (loadings * shared).sum(axis=0), 1e-6 * information + 1e-300
        )
        return Sums(grams, products, np.maximum(squares.variances(loadings) / left, self.noise))
