"""The regression forest: out-of-bag predictions and variable importance."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.bins import rank_columns
from pyrfa.data.checks import choice, flag, proportion, whole_number
from pyrfa.limits import MAX_TREES, require_at_most
from pyrfa.parallel import spans, spread_batches
from pyrfa.trees.leaves import add_leaf_values, leaves_of
from pyrfa.trees.nodes import Trees, empty_trees, join_trees
from pyrfa.trees.out_of_bag import Grown, add_permutation_losses, add_predictions
from pyrfa.trees.regression_grower import Limits, Patterns, grow_regression_trees, make_workspace
from pyrfa.trees.routing import empty_routes
from pyrfa.trees.sampling import Sampler, make_sampler
from pyrfa.trees.streams import Seed, own_streams

_ROWS_PER_BATCH = 60_000


@dataclass(frozen=True)
class RegressionSettings:
    """ranger's arguments, with its defaults."""

    num_trees: int = 500
    mtry: int | None = None
    min_node_size: int = 5
    min_bucket: int = 1
    max_depth: int | None = None
    replace: bool = True
    sample_fraction: float | None = None
    importance: str = "none"

    def __post_init__(self) -> None:
        for name in ("num_trees", "min_node_size", "min_bucket"):
            whole_number(name, getattr(self, name))
        require_at_most(MAX_TREES, self.num_trees, "trees")
        if self.mtry is not None:
            whole_number("mtry", self.mtry)
        if self.max_depth is not None:
            whole_number("max_depth", self.max_depth, minimum=0)
        choice("importance", self.importance, ("none", "impurity", "permutation"))
        if proportion("sample_fraction", self.fraction) == 1 and not flag("replace", self.replace):
            raise ValueError("With sample_fraction=1 and replace=False no row is ever out of bag.")

    def updated(self, arguments: dict[str, Any]) -> "RegressionSettings":
        known = [field.name for field in fields(self)]
        for name in arguments.keys() - known:
            raise TypeError(f"{name!r} is not supported. The forest takes: {', '.join(known)}.")
        return replace(self, **arguments)

    @property
    def fraction(self) -> float:
        if self.sample_fraction is not None:
            return self.sample_fraction
        return 1.0 if self.replace else 0.632

    def limits(self, n_columns: int, weighted: bool, absent_outcome: float) -> Limits:
        mtry = math.isqrt(n_columns) if self.mtry is None else int(self.mtry)
        if mtry > n_columns:
            raise ValueError(f"mtry is {mtry}, but the forest has only {n_columns} columns.")
        # With weights, a single row can weigh less than 1.
        min_bucket = 0.0 if weighted and self.min_bucket == 1 else float(self.min_bucket)
        max_depth = int(self.max_depth or -1)
        return Limits(mtry, float(self.min_node_size), min_bucket, max_depth, absent_outcome)


@dataclass(frozen=True)
class RegressionTrees:
    trees: Trees
    means: Floats

    def predict(self, x: Floats) -> Floats:
        sums = np.zeros((len(x), 1))
        for batch in spans(len(x), 8192):
            leaves = leaves_of(self.trees, x[batch])
            add_leaf_values(self.trees.starts, leaves, self.means.reshape(-1, 1), sums[batch])
        return sums[:, 0] / self.trees.n_trees


@dataclass(frozen=True)
class OutOfBag:
    """`predictions` is NaN for a row that every tree saw. `forest` is there if it was kept."""

    predictions: Floats
    importance: Floats | None
    forest: RegressionTrees | None


def find_patterns(x: Floats, is_factor: Ints | Bools | None = None) -> Patterns:
    """Merge equal rows of complete covariates. A factor must hold each of 0, 1, ... at least once."""
    ranks = rank_columns(x)
    of_row = np.zeros(len(x), dtype=np.int64)
    for column in np.argsort(-ranks.counts):
        of_row, distinct = pd.factorize(of_row * ranks.counts[column] + ranks.ranks[column])
        if len(distinct) == len(x):
            break
    examples = np.empty(len(distinct), dtype=np.intp)
    examples[of_row] = np.arange(len(x))
    flags = np.zeros(x.shape[1], dtype=bool) if is_factor is None else is_factor > 0
    ranks = ranks._replace(ranks=np.ascontiguousarray(ranks.ranks[:, examples]))
    return Patterns(np.ascontiguousarray(x[examples]), ranks, flags, of_row.astype(np.uint32))


@dataclass(frozen=True)
class _Growing:
    """Grows a batch of trees. Returns their summed predictions, counts and gains, and kept trees."""

    patterns: Patterns
    y: Floats
    weights: Floats
    sampler: Sampler
    limits: Limits
    streams: Ints
    permutes: bool
    keep: bool

    def __call__(self, batch: slice) -> tuple[Floats, Ints, Floats, RegressionTrees | None]:
        patterns, y, streams = self.patterns, self.y, self.streams[batch].copy()
        n_rows, (n_patterns, n_columns) = len(y), patterns.x.shape
        samples = self.sampler.rows(self.sampler.draw(streams, len(streams)))
        max_levels = int((patterns.ranks.counts * patterns.is_factor).max())
        trees = empty_trees(len(streams), n_patterns, max_levels)
        means, gains, work = (
            np.empty(len(trees.nodes)),
            np.zeros(n_columns),
            make_workspace(patterns),
        )
        grow_regression_trees(
            patterns, y, self.weights, samples, self.limits, streams, work, trees, means, gains
        )
        grown, sums, counts = (
            Grown(trees, means, samples),
            np.zeros(n_rows),
            np.zeros(n_rows, np.int64),
        )
        routes, unseen = empty_routes(n_rows), np.empty(n_rows, dtype=np.uint32)
        add_predictions(grown, patterns, routes, unseen, sums, counts)
        if self.permutes:
            gains, x = np.zeros(n_columns), patterns.x[patterns.of_row]
            add_permutation_losses(grown, patterns, y, x, streams, routes, unseen, gains)
        kept = (
            RegressionTrees(trees.trimmed(), means[: trees.starts[-1]].copy())
            if self.keep
            else None
        )
        return sums, counts, gains, kept


def out_of_bag_forest(
    patterns: Patterns,
    y: Floats,
    settings: RegressionSettings,
    seed: Seed,
    n_jobs: int | None = None,
    *,
    weights: Floats | None = None,
    probabilities: Floats | None = None,
    clusters: Ints | None = None,
    absent_outcome: float = np.nan,
    keep: bool = False,
) -> OutOfBag:
    """Grow a forest and predict each row from the trees that saw neither it nor its cluster.

    `weights` enter the squared error; `probabilities` decide how often a row is drawn.
    """
    n_rows, n_columns = len(y), patterns.x.shape[1]
    y = np.array(y, dtype=np.float64)
    limits = settings.limits(n_columns, weights is not None, absent_outcome)
    row_weights = np.ones(n_rows) if weights is None else weights / weights.mean()
    sampler = make_sampler(n_rows, settings.fraction, settings.replace, probabilities, clusters)
    if probabilities is not None and np.count_nonzero(probabilities) < (
        1 if settings.replace else sampler.size
    ):
        raise ValueError("Too few rows have a positive case weight to draw a tree's sample.")
    streams = own_streams(seed, int(settings.num_trees))
    permutes = settings.importance == "permutation"
    run = _Growing(patterns, y, row_weights, sampler, limits, streams, permutes, keep)
    sums, counts, gains = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_columns)
    batches = spans(len(streams), min(max(_ROWS_PER_BATCH // n_rows, 1), 42))
    parts = []
    for batch_sums, batch_counts, batch_gains, part in spread_batches(
        run, batches, n_jobs, "adjusting"
    ):
        sums += batch_sums
        counts += batch_counts
        gains += batch_gains
        parts += [part] if part else []
    predictions = np.divide(sums, counts, out=np.full(n_rows, np.nan), where=counts > 0)
    forest = None
    if keep:
        means = np.concatenate([part.means for part in parts])
        forest = RegressionTrees(join_trees([part.trees for part in parts]), means)
    return OutOfBag(
        predictions, None if settings.importance == "none" else gains / len(streams), forest
    )
