"""Residual resamples of the final regression's slope."""

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.average.inference import Line
from pyrfa.compiled import kernel
from pyrfa.trees.streams import Seed, index_below, own_streams

N_RESAMPLES = 999


@kernel
def _redraw(streams: Ints, pool: Floats, weights: Floats, shifts: Floats) -> None:
    for resample in range(len(streams)):
        stream, shift = streams[resample], 0.0
        for weight in weights:
            shift += weight * pool[index_below(stream, len(pool))]
        shifts[resample] = shift


def _resample(line: Line, pool: Floats, weights: Floats, seed: Seed) -> Floats:
    shifts = np.empty(N_RESAMPLES)
    _redraw(own_streams(seed, N_RESAMPLES), pool, weights, shifts)
    return line.estimates[1] + shifts


def pooled_resamples(line: Line, seed: Seed) -> Floats:
    """Each row draws its error from all rows, which assumes equal variances."""
    return _resample(line, line.errors, line.slope_weights, seed)


def wild_resamples(line: Line, clusters: Ints | None, seed: Seed) -> Floats:
    """Each row, or each cluster, keeps its own errors and draws their sign."""
    effects: Floats = line.slope_weights * line.errors
    effects = effects if clusters is None else sum_by(clusters, effects)
    return _resample(line, np.array([-1.0, 1.0]), effects, seed)
