"""What is expected of a trend's columns before the data are seen.

A column is a multiplier times two atoms, of which the second is the constant unless it is a product.
Multiplier 0 is the constant, which makes the prognosis; the next ones are the centred treatments.
"""

import numpy as np

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.effects.trend.atoms import NO_SOURCE, Atoms, Shape
from pyrfa.effects.trend.sampler import Prior

# For each shape: how many columns are expected in the model among those with little, some and
# strong support, and their typical size in units of the noise or of the link.
_PROGNOSIS = {
    Shape.CONSTANT: (2.0, 2.0, 2.0, 0.7),
    Shape.LINE: (2.0, 2.0, 2.0, 0.4),
    Shape.LEVEL: (1.0, 1.0, 3.0, 0.2),
    Shape.BEND: (0.5, 0.5, 1.5, 0.2),
    Shape.WIGGLE: (0.2, 0.2, 0.7, 0.1),
    Shape.INDEX_BEND: (1.0, 1.0, 1.0, 0.3),
    Shape.INDEX_WIGGLE: (0.5, 0.5, 0.5, 0.1),
    Shape.PRODUCT: (0.1, 0.3, 1.0, 0.2),
    Shape.STEP: (0.3, 0.3, 0.3, 0.8),
    Shape.CORNER: (0.3, 0.3, 0.3, 0.8),
    Shape.BOX: (0.3, 0.3, 0.3, 0.8),
}
_EFFECT = {
    Shape.CONSTANT: (1.0, 1.0, 1.0, 1.0),
    Shape.LINE: (0.4, 1.2, 1.2, 0.25),
    Shape.LEVEL: (0.2, 0.5, 2.0, 0.25),
    Shape.BEND: (0.04, 0.06, 0.6, 0.2),
    Shape.WIGGLE: (0.01, 0.02, 0.2, 0.12),
    Shape.INDEX_BEND: (0.06, 0.06, 0.5, 0.3),
    Shape.INDEX_WIGGLE: (0.02, 0.02, 0.15, 0.1),
    Shape.PRODUCT: (0.02, 0.04, 0.3, 0.25),
    Shape.STEP: (0.01, 0.01, 0.01, 1.0),
    Shape.CORNER: (0.01, 0.01, 0.01, 1.0),
    Shape.BOX: (0.01, 0.01, 0.01, 1.0),
}
_TABLE = np.array([[table[shape] for shape in Shape] for table in (_PROGNOSIS, _EFFECT)])
_N_SUPPORTS = 3
# A first effect modifier is this much less likely than a further one: many effects are constant.
_OPENNESS = 0.25
# Trees pick a rule from about this many distinct cuts of each covariate, for each of its conditions.
_CUTS = 8


def column_shapes(atoms: Atoms, columns: Ints) -> Ints:
    return np.where(columns[:, 2] > 0, Shape.PRODUCT, atoms.shapes[columns[:, 1]])


def covariates_in_use(atoms: Atoms, columns: Ints, inclusion: Floats, n_multipliers: int) -> Bools:
    """Multipliers x covariates, with a last column for atoms that have no single covariate."""
    expected = np.zeros((n_multipliers, atoms.sources.max() + 2))
    for side in (1, 2):
        np.add.at(expected, (columns[:, 0], atoms.sources[columns[:, side]]), inclusion)
    expected[:, NO_SOURCE] = 0
    return expected > 0.5


def _support(atoms: Atoms, columns: Ints, in_use: Bools) -> Ints:
    """Strong if a column's covariates are used with its multiplier; some if used anywhere."""
    multipliers, first = columns[:, 0], atoms.sources[columns[:, 1]]
    second = np.where(columns[:, 2] > 0, atoms.sources[columns[:, 2]], first)
    shapes, anywhere = column_shapes(atoms, columns), in_use.sum(axis=0) > 0
    here = np.array([in_use[multipliers, first], in_use[multipliers, second]])
    support = np.maximum(here.sum(axis=0), anywhere[first] & anywhere[second])
    is_index = (shapes == Shape.INDEX_BEND) | (shapes == Shape.INDEX_WIGGLE)
    support = np.where(is_index, 2 * (in_use.sum(axis=1) > 1)[multipliers], support)
    # A line's own presence must not count in its favour.
    return np.where(shapes == Shape.LINE, (multipliers > 0) & in_use[0, first], support)


def make_prior(atoms: Atoms, candidates: Ints, in_use: Bools, n_effects: int) -> Prior:
    """A column's odds fall with the number of candidates like it, also of those never tried."""
    parts = candidates[:, 0], column_shapes(atoms, candidates), _support(atoms, candidates, in_use)
    grid = len(in_use), len(Shape), _N_SUPPORTS
    used, kinds, counts = np.unique(
        np.ravel_multi_index(parts, grid), return_inverse=True, return_counts=True
    )
    multipliers, shapes, supports = np.unravel_index(used, grid)
    is_effect = ((multipliers > 0) & (multipliers <= n_effects)).astype(np.intp)
    rules = float(_CUTS * (in_use.shape[1] - 1)) ** (shapes - Shape.STEP + 1) / (
        shapes - Shape.STEP + 1
    ).clip(1)
    outs = counts + np.where(shapes >= Shape.STEP, rules, 1.0)
    ins, sizes = _TABLE[is_effect, shapes, supports], _TABLE[is_effect, shapes, -1]
    return Prior(
        kinds, multipliers, np.where(is_effect, _OPENNESS, 1.0), ins, outs.astype(np.float64), sizes
    )
