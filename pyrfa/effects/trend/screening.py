"""Choosing, among all atoms and products, the columns that the sampler gets to see."""

import math

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.effects.trend.atoms import Atoms, Shape
from pyrfa.effects.trend.priors import column_shapes, covariates_in_use, make_prior
from pyrfa.effects.trend.rows import WorkingRows, over_atoms, tamed
from pyrfa.effects.trend.sampler import Prior

_PAIRED_ATOMS = 50
_MOST_COLUMNS, _MOST_PER_BLOCK = 1200, 250
_STAYS = 0.03


def _paired_atoms(atoms: Atoms, in_use: Ints) -> Ints:
    """Those whose products are candidates. Of too many, covariates in use and lines come first."""
    able = np.flatnonzero(np.isin(atoms.shapes, (Shape.LINE, Shape.BEND)))
    unused = in_use.sum(axis=0)[atoms.sources[able]] == 0
    return np.sort(able[np.argsort(unused, kind="stable")[:_PAIRED_ATOMS]])


def _score_candidates(
    atoms: Atoms, paired: Ints, rows: WorkingRows, n_blocks: int
) -> tuple[Ints, Floats]:
    """Each atom and product with each of the first multipliers, and its chi-squared in the errors."""
    first, second = np.triu_indices(len(paired), 1)
    differ = np.not_equal(atoms.sources[paired[first]], atoms.sources[paired[second]])
    first, second = first[differ], second[differ]

    def work(values: Floats, batch: slice) -> Floats:
        factors, weights, lines = (
            rows.multipliers[:n_blocks, batch],
            rows.weights[batch],
            tamed(values[paired]),
        )
        scores, information = factors * weights * rows.errors[batch], factors**2 * weights
        sums = [(scores, values, lines), (information, values**2, lines**2)]
        return np.array(
            [
                [np.append(a @ row, ((b * row) @ b.T)[first, second]) for row in by]
                for by, a, b in sums
            ]
        )

    scores, information = np.asarray(sum(over_atoms(work, atoms, rows.x, rows.n_jobs)))
    singles = np.arange(len(atoms.shapes))
    pairs = np.array([np.append(singles, paired[first]), np.append(0 * singles, paired[second])]).T
    blocks = np.arange(n_blocks).repeat(len(pairs))
    chi_squared = scores**2 / np.maximum(information * rows.noise, 1e-300)
    return np.column_stack([blocks, np.tile(pairs, (n_blocks, 1))]), chi_squared.ravel()


def choose_columns(
    atoms: Atoms,
    n_old_atoms: int,
    rows: WorkingRows,
    current: Ints,
    inclusion: Floats,
    n_effects: int,
) -> tuple[Ints, Prior]:
    """The guards, the `current` columns that are in use, and the most promising of the others."""
    n_multipliers, n_blocks = len(rows.multipliers), 1 + n_effects
    in_use = covariates_in_use(atoms, current, inclusion, n_multipliers)
    scored, chi_squared = _score_candidates(atoms, _paired_atoms(atoms, in_use), rows, n_blocks)
    guards = np.arange(n_multipliers - 2 * n_effects, n_multipliers)[:, None] * [1, 0, 0]
    sure, is_free = np.vstack([guards, current[inclusion > _STAYS]]), scored[:, 1] > 0
    listed, size = np.vstack([sure, scored[is_free]]), len(atoms.shapes)
    _, first = np.unique(listed @ [size * size, size, 1], return_index=True)
    candidates = listed[first]
    merits = np.append(np.full(len(sure), np.inf), chi_squared[is_free] / 2)[first]
    prior = make_prior(atoms, candidates, in_use, n_effects)
    # A new rule may replace columns that now hide its worth, so its prior is not held against it.
    is_new_rule = (column_shapes(atoms, candidates) >= Shape.STEP) & (
        candidates[:, 1] >= n_old_atoms
    )
    merits += np.where(is_new_rule, 0, np.log(prior.ins / prior.outs)[prior.kinds])
    most = min(n_blocks * min(80 + math.isqrt(len(rows.x)) // 2, _MOST_PER_BLOCK), _MOST_COLUMNS)
    chosen = np.sort(np.argsort(-merits.round(6), kind="stable")[:most])
    return candidates[chosen], prior._replace(kinds=prior.kinds[chosen])
