"""The terms of the ridge fits: linear, additive splines and pairwise products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.data.covariates import stacked
from pyrfa.nuisance.features import IS_MISSING, NUMBER, LinearCoding, linear_coding

_MAX_SPLINES = 40
_MAX_PRODUCT_TERMS = 24
_MAX_LEVELS_IN_PRODUCTS = 6
# One penalty serves all terms of a fit, so a term's scale sets how hard it is shrunk.
_PRODUCT_SCALE = 0.3
_SPLINE_SCALE = 0.5


def _b_splines(values: Floats, knots: Floats, coefficients: Floats) -> Floats:
    spline = BSpline.construct_fast(np.pad(knots, 3, mode="edge"), coefficients, 3)
    return spline(np.clip(values, knots[0], knots[-1]))


@dataclass(frozen=True)
class Spline:
    """Cubic B-splines of one linear term, recast so that ridge penalises second differences."""

    term: int
    knots: Floats
    projection: Floats


def _make_spline(term: int, values: Floats, n_knots: int) -> Spline:
    knots = np.unique(np.quantile(values, np.linspace(0, 1, n_knots + 2), method="nearest"))
    splines = _b_splines(values, knots, np.eye(len(knots) + 2))
    size, means = splines.shape[1], splines.mean(axis=0)
    covariance = splines.T @ splines / len(values) - np.outer(means, means)
    trend = np.arange(size, dtype=np.float64)
    trend /= np.sqrt(trend @ covariance @ trend)
    curved = np.linalg.pinv(np.diff(np.eye(size), n=2, axis=0))
    curved -= np.outer(trend, trend @ covariance @ curved)
    curved /= np.sqrt(max(np.trace(curved.T @ covariance @ curved), 1e-16))
    projection = _SPLINE_SCALE * np.column_stack([trend, curved])
    return Spline(term, knots, projection - means @ projection)


@dataclass(frozen=True)
class Bases:
    """Expands covariates into all terms: linear ones, then splines, then products."""

    coding: LinearCoding
    splines: list[Spline]
    interacting: Ints

    @property
    def fits(self) -> list[Ints]:
        """The terms of each ridge fit: linear alone, with splines, with products, with both."""
        n_linear = 1 + len(self.coding.sources)
        n_additive = n_linear + sum(spline.projection.shape[1] for spline in self.splines)
        terms = np.arange(n_additive + len(self.interacting) * (len(self.interacting) + 1) // 2)
        fits = [
            terms[:n_linear],
            terms[:n_additive],
            np.r_[:n_linear, n_additive : len(terms)],
            terms,
        ]
        return list({fit.tobytes(): fit for fit in fits}.values())

    def __call__(self, x: Floats) -> Floats:
        standard = self.coding.standardised(x)
        # A rare level's mark keeps its small variance, and so is shrunk more.
        linear = standard * np.where(self.coding.levels == NUMBER, 1, 2 * self.coding.spreads)
        smooth = [_b_splines(standard[:, s.term], s.knots, s.projection) for s in self.splines]
        chosen = np.sqrt(_PRODUCT_SCALE) * standard[:, self.interacting]
        products = [chosen[:, j:] * chosen[:, j, None] for j in range(len(self.interacting))]
        # The zero column keeps a fit possible when no covariate varies.
        return np.hstack([np.zeros((len(x), 1)), linear, *smooth, *products])


def _most_relevant(standard: Floats, terms: Ints, targets: Floats, most: int) -> Ints:
    """Screen by the correlation of a term, or of its square, with any target."""
    if len(terms) <= most:
        return terms
    goals, values = targets - targets.mean(axis=0), standard[:, terms]
    goals /= np.maximum(goals.std(axis=0), 1e-300)
    squares = (values**2 - 1) / np.maximum((values**2).std(axis=0), 1e-8)
    relevance = np.maximum(np.abs(goals.T @ values), np.abs(goals.T @ squares)).max(axis=0)
    return terms[np.sort(np.argsort(relevance)[-most:])]


def make_bases(columns: Sequence[Column], targets: Floats) -> Bases:
    """`targets` only choose among covariates when there are too many for splines or products."""
    coding = linear_coding(columns)
    standard = coding.standardised(stacked(columns))
    is_inner = (standard > standard.min(axis=0)) & (standard < standard.max(axis=0))
    smooth = _most_relevant(standard, np.flatnonzero(is_inner.any(axis=0)), targets, _MAX_SPLINES)
    n_knots = int(np.clip(len(targets) ** (1 / 3) / 2, 2, 12))
    few_levels = np.bincount(coding.sources)[coding.sources] <= _MAX_LEVELS_IN_PRODUCTS
    interacting = np.flatnonzero(few_levels & (coding.levels != IS_MISSING))
    return Bases(
        coding,
        [_make_spline(int(term), standard[:, term], n_knots) for term in smooth],
        _most_relevant(standard, interacting, targets, _MAX_PRODUCT_TERMS),
    )
