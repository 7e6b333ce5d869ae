"""`effect_forest` and `effect_tree` for every family."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

import pyrfa
from pyrfa import datasets
from tests.frames import COVARIATES, with_outcomes

SURVIVAL = "Surv(time, status)"
OUTCOMES = {
    "gaussian": "y",
    "binomial": "answer",
    "poisson": "visits",
    "quasipoisson": "size",
    "ordinal": "stage",
    **dict.fromkeys(["cox", "weibull", "lognormal", "loglogistic", "Coxph"], SURVIVAL),
    **dict.fromkeys(["Lm", "BoxCox", "Colr"], "y"),
}
EARLIER_EVENTS = [family for family, outcome in OUTCOMES.items() if outcome == SURVIVAL]
DATA, NEW = with_outcomes(500, missing=0.05), with_outcomes(30, seed=1, missing=0.05)


def forest(family, data=DATA, model="arm", outcome=None, covariates=COVARIATES, **settings):
    formula = f"{outcome or OUTCOMES[family]} ~ {model} | {covariates}"
    return pyrfa.effect_forest(formula, data, family, **{"ntree": 30, "random_state": 0} | settings)


@pytest.mark.parametrize("family", OUTCOMES)
def test_the_effect_has_its_sign_and_scale_and_follows_the_modifier(family):
    fit = forest(family, with_outcomes(1500))
    # The treatment raises y, more so where flag is "yes", and with it the hazard.
    effects, flag = fit.predict(), with_outcomes(1500)["flag"] == "yes"
    assert effects[flag].mean() > effects[~flag].mean() > 0
    assert ("earlier events" in fit.scale_) == (family in EARLIER_EVENTS)
    assert "treated against the reference control" in fit.summary()
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(NEW), fit.predict(NEW))


@pytest.mark.parametrize("family", ["binomial", "poisson", "ordinal", "weibull", "cox"])
def test_centring_removes_confounding(family):
    data, truth = datasets.nie_wager("C", 4000, random_state=0, family=family)
    outcome, effect = SURVIVAL if "time" in data else "y", truth["effect"][0]
    naive, centred = (
        forest(family, data, "w", outcome, ".", centering=c, ntree=1) for c in ("none", "gao")
    )
    assert abs(naive.constant_effect_ - effect) > 0.8 * abs(effect)
    assert centred.constant_effect_ == pytest.approx(effect, rel=0.25)
    assert np.corrcoef(centred.offset_, truth["linear_predictor"])[0, 1] > 0.85


@pytest.mark.parametrize("family", ["binomial", "ordinal", "cox"])
def test_nuisances_are_out_of_sample(family):
    noise = DATA.assign(
        **{name: DATA[name].to_numpy()[::-1] for name in ("success", "time", "status")}
    )
    noise["stage"] = DATA["stage"].array[::-1]
    outcome = "success" if family == "binomial" else None
    fit = forest(family, noise, outcome=outcome)
    signal = noise["stage"].cat.codes if family == "ordinal" else noise[outcome or "status"]
    assert np.ptp(fit.offset_) == 0 or np.corrcoef(fit.offset_, signal)[0, 1] < 0.15


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_five_strategies_by_their_formulas(family):
    e = (DATA["w"] - DATA["centred"]).to_numpy()
    eta = np.column_stack([DATA["shift"], DATA["shift"] + DATA["x3"]])
    v = expit(eta) * expit(-eta) if family == "binomial" else np.exp(eta)
    a = e * v[:, 1] / (e * v[:, 1] + (1 - e) * v[:, 0])
    expected = {
        "none": (0, 0),
        "treatment": (e, 0),
        "robinson": (e, e * eta[:, 1] + (1 - e) * eta[:, 0]),
        "gao_treatment": (a, 0),
        "gao": (a, a * eta[:, 1] + (1 - a) * eta[:, 0]),
    }
    for position, (centering, (centre, offset)) in enumerate(expected.items()):
        given = dict([("propensity", e), ("linear_predictor", eta)][:position])
        fit = forest(family, centering=centering, refine=False, **given)
        assert_allclose(fit.centre_, centre, atol=1e-12)
        assert_allclose(fit.offset_, offset, atol=1e-12)
    model = sm.families.Binomial() if family == "binomial" else sm.families.Poisson()
    y, design = (
        DATA["success" if family == "binomial" else "visits"],
        sm.add_constant(DATA["w"] - a),
    )
    weights = fit.forest_weights(NEW[:3]).toarray()
    fits = [sm.GLM(y, design, model, offset=offset, var_weights=w + 1e-300).fit() for w in weights]
    assert_allclose(fit.predict(NEW[:3]), [local.params.iloc[1] for local in fits], atol=1e-6)


def test_gaos_weights_for_cox_follow_the_chance_of_an_event():
    fit = forest("cox", centering="gao")
    assert (fit.centre_ > fit.propensity_).mean() > 0.9
    uncensored = forest("cox", DATA.assign(status=1), centering="gao")
    assert_allclose(uncensored.centre_, uncensored.propensity_)


def test_several_arms_and_further_regressors():
    data = with_outcomes(3000).assign(
        y=lambda d: d["y"] + 2 * (d["arms"] == "high") + 3 * d["dose"]
    )
    fit = forest("gaussian", data, "arms + dose", centering="gao")
    assert fit.contrasts_ == ["arms[low]", "arms[high]"] and fit.propensity_.shape == (3000, 2)
    assert_allclose(fit.predict().mean(axis=0), [1.5, 3.5], atol=0.2)
    outcomes = fit.outcomes(NEW)
    means, coefficients = outcomes.mean(), outcomes.coefficients()
    assert list(coefficients) == ["mu", "arms[low]", "arms[high]", "dose", "dispersion"]
    assert_allclose(means[["low", "high"]].sub(means["none"], axis=0), fit.predict(NEW))
    assert_allclose(means["none"], coefficients["mu"] + coefficients["dose"] * NEW["dose"])
    assert coefficients["dose"].mean() == pytest.approx(3, abs=0.15)


def test_a_dose():
    fit = forest("poisson", model="dose")
    means = fit.outcomes(NEW, doses=[0, 2]).mean()
    assert_allclose(np.log(means[2] / means[0]), 2 * fit.predict(NEW))
    with pytest.raises(ValueError, match="needs arms"):
        forest("poisson", model="dose", centering="gao")


@pytest.mark.parametrize("centering", ["none", "robinson", "gao"])
def test_predictions_under_the_arms_differ_by_the_effect(centering):
    fit = forest("ordinal", centering=centering)
    above = 1 - fit.outcomes(NEW).distribution(["2"])
    odds = above / (1 - above)
    assert_allclose(np.log(odds["treated"] / odds["control"])["2"], fit.predict(NEW))
    assert_allclose(fit.outcomes(NEW).probabilities()["control"].sum(axis=1), 1)
    for family in ("cox", "weibull", "Coxph"):
        fit = forest(family, centering=centering)
        hazards = fit.outcomes(NEW).cumulative_hazard([0.8])
        assert_allclose(np.log(hazards["treated"] / hazards["control"])[0.8], fit.predict(NEW))


@pytest.mark.parametrize("family", ["cox", "weibull"])
def test_survival_summaries_against_the_truth(family):
    data, _ = datasets.nie_wager("C", 3000, random_state=0, family=family)
    new, truth = datasets.nie_wager("C", 200, random_state=1, family=family)
    outcomes = forest(
        family, data, "w", SURVIVAL, "x1 + x2 + x3", ntree=60, minbucket=100
    ).outcomes(new)
    control = (truth["linear_predictor"] - truth["propensity"] * truth["effect"]).to_numpy()
    rates = np.exp(np.column_stack([control, control - 1]))
    assert np.abs(outcomes.survival([1.5]).to_numpy() - np.exp(-rates * 1.5**2)).mean() < 0.04
    assert np.median(np.abs(outcomes.hazard([1.5]).to_numpy() / (3 * rates) - 1)) < 0.25
    assert np.corrcoef(outcomes.coefficients()["mu"], control)[0, 1] > 0.95
    medians = outcomes.median_difference()
    assert np.nanmedian(medians["1"] / np.diff(np.sqrt(np.log(2) / rates))[:, 0]) == pytest.approx(
        1, abs=0.2
    )
    assert_array_equal(medians["1"].isna(), medians["reason"] != "")
    times = (np.arange(400) + 0.5) / 200
    curves = outcomes.survival(times)
    assert_allclose(
        outcomes.restricted_mean_difference(2)["1"],
        2 * (curves["1"] - curves["0"]).mean(axis=1),
        atol=2e-3,
    )


def test_cox_curves_are_breslows_under_the_forest_weights_in_each_stratum():
    data = datasets.nie_wager("B", 400, random_state=2, family="cox")[0].assign(
        s=np.arange(400) % 3
    )
    formula, new = "Surv(time, status) ~ w + strata(s) | x1 + x2", data[:6]
    fit = pyrfa.effect_forest(
        formula, data, "cox", centering="none", refine=False, ntree=20, random_state=1
    )
    times, outcomes = np.linspace(0, 1, 201), fit.outcomes(new)
    ended = data["time"].to_numpy()
    for row, (weights, effect) in enumerate(
        zip(fit.forest_weights(new).toarray(), fit.predict(new), strict=True)
    ):
        weights = weights * (data["s"] == row % 3).to_numpy()
        at_risk = (ended >= ended[:, None]) @ (weights * np.exp(effect * data["w"]))
        jumps = weights * data["status"] / np.maximum(at_risk, 1e-300)
        survival = np.exp(-((ended <= times[:, None]) @ jumps))
        assert_allclose(outcomes.survival(times)["0"].iloc[row], survival, atol=1e-8)
        assert outcomes.restricted_mean(1)["0"].iloc[row] == pytest.approx(
            np.trapezoid(survival, times), abs=5e-3
        )
        assert outcomes.quantile(0.1)["0"].iloc[row, 0] == pytest.approx(
            times[(survival <= 0.9).argmax()], abs=5e-3
        )


def test_a_cox_model_says_nothing_beyond_follow_up():
    rare = DATA.assign(status=DATA["status"] * (DATA["time"] < 0.1))
    outcomes = forest("cox", rare, centering="none").outcomes(NEW)
    assert set(outcomes.median_difference()["reason"]) == {"not reached during follow-up"}
    with pytest.raises(ValueError, match="Follow-up ends at"):
        outcomes.survival([1000])


def test_users_nuisances_are_asked_for_only_where_needed():
    data = DATA.assign(e=DATA["w"] - DATA["centred"])
    new = NEW.assign(e=NEW["w"] - NEW["centred"])
    by_values, by_name = (
        forest("binomial", propensity=data["e"]),
        forest("binomial", data, propensity="e"),
    )
    assert_array_equal(by_values.predict(NEW), by_name.predict(NEW))
    with pytest.raises(ValueError, match="pass propensity="):
        by_values.outcomes(NEW)
    assert_allclose(
        by_values.outcomes(NEW, propensity=new["e"]).mean(), by_name.outcomes(new).mean()
    )
    learnt = forest("cox", propensity=LogisticRegression(), linear_predictor=Ridge())
    assert learnt.constant_effect_ == pytest.approx(forest("cox").constant_effect_, abs=0.15)


def test_kept_nuisance_models_predict_new_rows_as_well_as_the_training_rows():
    data, truth = datasets.nie_wager("C", 2000, random_state=0)
    new, new_truth = datasets.nie_wager("C", 2000, random_state=1)
    fit = forest("gaussian", data, "w", covariates=".")
    control = new_truth["linear_predictor"] - new_truth["propensity"]
    in_sample = np.mean(
        (fit.outcomes().mean()["0"] - truth["linear_predictor"] + truth["propensity"]) ** 2
    )
    assert np.mean((fit.outcomes(new).mean()["0"] - control) ** 2) < min(1.5 * in_sample, 0.15)


def test_status_codings_and_scikit_survival_agree():
    expected = forest("cox").predict(NEW)
    for status in (DATA["status"] + 1, DATA["status"] == 1):
        assert_array_equal(forest("cox", DATA.assign(status=status)).predict(NEW), expected)
    y = np.array(
        list(zip(DATA["status"] == 1, DATA["time"], strict=True)),
        dtype=[("dead", "?"), ("days", "f8")],
    )
    estimator = pyrfa.ModelForest("cox", ntree=30, random_state=0)
    assert_array_equal(
        estimator.fit(DATA[COVARIATES.split(" + ")], y, DATA["arm"]).predict(NEW), expected
    )


@pytest.mark.parametrize("family", ["ordinal", "weibull", "cox"])
def test_threads_and_a_declared_but_absent_class_change_nothing(family):
    spare = DATA.assign(stage=DATA["stage"].cat.set_categories(["0", "1", "2", "x", "3", "4"]))
    assert_array_equal(
        forest(family, spare, n_jobs=1).predict(), forest(family, n_jobs=3).predict()
    )


@pytest.mark.parametrize("family", ["binomial", "poisson", "ordinal", "weibull", "cox", "Coxph"])
@pytest.mark.parametrize("centering", ["none", "robinson"])
def test_a_region_without_events_is_finite_and_marked(family, centering):
    dead = (DATA["x3"] > 1) & (DATA["w"] == 1) | (DATA["x3"] > 2)
    data = DATA.assign(
        answer=DATA["answer"].mask(dead, "no"),
        visits=DATA["visits"] * ~dead,
        stage=DATA["stage"].mask(dead, "1"),
        status=DATA["status"] * ~dead,
    )
    fit = forest(family, data, covariates="x3", centering=centering, ntree=10)
    assert np.isfinite(fit.predict()).all() and fit.identified().mean() > 0.4
    assert "no finite estimate: separation, or an arm without events" in set(fit.status()[dead])
    assert np.abs(fit.predict()).max() < 12


@pytest.mark.parametrize("family", ["binomial", "poisson", "ordinal", "weibull", "cox"])
def test_centring_does_not_hide_an_arm_without_events(family):
    control = DATA["w"] == 0
    data = DATA.assign(
        answer=DATA["answer"].mask(control, "no"),
        visits=DATA["visits"] * ~control,
        stage=DATA["stage"].mask(control, "1"),
        status=DATA["status"] * ~control,
    )
    fit = forest(family, data)
    assert np.isfinite(fit.predict()).all() and not fit.identified().any()


def test_splitting_on_the_scale():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=1500)
    data = pd.DataFrame(
        {
            "x": x,
            "w": rng.integers(2, size=1500),
            "y": np.exp(rng.normal(size=1500) * np.where(x > 0.5, 0.1, 0.3)),
        }
    )
    for family, link in [("gaussian", None), ("gaussian", "log"), ("lognormal", None)]:
        tree = pyrfa.effect_tree(
            "y ~ w | x", data, family, link=link, centering="none", split_on_scale=True, maxdepth=1
        )
        assert tree.forest_.trees.nodes["threshold"][0] == pytest.approx(0.5, abs=0.03)
    assert len(pyrfa.effect_tree("y ~ w | x", data, "lognormal", centering="none").leaves()) == 1


def test_a_tree_reports_each_leafs_effect_and_interval():
    data = with_outcomes(1200)
    tree = pyrfa.effect_tree("success ~ w | flag + x2", data, "binomial", centering="none")
    leaves = tree.leaves()
    assert len(leaves) > 1 and "flag in yes" in tree.summary()
    for leaf, row in leaves.iterrows():
        rows = data[tree.apply(data) == leaf]
        fit = sm.GLM(rows["success"], sm.add_constant(rows["w"]), sm.families.Binomial()).fit()
        assert_allclose(
            row[["effect", "lower", "upper"]].to_numpy(float),
            [fit.params["w"], *fit.conf_int().loc["w"]],
            atol=1e-4,
        )
        assert_allclose(tree.predict(rows), row["effect"])


def test_a_trees_intervals_allow_for_clusters():
    data = datasets.clustered_trial(random_state=0)
    options = {"centering": "none", "maxdepth": 0}
    leaf = pyrfa.effect_tree("y ~ w | x3", data, clusters="cluster", **options).leaves().iloc[0]
    fit = sm.OLS(data["y"], sm.add_constant(data["w"])).fit(
        "pinv", "cluster", {"groups": data["cluster"]}, True
    )
    assert_allclose([leaf["lower"], leaf["upper"]], fit.conf_int().loc["w"], atol=1e-3)


@pytest.mark.parametrize(
    ("family", "outcome", "data", "message"),
    [
        ("binomial", "y", DATA, "'y' does not suit the family 'binomial'"),
        ("poisson", "size", DATA, "'size' does not suit the family 'poisson'.*not whole"),
        ("poisson", "y", DATA, "'y' does not suit the family 'poisson'.*negative"),
        ("ordinal", "kind", DATA, "'kind' does not suit the family 'ordinal'.*no order"),
        ("ordinal", "y", DATA, "more than 100 classes"),
        ("gaussian", SURVIVAL, DATA, "does not suit the family 'gaussian': it is censored"),
        ("cox", "stage", DATA, "'stage' does not suit the family 'cox'"),
        ("cox", 'Surv(low, high, type = "interval2")', DATA, "interval-censored"),
        ("weibull", "Surv(entry, time, status)", DATA, "delayed entry needs"),
        ("weibull", SURVIVAL, DATA.assign(time=DATA["entry"]), "above zero"),
        ("cox", SURVIVAL, DATA.assign(status=0), "status.* it has no events"),
        ("cox", SURVIVAL, DATA.assign(time=DATA["y"]), "'time' holds a negative value"),
        ("cox", SURVIVAL, DATA.assign(time=np.inf), "'time' holds an infinite value"),
        ("cox", SURVIVAL, DATA.assign(status=DATA["count"]), "'status' must be coded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_outcome_that_does_not_suit(family, outcome, data, message):
    with pytest.raises(ValueError, match=message):
        forest(family, data, outcome=outcome)


def test_the_simulated_patients():
    data = datasets.als()
    assert data.equals(datasets.als()) and len(data) == 3000 and data["time"].max() == 750
    assert 0.45 < data[datasets.ALS_COVARIATES].isna().mean().max() < 0.55
    covariates = " + ".join(datasets.ALS_COVARIATES)
    for family, outcome, truth in [
        ("cox", SURVIVAL, "true_log_hazard_ratio"),
        ("ordinal", "handwriting_6", "true_log_odds_ratio"),
    ]:
        fits = [
            forest(family, data, "riluzole", outcome, covariates, centering=c, ntree=1)
            for c in ("none", "robinson")
        ]
        naive, centred = (abs(fit.constant_effect_ - data[truth].mean()) for fit in fits)
        assert centred < 0.2 < naive
