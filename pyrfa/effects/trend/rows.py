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

_CELLS_PER_BATCH = 1_000_000


def over_atoms(
    work: Callable[[Floats, slice], Result], atoms: Atoms, x: Floats, n_jobs: int | None
) -> Iterator[Result]:
    """Call `work` on the atoms of successive batches of rows; all at once would fill memory."""
    batches = spans(len(x), max(_CELLS_PER_BATCH // len(atoms.shapes), 256)) or [slice(0, 0)]
    return run_batches(lambda batch: work(atoms(x[batch]), batch), batches, n_jobs)


def atom_products(values: Floats, columns: Ints) -> Floats:
    """Columns x rows, before their multipliers."""
    products, pairs = values[columns[:, 1]], np.flatnonzero(columns[:, 2])
    products[pairs] *= values[columns[pairs, 2]]
    return products


class SquaredScores:
    """Adds up each score within independent units, batch by batch, and then their squares."""

    def __init__(self, clusters: Ints | None, n_scores: int) -> None:
        self.clusters = clusters
        self.sums = np.zeros((1 if clusters is None else clusters.max() + 1, n_scores))

    def part(self, scores: Floats, batch: slice) -> tuple[Ints, Floats]:
        """Of scores x rows. Threads may call this; `add` takes the results in order."""
        if self.clusters is None:
            return np.zeros(1, dtype=np.intp), np.einsum("jr,jr->j", scores, scores)[None]
        present, codes = np.unique(self.clusters[batch], return_inverse=True)
        members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
        return present, members @ scores.T

    def add(self, units: Ints, sums: Floats) -> None:
        self.sums[units] += sums

    def total(self) -> Floats:
        return (
            self.sums[0] if self.clusters is None else np.einsum("cj,cj->j", self.sums, self.sums)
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

    def sums(self, atoms: Atoms, columns: Ints, folds: Ints | None = None) -> Sums:
        """Clusters, weights and unequal variances raise a column's noise, as in a sandwich."""
        roots, n_folds = np.sqrt(self.weights), 1 if folds is None else folds.max() + 1
        size, squares = len(columns), SquaredScores(self.clusters, len(columns))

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
        information = np.maximum(np.einsum("fjj->j", grams), 1e-300)
        return Sums(grams, products, np.maximum(squares.total() / information, self.noise))
