"""Sampling plans for test-based forests: subsamples, the bootstrap, honesty, or given samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.checks import flag, proportion, whole_number
from pyrfa.limits import MAX_TREES, require_at_most, require_memory
from pyrfa.trees.sampling import Sampler, Samples, make_sampler, samples_from_counts, split_draws

_BYTES_PER_MEMBER = 10


class SamplingPlan(Protocol):
    @property
    def n_trees(self) -> int: ...

    @property
    def is_honest(self) -> bool: ...

    def samples(self, batch: slice, streams: Ints) -> tuple[Samples, Samples | None]:
        """The rows that grow each tree and, if it is honest, those held back for its leaves."""


@dataclass(frozen=True)
class GivenSamples:
    counts: Ints  # trees x rows
    is_honest = False

    @property
    def n_trees(self) -> int:
        return len(self.counts)

    def samples(self, batch: slice, streams: Ints) -> tuple[Samples, None]:
        return samples_from_counts(self.counts[batch]), None


def all_rows(n_rows: int) -> GivenSamples:
    """The plan of a single tree."""
    return GivenSamples(np.ones((1, n_rows), dtype=np.int64))


def given_samples(inbag: Any, n_rows: int) -> GivenSamples:
    """From a rows x trees matrix of counts."""
    counts = np.asarray(inbag, dtype=np.float64)
    if counts.ndim != 2 or len(counts) != n_rows or counts.size == 0:
        raise ValueError(
            f"inbag must have one row for each of the {n_rows} rows and one column per tree; "
            f"its shape is {counts.shape}."
        )
    if not np.isfinite(counts).all() or (counts < 0).any() or (counts != counts.round()).any():
        raise ValueError("inbag must hold counts: whole numbers from 0.")
    return GivenSamples(np.ascontiguousarray(counts.T, dtype=np.int64))


@dataclass(frozen=True)
class RandomSamples:
    n_trees: int
    sampler: Sampler
    growing_size: int | None  # how many of the drawn units grow an honest tree

    @property
    def is_honest(self) -> bool:
        return self.growing_size is not None

    def samples(self, batch: slice, streams: Ints) -> tuple[Samples, Samples | None]:
        draws = self.sampler.draw(streams, batch.stop - batch.start)
        if self.growing_size is None:
            return self.sampler.rows(draws), None
        growing, held_back = split_draws(draws, self.growing_size, streams)
        return self.sampler.rows(growing), self.sampler.rows(held_back)


def random_samples(
    n_rows: int,
    ntree: int,
    fraction: float | Sequence[float],
    replace: bool,
    probabilities: Floats | None = None,
    clusters: Ints | None = None,
) -> RandomSamples:
    """Two fractions make the trees honest: the first grows them, the second fills their leaves."""
    fractions = [proportion("fraction", value) for value in np.ravel(fraction).tolist()]
    if len(fractions) not in (1, 2) or sum(fractions) > 1 + 1e-12:
        raise ValueError(f"fraction must be one number, or two with a sum up to 1; got {fraction}.")
    if flag("replace", replace) and len(fractions) == 2:
        raise ValueError("Honest trees (two fractions) need replace=False.")
    share = 1.0 if replace else min(sum(fractions), 1.0)
    sampler = make_sampler(n_rows, share, replace, probabilities, clusters)
    growing_size = int(fractions[0] * sampler.n_units) if len(fractions) == 2 else None
    if growing_size is not None and not 0 < growing_size < sampler.size:
        raise ValueError(f"There are too few rows or clusters for honest fractions of {fraction}.")
    require_at_most(MAX_TREES, whole_number("ntree", ntree), "trees")
    n_bytes = _BYTES_PER_MEMBER * ntree * n_rows * share
    require_memory(n_bytes, f"{ntree:,} trees on {n_rows:,} rows", "Lower ntree or fraction.")
    return RandomSamples(int(ntree), sampler, growing_size)
