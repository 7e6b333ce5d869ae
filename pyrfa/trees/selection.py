"""Choosing the variable: one test per candidate, of its association with the node's scores."""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.compiled import boolean, inlined, keep_small, step, summing, unsigned
from pyrfa.data.bins import Ranks, rank_columns
from pyrfa.models.linalg import diagonalise, dot
from pyrfa.trees.control import NO_GAIN, TIE, TOLERANCE, Rules
from pyrfa.trees.maximum_test import largest_standardised, log_maximum_cdf
from pyrfa.trees.scores import (
    Extent,
    LevelSums,
    Scores,
    keep_observed,
    largest_level_spread,
    sum_by_value,
)
from pyrfa.trees.streams import is_r_stream, uniform
from pyrfa.trees.tails import Simulation, log_chi_square_cdf

# R stops at larger factors, so its eigenvalue rule is followed up to this size.
R_MAX_LEVELS = 30
# R takes criteria closer than this as equal, which ties all p-values below it.
_SMALLEST_P = 1.5e-154
_BLOCK = 512
NO_TEST = (math.nan, math.nan)


class Inputs(NamedTuple):
    """The covariates of the training rows. `n_levels` is 0 unless a column is an unordered factor."""

    x: Floats
    ranks: Ranks
    n_levels: Ints
    incomplete: Bools


def make_inputs(x: Floats, n_levels: Ints) -> Inputs:
    x = np.require(x, np.float64, ["C", "W"])
    return Inputs(x, rank_columns(x), n_levels, np.isnan(x.sum(axis=0)))


class Tests(NamedTuple):
    """Each column's latest result, NaN if it had no test, and the buffers that tests need."""

    statistics: Floats
    criteria: Floats
    sums: Floats  # per column: of the covariate, of its square, then of its product with each score
    levels: LevelSums
    level_matrices: Floats
    shares: Floats
    simulation: Simulation | None  # None keeps the maximum-type test from being compiled


@inlined
def draw_candidates(rules: Rules, stream: Ints, columns: Ints) -> None:
    """Put `mtry` random columns first, as R's weighted `sample` picks them."""
    n_columns = len(columns)
    for position in range(n_columns):
        columns[position] = position + 1 if position + 1 < n_columns else 0
    if not rules.draws_candidates or (rules.mtry == n_columns and not is_r_stream(stream)):
        return
    for drawn in range(rules.mtry):
        position = drawn + max(math.ceil(uniform(stream) * (n_columns - drawn)) - 1, 0)
        column = columns[position]
        for later in range(position, drawn, -1):
            columns[later] = columns[later - 1]
        columns[drawn] = column


@summing
def _block_sums(
    x: Floats, column: int, origin: float, rows: Ints, counts: Floats, pair: Floats, first: int
) -> tuple[float, float, float, float]:
    """Of the covariate, its square and its products with two scores, for the rows from `first` on."""
    weights, u, v = counts[first:], pair[0, first:], pair[1, first:]
    total = squares = with_u = with_v = 0.0
    for i in range(len(rows)):
        value = x[rows[i], unsigned(column)] - origin
        total += weights[i] * value
        squares += weights[i] * value * value
        with_u += u[i] * value
        with_v += v[i] * value
    return total, squares, with_u, with_v


@step
def column_sums(
    x: Floats, scores: Scores, extent: Extent, raw: bool, columns: Ints, sums: Floats
) -> None:
    """Fill the columns' `sums`, a block of rows at a time so that the block stays in the cache.

    Columns are measured from the first row's value, so a constant one gives exact zeros.
    """
    values = scores.raw if raw else scores.white[: extent.rank + extent.rank % 2]
    for column in columns:
        sums[column].fill(0.0)
    for first in range(0, extent.size, _BLOCK):
        rows = scores.rows[first : min(first + _BLOCK, extent.size)]
        for column in columns:
            origin = x[scores.rows[0], column]
            for k in range(0, len(values), 2):
                block = _block_sums(x, column, origin, rows, scores.counts, values[k:], first)
                if k == 0:
                    sums[column, 0] += block[0]
                    sums[column, 1] += block[1]
                sums[column, k + 2] += block[2]
                sums[column, k + 3] += block[3]


@inlined
def _has_no_variance(spread: float, extent: Extent, rules: Rules) -> bool:
    variance = spread * extent.largest_variance * extent.total / (extent.total - 1)
    return not spread > 0 or (rules.r_bounds and variance < TOLERANCE)


@inlined
def _quadratic_criterion(statistic: float, df: int, rules: Rules) -> float:
    if statistic <= NO_GAIN:
        statistic = 0.0 if rules.exact_scores else NO_GAIN
    return log_chi_square_cdf(statistic, df)


@inlined
def _numeric_test(
    scores: Scores,
    extent: Extent,
    column: int,
    rules: Rules,
    tests: Tests,
    simulation: Simulation | None,
) -> tuple[float, float]:
    sums = tests.sums[column]
    spread = sums[1] - sums[0] ** 2 / extent.total
    if _has_no_variance(spread, extent, rules):
        return NO_TEST
    if simulation is not None:
        statistic = largest_standardised(scores, extent, sums[2:], spread)
        halves = tests.shares[:2]
        halves.fill(0.5)
        return statistic, log_maximum_cdf(
            statistic, scores, extent, halves, boolean(False), simulation
        )
    statistic = 0.0
    for k in range(extent.rank):
        statistic += sums[k + 2] ** 2
    statistic *= (extent.total - 1) / (extent.total * spread)
    return statistic, _quadratic_criterion(statistic, extent.rank, rules)


@step
def _trimmed_level_form(
    spectrum: Floats, counts: Floats, sums: Floats, total: float, matrices: Floats
) -> tuple[float, int]:
    """R's rule: drop eigenvalues that are small among all products of a score's and a level's."""
    keep_small()
    n_levels, covariance, vectors = len(counts), matrices[0], matrices[1]
    for a in range(n_levels):
        for b in range(n_levels):
            covariance[a, b] = counts[a] * ((a == b) - counts[b] / total)
    diagonalise(covariance, vectors, n_levels)
    largest = 0.0
    for a in range(n_levels):
        for variance in spectrum:
            largest = max(largest, covariance[a, a] * variance)
    form, df = 0.0, 0
    for a in range(n_levels):
        for k in range(len(spectrum)):
            if covariance[a, a] * spectrum[k] >= TOLERANCE * largest:
                form += dot(vectors[a], sums[k], n_levels) ** 2 / covariance[a, a]
                df += 1
    return form, df


@step
def _factor_test(
    ranks: Ranks,
    scores: Scores,
    extent: Extent,
    column: int,
    rules: Rules,
    tests: Tests,
    simulation: Simulation | None,
) -> tuple[float, float]:
    keep_small()
    values = scores.raw if rules.maximum_type else scores.white[: extent.rank]
    n_levels = sum_by_value(scores, values, extent.size, ranks, column, tests.levels)
    counts, sums, total = tests.levels.counts[:n_levels], tests.levels.sums, extent.total
    if n_levels < 2 or _has_no_variance(largest_level_spread(counts, total), extent, rules):
        return NO_TEST
    statistic, df = 0.0, extent.rank * (n_levels - 1)
    if simulation is not None:
        shares = tests.shares[:n_levels]
        for level, count in enumerate(counts):
            shares[level] = count / total
            spread = count * (1 - shares[level])
            statistic = max(statistic, largest_standardised(scores, extent, sums[:, level], spread))
        return statistic, log_maximum_cdf(
            statistic, scores, extent, shares, boolean(True), simulation
        )
    if rules.r_bounds and n_levels <= R_MAX_LEVELS:
        spectrum = scores.spectrum[: extent.rank]
        statistic, df = _trimmed_level_form(spectrum, counts, sums, total, tests.level_matrices)
    else:
        for k in range(extent.rank):
            for level in range(n_levels):
                statistic += sums[k, level] ** 2 / counts[level]
    statistic *= (total - 1) / total
    return statistic, _quadratic_criterion(statistic, df, rules)


@step
def test_candidates(
    inputs: Inputs,
    node: Scores,
    whole: Extent,
    observed: Scores,
    candidates: Ints,
    rules: Rules,
    tests: Tests,
) -> None:
    """Fill the candidates' statistics and criteria. `observed` is a buffer."""
    raw, n_tests = rules.maximum_type, 0
    column_sums(inputs.x, node, whole, raw, candidates, tests.sums)
    for position, column in enumerate(candidates):
        scores, extent = node, whole
        if inputs.incomplete[column] and np.isnan(tests.sums[column, 0]):
            scores, extent = observed, keep_observed(node, whole, inputs.ranks, column, observed)
            column_sums(
                inputs.x, scores, extent, raw, candidates[position : position + 1], tests.sums
            )
        if extent.rank == 0:
            result = NO_TEST
        elif inputs.n_levels[column] > 0:
            result = _factor_test(
                inputs.ranks, scores, extent, column, rules, tests, tests.simulation
            )
        else:
            result = _numeric_test(scores, extent, column, rules, tests, tests.simulation)
        tests.statistics[column], tests.criteria[column] = result
        n_tests += not np.isnan(result[0])
    if rules.adjusted:
        for column in candidates:
            tests.criteria[column] *= n_tests


@inlined
def _criterion(tests: Tests, column: int, rules: Rules) -> float:
    statistic, criterion = tests.statistics[column], tests.criteria[column]
    if rules.by_statistic and not np.isnan(statistic):
        return math.log(max(statistic, 2.0**-52))
    return 0.0 if abs(criterion) < _SMALLEST_P else criterion


@inlined
def _differ(a: float, b: float) -> bool:
    return abs(a - b) > TIE * max(abs(a), abs(b))


@inlined
def take_best(tests: Tests, candidates: Ints, rules: Rules) -> int:
    """The best candidate left that passes `mincriterion`, or -1. It is not offered again."""
    best, best_criterion = -1, 0.0
    for column in candidates:
        criterion = _criterion(tests, column, rules)
        if not criterion > rules.log_mincriterion:
            continue
        if best < 0 or _differ(criterion, best_criterion):
            better = best < 0 or criterion > best_criterion
        elif _differ(tests.statistics[column], tests.statistics[best]):
            better = tests.statistics[column] > tests.statistics[best]
        else:
            better = column > best
        if better:
            best, best_criterion = column, criterion
    if best >= 0:
        tests.statistics[best] = tests.criteria[best] = np.nan
    return best
