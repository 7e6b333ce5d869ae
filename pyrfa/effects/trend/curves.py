"""Broken lines in one covariate, or in a weighted sum of several."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from pyrfa.arrays import Floats, Ints, combine_rows
from pyrfa.compiled import kernel


@kernel
def _fill_lines(index: Floats, knots: Floats, values: Floats, pieces: Ints, out: Floats) -> None:
    """Uses up `index`. `pieces` must be zeros. Knots are few, so counting beats a binary search."""
    for knot in knots[1:-1]:
        for i in range(len(index)):
            pieces[i] += index[i] >= knot
    for i in range(len(index)):
        low, high = knots[pieces[i]], knots[1:][pieces[i]]
        index[i] = min(max((index[i] - low) / (high - low), 0.0), 1.0)
    for line in range(len(values)):
        lows, highs = values[line], values[line, 1:]
        for i in range(len(index)):
            out[line, i] = lows[pieces[i]] + index[i] * (highs[pieces[i]] - lows[pieces[i]])


def broken_lines(index: Floats, knots: Floats, values: Floats) -> Floats:
    """Lines x rows: `numpy.interp` for each row of `values`, with one search for all."""
    out = np.empty((len(values), len(index)))
    _fill_lines(index.copy(), knots, values, np.zeros(len(index), dtype=np.uint32), out)
    return out


@dataclass(frozen=True)
class Curves:
    """Broken lines in a weighted sum of the linear `terms`, smoothest first.

    They have unit variance, and are uncorrelated with each other and with that sum.
    """

    terms: Ints
    direction: Floats
    knots: Floats
    values: Floats  # curves x knots

    def __call__(self, lines: Floats) -> Floats:
        index = combine_rows(self.direction, lines[self.terms])
        return broken_lines(index, self.knots, self.values)


def make_curves(lines: Floats, terms: Ints, direction: Floats, most: int) -> Curves:
    index = direction @ lines[terms]
    knots = np.quantile(index, np.linspace(0, 1, 2 * most + 5), method="nearest")
    knots = knots[np.append(True, np.diff(knots) > 1e-6 * np.ptp(knots))]
    if len(knots) < 3:
        return Curves(terms, direction, knots, np.empty((0, len(knots))))
    hats = broken_lines(index, knots, np.eye(len(knots)))
    kinks = np.diff(np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None], axis=0)
    _, shapes = eigh(kinks.T @ kinks, hats @ hats.T / len(index))
    return Curves(terms, direction, knots, np.ascontiguousarray(shapes.T[2 : 2 + most]))
