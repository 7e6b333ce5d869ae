"""Covariates as complete numeric matrices, in the form that each kind of learner needs.

A coding is learnt from the training columns and then applies to any matrix of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.data.covariates import stacked

MAX_INDICATORS = 1000
NUMBER, IS_MISSING = -2, -1
_ROWS_IN_KEY = 1000


@dataclass(frozen=True)
class ForestCoding:
    """Column j is the covariate `sources[j]`, with `stand_ins[j]` where it is missing."""

    sources: Ints
    stand_ins: Floats
    is_factor: Bools

    def __call__(self, x: Floats) -> Floats:
        values = x[:, self.sources]
        return np.ascontiguousarray(np.where(np.isnan(values), self.stand_ins, values))


def _stand_ins(column: Column) -> list[float]:
    """Missing is one more level of a factor. A number enters twice, with it below all and above."""
    if column.kind == "factor" or column.missing.all():
        return [len(column.levels)]
    if not column.missing.any():
        return [float(column.values.mean())]
    low, high = float(np.nanmin(column.values)), float(np.nanmax(column.values))
    margin = (high - low) or abs(high) + 1
    return [low - margin, high + margin]


def order_by_content(columns: Sequence[Column]) -> list[int]:
    """An order for random draws that ignores the columns' names, positions and units."""
    keys = [np.argsort(column.values[:_ROWS_IN_KEY], kind="stable").tolist() for column in columns]
    return sorted(range(len(columns)), key=keys.__getitem__)


def forest_coding(columns: Sequence[Column]) -> ForestCoding:
    order = order_by_content(columns)
    stand_ins = [_stand_ins(columns[j]) for j in order]
    sources = np.repeat(order, list(map(len, stand_ins)))
    is_factor = np.array([column.kind == "factor" for column in columns])[sources]
    return ForestCoding(sources, np.concatenate(stand_ins).astype(np.float64), is_factor)


@dataclass(frozen=True)
class LinearCoding:
    """Term j is the covariate `sources[j]`: its NUMBER, whether it IS_MISSING, or a level's mark."""

    sources: Ints
    levels: Ints
    means: Floats
    spreads: Floats

    def __call__(self, x: Floats) -> Floats:
        """In the covariates' own units, with the mean for a missing number."""
        terms, is_mark = np.ascontiguousarray(x.T[self.sources]), self.levels != NUMBER
        values, levels = terms[is_mark], self.levels[is_mark, None]
        terms[is_mark] = np.where(levels == IS_MISSING, np.isnan(values), values == levels)
        np.copyto(terms, self.means[:, None], where=np.isnan(terms))
        return terms.T

    def standardised(self, x: Floats) -> Floats:
        terms = self(x)
        terms -= self.means
        terms /= self.spreads
        return terms


def _terms_of(column: Column, most_levels: int) -> list[int]:
    if column.missing.all():
        return []
    terms = [NUMBER]
    if column.kind == "factor":
        counts = np.bincount(column.codes[~column.missing])
        terms = np.sort(np.argsort(-counts, kind="stable")[:most_levels]).tolist()
        terms = terms[1:] if len(terms) == 2 else terms
    return [*terms, IS_MISSING] if column.missing.any() else terms


def linear_coding(columns: Sequence[Column]) -> LinearCoding:
    """Terms that are constant are left out. Of very many levels, the commonest get a term."""
    most_levels = MAX_INDICATORS // max(sum(column.kind == "factor" for column in columns), 1) + 2
    terms = [
        (j, level) for j, column in enumerate(columns) for level in _terms_of(column, most_levels)
    ]
    sources, levels = np.array(terms, dtype=np.intp).reshape(-1, 2).T
    x = stacked(columns)
    fills = np.array([np.nanmean(x[:, j]) if level == NUMBER else 0.0 for j, level in terms])
    matrix = LinearCoding(sources, levels, fills, np.ones(len(terms)))(x)
    spreads = matrix.std(axis=0)
    varies = spreads > 1e-14 * np.abs(fills)
    return LinearCoding(
        sources[varies], levels[varies], matrix.mean(axis=0)[varies], spreads[varies]
    )


def dense_matrix(columns: Sequence[Column]) -> Floats:
    return linear_coding(columns)(stacked(columns))
