"""The trend's parts, each beside a slow and obvious twin."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import invgamma

from pyrfa.data.columns import Column
from pyrfa.effects.trend.atoms import Shape, additive_atoms
from pyrfa.effects.trend.curves import broken_lines
from pyrfa.effects.trend.posterior import sceptical_share
from pyrfa.effects.trend.rows import WorkingRows, atom_products
from pyrfa.effects.trend.sampler import SLAB_DF, Prior, find_partners, sample
from pyrfa.effects.trend.search import with_index_curves
from pyrfa.trees.streams import as_seed


def exact_posterior(gram, products, ins, outs, openness, size):
    """Every model in turn, with the slab's variance integrated over its quantiles."""
    slabs = invgamma.ppf((np.arange(400) + 0.5) / 400, SLAB_DF / 2, scale=SLAB_DF * size**2 / 2)
    total, mean, inclusion = 0, 0, 0
    for chosen in map(np.array, product([False, True], repeat=len(gram))):
        k = np.arange(chosen.sum())
        prior = np.prod((k + ins) / (outs - k) * (k + openness) / (k + 1))
        for slab in slabs:
            precision = gram[np.ix_(chosen, chosen)] + np.eye(len(k)) / slab
            values = np.zeros(len(gram))
            values[chosen] = np.linalg.solve(precision, products[chosen])
            weight = (
                prior * np.exp(products @ values / 2) / np.sqrt(np.linalg.det(slab * precision))
            )
            total, mean, inclusion = (
                total + weight,
                mean + weight * values,
                inclusion + weight * chosen,
            )
    return mean / total, inclusion / total


def test_the_sampler_draws_from_the_posterior():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 4))
    x[:, 1] = x[:, 0] + 0.3 * x[:, 1]
    gram, products = x.T @ x, x.T @ (0.4 * x[:, 0] - 0.2 * x[:, 3] + rng.normal(size=60))
    ins, outs, openness, size = 0.7, 5.0, 0.3, 0.4
    prior = Prior(
        np.zeros(4, int), np.zeros(1, int), *np.array([[openness], [ins], [outs], [size]])
    )
    partners = find_partners(gram)
    assert partners[0, 0] == 1
    draws = sample(gram, products, np.ones(4), partners, prior, np.zeros(4), 200_000, as_seed(0))
    mean, inclusion = exact_posterior(gram, products, ins, outs, openness, size)
    assert inclusion.min() > 0.1 and inclusion.max() < 0.9
    assert_allclose(draws.mean(axis=0), mean, atol=0.004)
    assert_allclose((draws != 0).mean(axis=0), inclusion, atol=0.01)


def test_a_covariates_atoms_are_orthonormal_and_stay_level_beyond_its_range():
    x = np.random.default_rng(0).lognormal(size=(500, 1))
    atoms = additive_atoms([Column("x", x[:, 0])])
    assert list(atoms.shapes[:4]) == [Shape.CONSTANT, Shape.LINE, Shape.BEND, Shape.WIGGLE]
    assert_allclose(atoms(x) @ atoms(x).T / 500, np.eye(len(atoms.shapes)), atol=1e-6)
    assert_allclose(atoms(np.array([[1e6]])), atoms(x.max(keepdims=True)))


@pytest.mark.parametrize("clustered", [False, True])
def test_sums_are_those_of_least_squares_and_its_sandwich(clustered, monkeypatch):
    monkeypatch.setattr("pyrfa.effects.trend.rows._CELLS_PER_BATCH", 1)
    rng, n = np.random.default_rng(0), 700
    x, (dose, response, errors) = rng.normal(size=(n, 2)), rng.normal(size=(3, n))
    weights, units = rng.uniform(1, 2, n), rng.integers(30, size=n) if clustered else np.arange(n)
    atoms, multipliers = (
        additive_atoms([Column(c, v) for c, v in zip("ab", x.T, strict=True)]),
        np.array([0 * dose + 1, dose + x[:, 0]]),
    )
    columns, folds = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 2], [1, 3, 0]]), units % 3
    rows = WorkingRows(
        x, multipliers, response, errors, weights, 1e-9, units if clustered else None, 2
    )
    sums = rows.sums(atoms, columns, 2, folds)
    design = (atom_products(atoms(x), columns) * multipliers[columns[:, 0]]).T
    weighted = design.T * weights * (folds == 1)
    assert_allclose(sums.grams[1], weighted @ design)
    assert_allclose(sums.products[1], weighted @ response)
    roots = np.sqrt(weights)[:, None]
    left = (
        design[:, 2:]
        - design[:, :2] @ np.linalg.lstsq(design[:, :2] * roots, design[:, 2:] * roots)[0]
    )
    scores = np.array(
        [(weights * errors)[units == unit] @ left[units == unit] for unit in set(units)]
    )
    assert_allclose(sums.noise[2:], (scores**2).sum(axis=0) / (weights @ left**2))


def test_a_share_needs_evidence():
    noise = np.tile([-1.0, 1.0], 5000)
    assert sceptical_share(noise, 1000) < 0.03
    assert sceptical_share(noise + 0.6, 10_000) == pytest.approx(0.6, abs=0.01)
    assert sceptical_share(0 * noise, 0.0) == 0


def test_broken_lines_are_numpys_interpolation():
    rng = np.random.default_rng(0)
    knots, values = np.sort(rng.normal(size=9)), rng.normal(size=(3, 9))
    index = np.append(3 * rng.normal(size=200), knots)
    expected = [np.interp(index, knots, line) for line in values]
    assert_allclose(broken_lines(index, knots, values), expected, atol=1e-13)


def test_the_simplest_atoms_are_those_up_to_the_bends():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(300, 2)), np.arange(300) % 8, np.arange(300) % 2])
    columns = [Column("", values) for values in x.T]
    columns[2] = Column("", x[:, 2], "factor", tuple("abcdefgh"))
    atoms = with_index_curves(additive_atoms(columns), x, x[None, :, 0] + x[:, 1])
    assert Shape.INDEX_BEND in atoms.shapes
    assert_allclose(atoms.simplest()(x), atoms(x)[atoms.shapes <= Shape.BEND])
