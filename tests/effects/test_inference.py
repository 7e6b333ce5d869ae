"""Refined effects, intervals, averages and tests, against simulated truth."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import pyrfa
from pyrfa import datasets
from tests.frames import COVARIATES, mixed

FAMILIES = ["gaussian", "binomial", "poisson", "ordinal", "weibull", "cox"]


def fit(data, family="gaussian", right="w | .", **settings):
    outcome = "Surv(time, status)" if "time" in data else "y"
    return pyrfa.effect_forest(
        f"{outcome} ~ {right}", data, family, **{"ntree": 60, "random_state": 0} | settings
    )


@cache
def setup(name, family="gaussian", n=1600):
    data, truth = datasets.nie_wager(name, n, random_state=0, family=family)
    return fit(data, family), data, truth["effect"]


@pytest.mark.parametrize("family", FAMILIES)
def test_refinement_beats_the_plain_forest_and_its_intervals_hold(family):
    (forest, data, _), (new, truth) = (
        setup("B", family),
        datasets.nie_wager("B", 500, 10, 1, family),
    )
    plain = fit(
        data, family, refine=False, propensity=forest.propensity_, linear_predictor=forest.offset_
    )
    errors = [np.mean((f.predict(new) - truth["effect"]) ** 2) for f in (forest, plain)]
    assert errors[0] < errors[1] / 1.5
    for each in (forest, plain):
        table = each.predict_interval(new)
        assert list(table) == ["estimate", "std_error", "lower", "upper"]
        assert_array_equal(table["estimate"], each.predict(new))
        assert truth["effect"].between(table["lower"], table["upper"]).mean() > 0.9
    assert forest.predict_interval(new)["std_error"].mean() < 0.5 * truth["effect"].std()
    assert forest.test_heterogeneity().p_value < 0.001


@pytest.mark.parametrize("family", FAMILIES)
def test_a_constant_effect_under_confounding(family):
    forest, _, effects = setup("C", family)
    average = forest.average_effect()
    assert abs(average.estimate - effects[0]) < 3 * average.std_error < 0.8 * abs(effects[0])
    assert forest.test_heterogeneity().p_value > 0.01
    assert forest.predict().std() < 0.2


def test_out_of_bag_effects_have_not_seen_their_row():
    data, _ = datasets.nie_wager("B", 300, random_state=0)
    moved = data.assign(y=data["y"] + 3 * (2 * data["w"] - 1) * (data.index % 150 == 0))
    forests = [fit(d, propensity=0.5) for d in (data, moved)]
    rows = data.index % 150 == 0
    in_sample = np.diff([f.predict(data)[rows] for f in forests], axis=0).mean()
    out_of_bag = np.diff([f.predict()[rows] for f in forests], axis=0).mean()
    assert out_of_bag < in_sample


def test_in_a_trial_the_projection_is_that_of_least_squares():
    forest, data, _ = setup("B")
    found = forest.best_linear_projection(["x1", "x3"]).table()
    assert_allclose(found["estimate"], [0.806, 1, 0], atol=0.15)
    ols = sm.formula.ols("y ~ w * (x1 + x3) + x2 + x4 + x5", data).fit(cov_type="HC1")
    assert_allclose(found["std_error"], ols.bse[["w", "w:x1", "w:x3"]], rtol=0.25)
    moved = forest.best_linear_projection("~ I(1e9 * x1 + 3e9) + x3").table()
    assert_allclose(moved["std_error"].iloc[1:] * [1e9, 1], found["std_error"].iloc[1:])
    with pytest.raises(ValueError, match="collinear"):
        forest.best_linear_projection("x1 + I(2 * x1)")


def test_subgroups_by_condition_or_by_values():
    forest, data, effects = setup("B")
    found, inside = forest.average_effect("x1 > 0"), data["x1"] > 0
    assert_allclose(found.estimate, effects.groupby(inside).mean(), atol=0.15)
    for same in (inside, inside.to_numpy(), inside[::-1]):
        assert_allclose(forest.average_effect(same).table(), found.table())
    assert forest.average_effect(data["w"]).estimate.isna().all()
    with pytest.raises(ValueError, match="covariates has no column 'age'"):
        forest.average_effect("age")
    low, high = forest.average_effect().conf_int(0.5)
    assert high - low == pytest.approx(1.349 * forest.average_effect().std_error, rel=1e-3)


def test_clusters_widen_what_they_should():
    data = datasets.clustered_trial(60, 25, random_state=0)
    by_cluster, by_row = fit(data, clusters="cluster"), fit(data.drop(columns="cluster"))
    ols = sm.formula.ols("y ~ w + x1", data).fit(
        cov_type="cluster", cov_kwds={"groups": data["cluster"]}
    )
    assert by_cluster.average_effect().std_error == pytest.approx(ols.bse["w"], rel=0.25)
    assert by_cluster.predict_interval()["std_error"].min() > ols.bse["w"]
    assert by_cluster.test_heterogeneity().p_value > 0.05
    assert by_cluster.predict().std() < by_row.predict().std() / 3


def test_importance_tells_modifiers_from_prognosis():
    table = setup("B")[0].importance()
    assert list(table.index[:2]) == ["x1", "x2"]
    assert table.loc["x1", "effect"] == pytest.approx(1, abs=0.25)
    assert table.loc["x4", "effect"] < 0.02 and table.loc["x4", "prognosis"] > 0.2
    assert "x1" in setup("B")[0].summary().splitlines()[-1]


def test_dependence_calibration_and_balance():
    forest = setup("B")[0]
    assert_allclose(np.diff(forest.partial_dependence("x1", [-1, 1])["w[1]"]), 2, atol=0.25)
    table = forest.calibration(4)
    assert list(table["n"]) == [400] * 4 and table["predicted"].is_monotonic_increasing
    assert ((table["predicted"] - table["estimate"]).abs() < 3 * table["std_error"]).all()
    forest, data, _ = setup("C")
    balance = forest.balance()
    assert balance.loc["x2", "before"] == pytest.approx(data["x2"].corr(data["w"]))
    assert balance["after"].abs().max() < 0.06


def test_several_arms_factors_and_missing_values():
    data = mixed(1500, missing=0.1).assign(y=lambda d: d["y"] + 2 * (d["arms"] == "high"))
    forest = fit(data, right=f"arms | {COVARIATES}", weights="weight")
    assert_allclose(forest.average_effect().estimate, [1.5, 3.5], atol=0.25)
    by_flag = forest.average_effect("flag").estimate
    assert_allclose(by_flag.xs("yes", level=1) - by_flag.xs("no", level=1), 1, atol=0.5)
    assert_array_equal(forest.predict_interval().xs("estimate", axis=1, level=1), forest.predict())
    assert np.ptp(forest.partial_dependence("flag"), axis=0).min() > 0.6
    assert "site[d]" in forest.balance().index and "arms[high]" in forest.summary()


def test_unequal_variances_and_outliers_are_not_taken_for_effects():
    rng = np.random.default_rng(0)
    data = (
        pd.DataFrame(rng.lognormal(size=(1000, 5)))
        .add_prefix("x")
        .assign(w=rng.integers(2, size=1000))
    )
    data["y"] = data["w"] + data["x0"] * rng.normal(size=1000)
    assert np.mean((fit(data).predict(data) - 1) ** 2) < 0.1


def test_the_order_and_names_of_columns_do_not_matter():
    forest, data, _ = setup("D")
    other = data[data.columns[::-1]].rename(columns={"x1": "z"})
    assert_allclose(fit(other).predict(other), forest.predict(data), atol=1e-6)


def test_refitting_forgets_the_last_fit():
    estimator = pyrfa.ModelForest(ntree=20, random_state=0)
    for sign in (1, -1):
        data = mixed()
        estimator.fit(data[["x1", "x2"]], sign * data["y"], data["w"])
        assert sign * estimator.average_effect().estimate > 1
