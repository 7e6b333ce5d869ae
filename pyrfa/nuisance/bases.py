"""The terms of the ridge fits: linear, additive splines and pairwise products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.nuisance.features import MAX_INDICATORS, filled, indicators, informative

_MAX_SPLINES = 40
_MAX_PRODUCT_TERMS = 24
_MAX_LEVELS_IN_PRODUCTS = 6
# One penalty serves all terms of a fit, so a term's scale sets how hard it is shrunk.
_PRODUCT_SCALE = 0.3
_SPLINE_SCALE = 0.5


@dataclass(frozen=True)
class Bases:
    """Every term as a column, and the columns of each ridge fit."""

    matrix: Floats
    fits: list[Ints]


def _standardised(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1)


def spline_terms(values: Floats, n_knots: int) -> Floats:
    """Cubic B-splines on quantile knots, recast so that ridge penalises second differences."""
    knots = np.unique(np.quantile(values, np.linspace(0, 1, n_knots + 2), method="nearest"))
    splines = BSpline.design_matrix(values, np.pad(knots, 3, mode="edge"), 3)
    size = splines.shape[1]
    curved = splines @ np.linalg.pinv(np.diff(np.eye(size), n=2, axis=0))
    trend = _standardised(splines @ np.arange(size, dtype=np.float64))
    curved -= curved.mean(axis=0) + np.outer(trend, trend @ curved / len(trend))
    return np.column_stack([trend, curved / max(np.sqrt(curved.var(axis=0).sum()), 1e-8)])


def _most_relevant(terms: list[Floats], targets: Floats, most: int) -> list[Floats]:
    """Screen by the correlation of a term, or of its square, with any target."""
    if len(terms) <= most:
        return terms
    goals = _standardised(targets)
    relevance = [np.abs(_standardised(np.column_stack([t, t * t])).T @ goals).max() for t in terms]
    return [terms[i] for i in np.sort(np.argsort(relevance)[-most:])]


def _products(terms: list[Floats], n_rows: int) -> Floats:
    first, second = np.triu_indices(len(terms))
    products = np.empty((len(first), n_rows))
    for product, a, b in zip(products, first, second, strict=True):
        np.multiply(_PRODUCT_SCALE * terms[a], terms[b], out=product)
    return products.T


def make_bases(columns: Sequence[Column], targets: Floats) -> Bases:
    """`targets` only choose among covariates when there are too many for splines or products."""
    n_rows = len(targets)
    most_levels = MAX_INDICATORS // max(sum(column.kind == "factor" for column in columns), 1) + 2
    linear: list[Floats] = [np.zeros((n_rows, 1))]
    smooth, interacting = [], []
    for column in informative(columns):
        if column.kind == "factor":
            levels = indicators(column, most_levels)
            linear.append(2 * levels)
            if levels.shape[1] <= _MAX_LEVELS_IN_PRODUCTS:
                interacting += list(_standardised(levels[:, int(levels.shape[1] == 2) :]).T)
            continue
        values = _standardised(filled(column))
        linear.append(values[:, None])
        interacting.append(values)
        if column.missing.any():
            linear.append(np.where(column.missing, 2.0, 0.0)[:, None])
        if len(np.unique(values)) > 2:
            smooth.append(values)
    n_knots = int(np.clip(n_rows ** (1 / 3) / 2, 2, 12))
    smooth = _most_relevant(smooth, targets, _MAX_SPLINES)
    splines = [_SPLINE_SCALE * spline_terms(values, n_knots) for values in smooth]
    products = _products(_most_relevant(interacting, targets, _MAX_PRODUCT_TERMS), n_rows)
    matrix = np.hstack([*linear, *splines, products])
    terms, n_linear = np.arange(matrix.shape[1]), sum(part.shape[1] for part in linear)
    n_additive = len(terms) - products.shape[1]
    fits = [terms[:n_linear], terms[:n_additive], np.r_[:n_linear, n_additive : len(terms)], terms]
    return Bases(matrix, list({fit.tobytes(): fit for fit in fits}.values()))
