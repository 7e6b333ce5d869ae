import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression

import pyrfa
from pyrfa import datasets, ports
from tests.frames import COVARIATES, mixed

NAMES = COVARIATES.split(" + ")
NEW = mixed(50, seed=9, missing=0.1)


def forest(data, treatment="w", covariates=COVARIATES, **settings):
    settings = {"ntree": 40, "random_state": 0} | settings
    return pyrfa.effect_forest(f"y ~ {treatment} | {covariates}", data, **settings)


def test_centring_removes_confounding():
    data, new = (
        datasets.nie_wager("C", 1600, random_state=0)[0],
        datasets.nie_wager("C", 500, random_state=1)[0],
    )
    errors = {
        centering: np.mean(
            (
                forest(data, covariates=".", centering=centering, ntree=200, refine=False).predict(
                    new
                )
                - 1
            )
            ** 2
        )
        for centering in ("none", "treatment", "robinson")
    }
    assert errors["robinson"] < min(errors["none"] / 1.5, 0.15)
    assert errors["treatment"] < errors["none"]


def test_the_effect_is_the_weighted_fit_of_the_centred_model():
    data = mixed(missing=0.1)
    fit = forest(data, treatment="w + offset(main)", weights="weight", refine=False)
    design = np.column_stack([np.ones(300), data["w"] - fit.propensity_])
    outcome = (data["y"] - data["main"] - fit.offset_).to_numpy()
    for targets in (NEW, None):
        roots = np.sqrt(fit.forest_weights(targets).toarray() * data["weight"].to_numpy())
        expected = [np.linalg.lstsq(design * root[:, None], outcome * root)[0][1] for root in roots]
        assert_allclose(fit.predict(targets), expected)
    assert not fit.forest_weights().diagonal().any()


def test_the_plain_forest_is_the_papers_pmforest():
    data = mixed()
    fit = forest(data, centering="treatment", propensity=data["w"] - data["centred"], refine=False)
    paper = {"minsplit": 2, "minbucket": 14, "lookahead": False, "min_size_group": 7, "mtry": 7}
    port = ports.pmforest(
        f"y ~ centred | {COVARIATES}", data, ntree=40, fraction=0.5, random_state=0, **paper
    )
    assert_array_equal(fit.apply(data), port.apply(data))
    assert_allclose(fit.predict(NEW), ports.pmodel(port, NEW)["centred"])


def test_the_estimator_and_the_formula_agree():
    data = mixed()
    estimator = clone(pyrfa.ModelForest(ntree=40, random_state=0))
    with pytest.raises(NotFittedError):
        estimator.predict(NEW)
    estimator.fit(data[NAMES], data["y"], treatment=data["w"].to_numpy())
    assert_array_equal(
        pickle.loads(pickle.dumps(estimator)).predict(NEW), forest(data).predict(NEW)
    )
    numbers = ["x1", "x2", "count"]
    estimator.fit(data[numbers].to_numpy(), data["y"].to_numpy(), list(data["arm"]))
    expected = forest(data, covariates=" + ".join(numbers)).predict(NEW)
    assert_array_equal(estimator.predict(NEW[numbers].to_numpy()), expected)


def test_threads_and_batches_do_not_change_a_result():
    fits = [forest(mixed(missing=0.1), n_jobs=jobs, ntree=120, mtry=3) for jobs in (1, 2, 500)]
    for fit in fits[1:]:
        assert_array_equal(fit.predict(), fits[0].predict())
        assert_array_equal(
            [fit.predict(NEW[i : i + 1])[0] for i in range(5)], fits[0].predict(NEW)[:5]
        )
    assert fits[0].predict(NEW[:0]).shape == (0,)


@pytest.mark.parametrize("centering", ["none", "robinson"])
def test_units_and_arm_labels_change_only_what_they_must(centering):
    data = mixed()
    expected = forest(data, centering=centering).predict(NEW)
    scaled = data.assign(y=1e-9 * data["y"] + 1e-6, x1=2.0**-40 * data["x1"], w=1 - data["w"])
    effects = forest(scaled, centering=centering).predict(NEW.assign(x1=2.0**-40 * NEW["x1"]))
    assert_allclose(-1e9 * effects, expected, atol=1e-6)


def test_a_dose_in_any_units():
    data = mixed(1500).assign(y=lambda d: d["y"] + d["dose"] * (d["x2"] > 0.5))
    effects = forest(data, "dose").predict()
    assert effects[data["x2"] > 0.6].mean() - effects[data["x2"] < 0.4].mean() > 0.6
    assert_allclose(
        forest(data.assign(dose=1e8 * data["dose"] + 3e8), "dose").predict() * 1e8,
        effects,
        atol=1e-6,
    )


def test_text_bool_and_unused_levels_give_the_same_forest():
    data = mixed()
    expected = forest(data).predict(NEW)
    spare = data.assign(site=data["site"].cat.set_categories(list("zcaydbe")))
    for same in (data.assign(w=data["arm"].astype(str)), data.assign(w=data["w"] == 1), spare):
        assert_array_equal(forest(same).predict(NEW), expected)


def test_new_data_is_read_by_name_and_label():
    fit = forest(mixed())
    shuffled = NEW[NEW.columns[::-1]].assign(site=NEW["site"].astype(object), extra="text")
    assert_array_equal(fit.predict(shuffled), fit.predict(NEW))
    with pytest.raises(ValueError, match="no column 'x2'"):
        fit.predict(NEW.drop(columns="x2"))
    with pytest.raises(ValueError, match="'site' has the level 'moon'"):
        fit.predict(NEW.assign(site="moon"))


def test_only_rows_without_a_model_variable_or_weight_go():
    data, gone = mixed(missing=0.2), np.arange(300) % 6 == 0
    expected = forest(data[~gone], clusters="group", weights="weight").predict(NEW)
    for name in ("y", "w", "group"):
        fit = forest(
            data.assign(**{name: data[name].mask(gone)}), clusters="group", weights="weight"
        )
        assert_array_equal(fit.predict(NEW), expected)
        assert fit.n_dropped_ == 50 and list(fit.index_) == list(data.index[~gone])
    assert_array_equal(
        forest(data, clusters="group", weights=data["weight"] * ~gone).predict(NEW), expected
    )


def test_out_of_bag_weights_leave_the_cluster_out():
    data = mixed()
    group = data["group"].cat.codes.to_numpy()
    assert (
        not forest(data, clusters="group").forest_weights().toarray()[group[:, None] == group].any()
    )


def test_a_factor_of_500_levels_some_of_them_rare():
    rng = np.random.default_rng(0)
    level, w = np.append(rng.integers(499, size=9999), 499), rng.integers(2, size=10_000)
    y = 3 * w * (level % 2) + rng.normal(size=10_000)
    data = pd.DataFrame({"y": y, "w": w, "g": pd.Categorical(level)})
    fit = forest(data, covariates="g", centering="none")
    assert np.corrcoef(fit.predict(), level % 2)[0, 1] > 0.85
    assert_array_equal(fit.predict(data), fit.predict(data))


def test_ward_is_split():
    data = datasets.gerber_green_imai()
    fit = pyrfa.effect_forest(
        "VOTED98 ~ PHN.C1 | AGE + VOTE96.1 + WARD", data, ntree=50, random_state=0
    )
    assert fit.forest_.trees.nodes["level_count"].max() == 29
    assert fit.constant_effect_ == pytest.approx(0.085, abs=0.02)
    assert np.isfinite(fit.predict()).all()


@pytest.mark.parametrize("centering", ["none", "robinson"])
def test_a_region_with_one_arm_is_finite_and_marked(centering):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=2000)
    w = rng.integers(2, size=2000) * (x > 0.3)
    data = pd.DataFrame({"x": x, "w": w, "y": 9 * (x < 0.3) + w + rng.normal(size=2000)})
    fit = forest(data, covariates="x", centering=centering)
    assert np.abs(fit.predict()[x < 0.25]).max() < 10
    assert not fit.overlap()[x < 0.25].any() and fit.overlap()[x > 0.35].all()
    assert f"{(~fit.overlap()).sum()} rows" in fit.summary()


def test_few_trees_and_few_rows():
    assert np.isfinite(forest(mixed(), ntree=2).predict()).all()
    fit = forest(mixed(), ntree=2, refine=False)
    never = fit.forest_weights().sum(axis=1) == 0
    assert fit.n_never_out_of_bag_ == never.sum() > 0
    assert (fit.predict()[never] == fit.constant_effect_).all() and not fit.identified()[
        never
    ].any()
    tiny = mixed(12).assign(empty=np.nan, constant=1)
    assert np.isfinite(forest(tiny, covariates="x2 + empty + constant").predict()).all()


def test_users_nuisances():
    data = mixed()
    fit = forest(data, propensity=LogisticRegression(), linear_predictor=LinearRegression())
    assert np.corrcoef(fit.propensity_, data["w"] - data["centred"])[0, 1] > 0.7
    same = forest(data.assign(e=fit.propensity_), propensity="e", linear_predictor=fit.offset_)
    assert_array_equal(same.predict(NEW), fit.predict(NEW))
    assert (forest(data, propensity=0.5).propensity_ == 0.5).all()


def test_plot():
    ax = forest(mixed(), "arm").plot()
    assert sum(bar.get_height() for bar in ax.patches) == 300
    assert "mean difference" in ax.get_xlabel() and "control" in ax.get_xlabel()
    plt.close("all")


def test_only_a_refined_forest_takes_fewer_than_half_of_many_rows(monkeypatch):
    monkeypatch.setattr("pyrfa.trees.sampling._HALVED_UP_TO", 100)
    data = mixed(400)
    settings = [{}, {"refine": False}, {"fraction": 0.75}, {"clusters": np.arange(400) // 4}]
    forests = [pyrfa.effect_forest("y ~ w | x1", data, ntree=4, **each) for each in settings]
    assert [len(forest.forest_.sample_of(0)) for forest in forests] == [100, 200, 300, 200]
