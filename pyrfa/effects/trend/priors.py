"""What is expected of a trend's columns before the data are seen.

A column is a multiplier times two atoms, of which the second is the constant unless it is a product.
Multiplier 0 is the constant, which makes the prognosis; the next ones are the centred treatments.
"""

from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.effects.trend.atoms import Atoms, Shape
from pyrfa.effects.trend.sampler import Prior

# For each shape: how many columns are expected in the model among those with little, some and
# strong support, and their typical size in units of the noise.
_PROGNOSIS = {
    Shape.CONSTANT: (2.0, 2.0, 2.0, 0.7),
    Shape.LINE: (2.0, 2.0, 2.0, 0.4),
    Shape.LEVEL: (3.0, 3.0, 3.0, 0.2),
    Shape.BEND: (0.5, 0.5, 1.5, 0.2),
    Shape.WIGGLE: (0.2, 0.2, 0.7, 0.1),
    Shape.INDEX_BEND: (1.0, 1.0, 1.0, 0.3),
    Shape.INDEX_WIGGLE: (0.5, 0.5, 0.5, 0.1),
    Shape.PRODUCT: (0.1, 0.3, 1.0, 0.2),
    Shape.BENT_PRODUCT: (0.05, 0.1, 0.5, 0.15),
    Shape.STEP: (0.3, 0.3, 0.3, 0.8),
    Shape.CORNER: (0.3, 0.3, 0.3, 0.8),
    Shape.BOX: (0.3, 0.3, 0.3, 0.8),
}
_EFFECT = {
    Shape.CONSTANT: (1.0, 1.0, 1.0, 1.0),
    Shape.LINE: (0.3, 1.0, 1.0, 0.22),
    Shape.LEVEL: (0.3, 1.0, 1.0, 0.25),
    Shape.BEND: (0.04, 0.06, 0.6, 0.2),
    Shape.WIGGLE: (0.01, 0.02, 0.2, 0.12),
    Shape.INDEX_BEND: (0.06, 0.06, 0.5, 0.3),
    Shape.INDEX_WIGGLE: (0.02, 0.02, 0.15, 0.1),
    Shape.PRODUCT: (0.02, 0.04, 0.3, 0.25),
    Shape.BENT_PRODUCT: (0.01, 0.02, 0.1, 0.2),
    Shape.STEP: (0.005, 0.005, 0.005, 1.0),
    Shape.CORNER: (0.005, 0.005, 0.005, 1.0),
    Shape.BOX: (0.005, 0.005, 0.005, 1.0),
}
_ONE_ARM = 0.8, 0.3
_TABLE = np.array([[table[shape] for shape in Shape] for table in (_PROGNOSIS, _EFFECT)])
_N_SUPPORTS, _IN_USE = 3, 0.35
# A first effect modifier is this much less likely than a further one: many effects are constant.
_OPENNESS = 0.25
# Trees pick a rule from about this many distinct cuts of each covariate, for each of its conditions.
_CUTS = 8


def column_shapes(atoms: Atoms, columns: Ints) -> Ints:
    first, second = atoms.shapes[columns[:, 1]], atoms.shapes[columns[:, 2]]
    product = np.where(np.maximum(first, second) == Shape.LINE, Shape.PRODUCT, Shape.BENT_PRODUCT)
    return np.where(columns[:, 2] > 0, product, first)


def covariates_in_use(atoms: Atoms, columns: Ints, inclusion: Floats, n_multipliers: int) -> Ints:
    """Multipliers x covariates: 2 if the covariate's line or levels are in use, 1 if its bend is.

    The last column stands for atoms that have no single covariate.
    """
    shapes, in_use = (
        column_shapes(atoms, columns),
        np.zeros((n_multipliers, atoms.sources.max() + 2), int),
    )
    for degree, kinds in enumerate([[Shape.BEND], [Shape.LINE, Shape.LEVEL]], start=1):
        used = columns[np.isin(shapes, kinds) & (inclusion > _IN_USE)]
        in_use[used[:, 0], atoms.sources[used[:, 1]]] = degree
    return in_use


def _support(atoms: Atoms, columns: Ints, in_use: Ints) -> Ints:
    """Strong if simpler columns use its covariates in its block; some if they do anywhere.

    A column's own presence never counts in its favour.
    """
    multipliers, first = columns[:, 0], atoms.sources[columns[:, 1]]
    second = np.where(columns[:, 2] > 0, atoms.sources[columns[:, 2]], first)
    shapes, anywhere = column_shapes(atoms, columns), in_use.max(axis=0)
    needed = np.where(shapes == Shape.BEND, 2, 1)
    here = np.array([in_use[multipliers, first], in_use[multipliers, second]]) >= needed
    support = np.maximum(here.sum(axis=0), np.minimum(anywhere[first], anywhere[second]) >= needed)
    is_index = (shapes == Shape.INDEX_BEND) | (shapes == Shape.INDEX_WIGGLE)
    support = np.where(is_index, 2 * (np.count_nonzero(in_use, axis=1) > 1)[multipliers], support)
    is_simplest = (shapes == Shape.LINE) | (shapes == Shape.LEVEL)
    return np.where(is_simplest, (multipliers > 0) & (in_use[0, first] > 0), support)


def make_prior(atoms: Atoms, candidates: Ints, in_use: Ints, n_effects: int) -> Prior:
    """A column's odds fall with the number of candidates like it, also of those never tried."""
    parts = candidates[:, 0], column_shapes(atoms, candidates), _support(atoms, candidates, in_use)
    grid = len(in_use), len(Shape), _N_SUPPORTS
    used, kinds, counts = np.unique(
        np.ravel_multi_index(parts, grid), return_inverse=True, return_counts=True
    )
    multipliers, shapes, supports = np.unravel_index(used, grid)
    is_effect = ((multipliers > 0) & (multipliers <= n_effects)).astype(np.intp)
    rules = float(max(_CUTS * (in_use.shape[1] - 1), 1)) ** (shapes - Shape.STEP + 1) / (
        shapes - Shape.STEP + 1
    ).clip(1)
    outs = counts + np.where(shapes >= Shape.STEP, rules, 1.0)
    ins, sizes = _TABLE[is_effect, shapes, supports], _TABLE[is_effect, shapes, -1]
    return Prior(
        kinds, multipliers, np.where(is_effect, _OPENNESS, 1.0), ins, outs.astype(np.float64), sizes
    )


def with_one_arm_lines(
    prior: Prior, atoms: Atoms, free: Ints, loadings: Floats
) -> tuple[Prior, Floats]:
    """Adds lines that act in one arm alone, which the data show sooner than their two parts.

    Each is a combination of the `free` columns: a row of the second result. `loadings` is arms x
    blocks, what such a line adds to the prognosis and to each effect.
    """
    ties, is_line = [], column_shapes(atoms, free) == Shape.LINE
    for atom in np.unique(free[is_line, 1]):
        parts = np.flatnonzero(is_line & (free[:, 1] == atom))
        if len(parts) == loadings.shape[1]:
            ties.append(loadings @ (np.arange(len(free)) == parts[:, None]))
    combinations = np.vstack([np.empty((0, len(free))), *ties])
    outs = 1.0 + len(loadings) * np.count_nonzero(atoms.shapes == Shape.LINE)
    added: tuple[Any, ...] = (
        [len(prior.ins)] * len(combinations),
        1,
        _OPENNESS,
        _ONE_ARM[0],
        outs,
        _ONE_ARM[1],
    )
    return Prior(
        *(np.append(old, new).astype(old.dtype) for old, new in zip(prior, added, strict=True))
    ), combinations
