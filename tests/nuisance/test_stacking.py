import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import pyrfa
from pyrfa.data.columns import Column
from pyrfa.nuisance.blending import blend_weights, sceptical_shares
from pyrfa.nuisance.crossfit import LEARNER_FOLDS, assign_folds, cross_fit
from pyrfa.nuisance.ridge import PENALTIES, ridge_fits
from pyrfa.nuisance.stacking import Stack
from pyrfa.trees.streams import as_seed
from tests.frames import mixed


@pytest.mark.parametrize("folds", [None, np.arange(40) % 4], ids=["rows", "folds"])
def test_ridge_residuals_equal_refitting_without_the_rows(folds):
    rng = np.random.default_rng(0)
    x, y, weights = (
        rng.normal(1, 1, size=(40, 6)),
        rng.normal(3, 1, size=(40, 1)),
        rng.uniform(0.5, 2, 40),
    )
    ours = ridge_fits(x, [np.arange(4)], y, weights, folds, 2).residuals[0, :, 8, 0]
    parts = np.arange(40) if folds is None else folds
    for part in np.unique(parts):
        held = parts == part
        penalty = PENALTIES[8] * (weights if folds is None else weights[~held]).sum()
        ridge = Ridge(penalty).fit(x[~held, :4], y[~held, 0], weights[~held])
        assert_allclose(ours[held], y[held, 0] - ridge.predict(x[held, :4]))


@pytest.mark.parametrize("n_terms", [20, 70])
def test_taking_a_fold_out_of_a_ridge_fit_equals_fitting_without_it(n_terms, monkeypatch):
    rng, folds = np.random.default_rng(0), np.arange(50) % 10
    x, y = rng.normal(size=(50, n_terms)), rng.normal(3, 1, size=(50, 2))
    arguments = x, [np.arange(2), np.arange(n_terms)], y, rng.uniform(0.5, 2, 50), folds, 2
    taken_out = ridge_fits(*arguments)
    monkeypatch.setattr("pyrfa.nuisance.ridge._TERMS_PER_ROW", 1000)
    refitted = ridge_fits(*arguments)
    assert_allclose(taken_out.residuals, refitted.residuals, atol=1e-4)
    assert_allclose(taken_out.residuals[:, :, 3:], refitted.residuals[:, :, 3:], atol=1e-9)
    assert_allclose(taken_out.coefficients[:, :, 3:], refitted.coefficients[:, :, 3:], atol=1e-9)


def test_the_blend_is_the_best_point_of_the_simplex():
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=(200, 1)) + rng.normal(size=(200, 4)) * [0.3, 0.5, 0.4, 0]
    residuals[:, 3] = 3 * residuals[:, 0]
    best = minimize(
        lambda point: np.mean((residuals @ point) ** 2),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda point: point.sum() - 1},
        tol=1e-14,
    )
    assert_allclose(blend_weights(1e-7 * residuals, np.ones(200)), best.x, atol=1e-5)


def stack_error(columns, target, clusters=None):
    residuals = Stack(columns, target[:, None], None, clusters, 2).residuals(
        target[:, None], as_seed(0)
    )[0]
    return np.mean(residuals.values**2)


def test_cluster_noise_is_not_predicted_from_the_clusters_own_rows():
    rng = np.random.default_rng(0)
    clusters = np.arange(600) // 10
    x, noise = rng.normal(size=(2, 60))[:, clusters]
    assert stack_error([Column("x", x)], noise) < 0.1 * noise.var()
    assert stack_error([Column("x", x)], noise, clusters) > 0.8 * noise.var()


def test_among_few_clusters_only_a_clear_gain_is_trusted():
    rng = np.random.default_rng(0)
    clusters = np.arange(400) // 10
    x, noise = rng.normal(size=(2, 40))[:, clusters]
    lucky = np.column_stack([noise, noise + 0.5 * rng.normal(size=40)[clusters] - 0.15 * noise])
    shares = blend_weights(lucky, np.ones(400))
    assert shares[1] > 0.1
    assert_allclose(sceptical_shares(shares, lucky, np.ones(400), clusters), [1, 0])
    assert stack_error([Column("x", x)], np.abs(x) + 0.05 * noise, clusters) < 0.2 * np.abs(x).var()


def test_being_missing_is_information():
    x = np.random.default_rng(0).normal(size=500)
    hidden = np.arange(500) % 3 == 0
    assert stack_error([Column("x", np.where(hidden, np.nan, x))], np.where(hidden, 5, x)) < 0.01


def test_cross_fitting_holds_out_whole_clusters():
    rng = np.random.default_rng(0)
    x, y, clusters = rng.normal(size=(60, 2)), rng.normal(size=60), np.arange(60) // 4
    folds = assign_folds(60, clusters, LEARNER_FOLDS, as_seed(0))
    assert (folds.reshape(15, 4) == folds[::4, None]).all()
    held = folds == 0
    for learner, target in [(LinearRegression(), y), (LogisticRegression(), (y > 0) * 1.0)]:
        ours = cross_fit(learner, x, target, None, clusters, as_seed(0))
        fit = learner.fit(x[~held], target[~held])
        expected = (
            fit.predict_proba(x[held])[:, 1] if hasattr(fit, "classes_") else fit.predict(x[held])
        )
        assert_allclose(ours[held], expected)


def test_terms_on_demand_give_the_same_estimate(monkeypatch):
    def estimate():
        return pyrfa.rfa("y ~ w + x1 + x2 + site", mixed(), num_trees=20, random_state=1).ate

    held = estimate()
    monkeypatch.setattr("pyrfa.nuisance.stacking._MOST_CELLS_HELD", 0)
    assert estimate() == pytest.approx(held, rel=1e-10)
