import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression

import pyrfa
from pyrfa import datasets, ports
from tests.frames import COVARIATES, mixed

FORMULA = f"y ~ w + {COVARIATES}"
DOORS = {
    "ours": lambda data, treatment="w", **k: pyrfa.rfa(
        f"y ~ {treatment} + {COVARIATES}", data, **k
    ),
    "2020": lambda data, treatment="w", **k: ports.rfa(
        f"y ~ {treatment} + {COVARIATES}", data, **k
    ),
    "0.2": lambda data, treatment="w", **k: ports.rfa(
        f"y ~ {treatment}", data, covariates=COVARIATES, **k
    ),
}
each_door = pytest.mark.parametrize("rfa", DOORS.values(), ids=DOORS)


def assert_near_truth(fit, truth):
    assert abs(fit.ate - truth) < 3 * fit.std_error


def test_gerber_green_imai():
    formula = "VOTED98 ~ PHN.C1 + AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY + WARD"
    fit = pyrfa.rfa(formula, datasets.gerber_green_imai(), random_state=1)
    # RFA's author reports 0.0828, with an error of 0.0282.
    assert (fit.ate, fit.std_error) == pytest.approx((0.0828, 0.0282), abs=0.005)
    assert fit.bootate.shape == (999,)
    assert fit.bootate.std() == pytest.approx(fit.std_error, rel=0.1)
    assert "PHN.C1 = 1 against the reference 0" in fit.summary()


def test_stacking_removes_the_bias_of_rs_procedure():
    data, _ = datasets.nie_wager("C", 5000, random_state=0)
    assert_near_truth(pyrfa.rfa("y ~ w + .", data, random_state=0), 1)
    plain = ports.rfa("y ~ w", data, covariates="~ .", num_trees=100, random_state=0)
    assert plain.ate < pyrfa.rfa("y ~ w + .", data, random_state=0).ate - 0.04


def test_both_call_forms_agree():
    first = pyrfa.rfa(FORMULA, mixed(), random_state=0)
    assert (
        pyrfa.rfa("y ~ w", mixed(), covariates=f"~ {COVARIATES}", random_state=0).ate == first.ate
    )


def test_adding_an_effect_shifts_the_estimate_by_just_that():
    data = mixed()
    before, after = (
        pyrfa.rfa(FORMULA, d, random_state=0) for d in (data, data.assign(y=data.y + 100 * data.w))
    )
    assert (after.ate - 100, after.std_error) == pytest.approx(
        (before.ate, before.std_error), abs=1e-8
    )


@each_door
def test_units_do_not_matter(rfa):
    data = mixed()
    scaled = data.assign(y=1e-7 * data.y, x1=2.0**40 * data.x1, dose=1e6 * data.dose)
    assert rfa(scaled, "dose", random_state=0).ate == pytest.approx(
        1e-13 * rfa(data, "dose", random_state=0).ate, rel=1e-8, abs=0
    )


@each_door
def test_one_seed_fixes_everything(rfa):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    fits = [rfa(mixed(), random_state=3, n_jobs=jobs, num_trees=60) for jobs in (1, 2, 100)]
    for fit in [*fits[1:], pickle.loads(pickle.dumps(fits[0]))]:
        assert_array_equal(fit.residuals, fits[0].residuals)
        assert_array_equal(fit.bootate, fits[0].bootate)
        assert fit.summary() == fits[0].summary()
    assert rfa(mixed(), num_trees=60).ate != fits[0].ate
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@each_door
def test_a_treatment_as_text_or_bool_is_the_same(rfa):
    data = mixed().assign(text=lambda d: d["arm"].astype(str), truth=lambda d: d["w"] == 1)
    fits = {name: rfa(data, name, random_state=0) for name in ("w", "arm", "text", "truth")}
    assert len({fit.ate for fit in fits.values()}) == 1
    assert "treated against the reference control" in fits["text"].summary()


@each_door
def test_zero_weights_and_missing_outcomes_are_deleted_rows(rfa):
    data, gone = mixed(), np.arange(300) % 7 == 0
    expected = rfa(data[~gone], weights="weight", random_state=0)
    assert rfa(data, weights=data["weight"] * ~gone, random_state=0).ate == expected.ate
    fit = rfa(data.assign(y=data["y"].mask(gone)), weights="weight", random_state=0)
    assert (fit.ate, fit.n_dropped) == (expected.ate, gone.sum())
    assert list(fit.residuals.index) == list(data.index[~gone])
    assert "43 dropped" in fit.summary()


@each_door
def test_weights_choose_whose_effect_is_averaged(rfa):
    data = mixed(3000)
    fit = rfa(data, weights=np.where(data["flag"] == "yes", 1, 0.01), random_state=0, num_trees=80)
    assert fit.ate == pytest.approx(2, abs=0.25)


def test_missing_covariates_are_kept_and_only_the_port_drops_them():
    data = mixed(missing=0.1).assign(empty=np.nan, constant=1.0)
    assert pyrfa.rfa(FORMULA + " + empty + constant", data).n == 300
    assert ports.rfa(FORMULA, data).n == len(data.drop(columns="empty").dropna())


@each_door
def test_rows_that_are_never_out_of_bag_are_counted(rfa):
    fit = rfa(mixed(), num_trees=3, random_state=0)
    assert fit.n_never_out_of_bag > 0 and "never out of bag" in fit.summary()
    assert np.isfinite([fit.ate, fit.std_error, *fit.bootate]).all()
    assert np.isfinite(ports.get_cod(fit, bootsims=10)["std.error"]).all()


def panel(n_units, size, seed=0):
    rng = np.random.default_rng(seed)
    unit, n = np.arange(n_units).repeat(size), n_units * size
    own, x = rng.normal(size=n_units)[unit], rng.normal(size=n)
    w = own + 0.5 * x**2 + rng.normal(size=n)
    y = w + 3 * own + x**2 + rng.normal(size=n)
    return pd.DataFrame({"y": y, "w": w, "x": x, "unit": unit, "time": np.arange(n) % size})


@pytest.mark.parametrize("effects", ["~ unit", "~ factor(unit) + time", "~ (1 | unit)"])
def test_thousands_of_confounding_groups(effects):
    fit = pyrfa.rfa("y ~ w + x", panel(3000, 2), fes_and_res=effects, random_state=0)
    assert_near_truth(fit, 1)
    # Pairs leave 3,000 contrasts, each with unit noise and unit variation in the treatment.
    assert fit.std_error == pytest.approx(3000**-0.5, rel=0.08)


def test_the_port_removes_thousands_of_fixed_effects():
    data = panel(3000, 2)
    fit = ports.rfa("y ~ w", data, covariates="x", fes_and_res="factor(unit)", num_trees=30)
    assert_allclose(
        fit.covmat["x"], (data["x"] - data.groupby("unit")["x"].transform("mean"))[fit.used]
    )


def test_errors_allow_for_the_fixed_effects_as_a_full_regression_does():
    data = panel(60, 3)
    options = {"fes_and_res": "unit", "se_type": "classical", "learner": DummyRegressor()}
    fit, full = pyrfa.rfa("y ~ w + x", data, **options), smf.ols("y ~ w + C(unit)", data).fit()
    assert (fit.ate, fit.std_error, fit.df) == pytest.approx(
        (full.params["w"], full.bse["w"], full.df_resid)
    )


def test_a_factor_that_is_also_the_cluster_is_still_adjusted_for():
    assert_near_truth(
        pyrfa.rfa("y ~ w + x + factor(unit)", panel(50, 20), clusters="unit", random_state=0), 1
    )


def test_a_treatment_given_to_whole_groups_keeps_their_effects_random():
    data = datasets.clustered_trial(random_state=0)
    fit = pyrfa.rfa("y ~ w + .", data, fes_and_res="~ (1 | cluster)", random_state=0)
    assert_near_truth(fit, 1)
    assert fit.se_type == "CR2" and fit.df < 40
    with pytest.raises(ValueError, match="'w' does not vary within the groups"):
        pyrfa.rfa("y ~ w + .", data, fes_and_res="~ cluster")


@each_door
def test_a_users_learner_is_cross_fitted_and_seeded(rfa):
    data = mixed(1500)
    assert_near_truth(rfa(data, learner=LinearRegression(), random_state=0), 1.5)
    memoriser = ExtraTreesRegressor(3)
    first, second = (rfa(data, learner=memoriser, random_state=0) for _ in range(2))
    assert first.ate == second.ate and first.r_squared["predictor"] < 0.2


@each_door
def test_importance(rfa):
    importance = ports.get_importance(rfa(mixed(800), importance="permutation", random_state=0))
    assert list(importance.set_index("term").idxmax()) == ["x1", "x1"]
    with pytest.raises(ValueError, match="no importance"):
        ports.get_importance(rfa(mixed()))


def test_the_older_versions_summary_is_two_sided_unless_asked():
    fit, as_r = (DOORS["2020"](mixed(), "dose", random_state=0, r_quirks=q) for q in (False, True))
    assert fit.std_error == fit.bootate.std(ddof=1)
    assert fit.p_value == pytest.approx(2 * as_r.p_value)
    assert list(ports.summary_rfa(fit)) == [
        "estimate",
        "std.error",
        "statistic",
        "p.value",
        "stars",
    ]


def test_plots():
    data = mixed().rename(columns={"w": "cost_$a^$"})
    older, newer = (DOORS[door](data, "`cost_$a^$`", random_state=0) for door in ("2020", "0.2"))
    histogram, coefficient = ports.plot_rfa(older), ports.plot_rfa(newer, "calls")
    assert sum(bar.get_height() for bar in histogram.patches) == 999
    assert_allclose(coefficient.lines[1].get_xdata(), newer.conf_int())
    for ax in (histogram, coefficient):
        ax.figure.canvas.draw()
        assert "reference 0" in ax.get_xlabel()
    plt.close("all")
