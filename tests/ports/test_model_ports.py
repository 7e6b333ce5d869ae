import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyrfa import ports
from tests.frames import with_outcomes

DATA = with_outcomes(400)
MODELS = {
    "lm": ("y", {}),
    "glm": ("success", {"family": "binomial"}),
    "polr": ("stage", {}),
    "coxph": ("Surv(time, status)", {}),
    "survreg": ("Surv(time, status)", {}),
}


def pmforest(model, covariates="x1 + x3 + period", data=DATA, **settings):
    outcome, arguments = MODELS[model]
    settings = {"ntree": 30, "minbucket": 25, "random_state": 0} | arguments | settings
    return ports.pmforest(f"{outcome} ~ arm | {covariates}", data, model, **settings)


@pytest.mark.parametrize("model", MODELS)
def test_importance_finds_the_prognostic_variable(model):
    forest = pmforest(model)
    importance = ports.varimp(forest)
    assert importance["x1"] > 3 * importance.drop("x1").abs().max()
    assert importance.equals(ports.varimp(pmforest(model, n_jobs=1)))


def test_only_r_quirks_credit_noise_with_importance():
    honest, leaky = (
        ports.varimp(pmforest("lm", "x3 + period", minbucket=7, r_quirks=q)).sum()
        for q in (False, True)
    )
    assert abs(honest) < leaky / 3


def test_conditional_importance_discounts_a_mere_proxy():
    forest = pmforest("lm", "x1 + proxy", DATA.assign(proxy=DATA["x1"] + 0.5 * DATA["x3"]), mtry=1)
    assert ports.varimp(forest, conditional=True)["proxy"] < ports.varimp(forest)["proxy"] / 2


@pytest.mark.parametrize("model", MODELS)
def test_pmtest_tells_signal_from_noise(model):
    signal, noise = (
        ports.pmtest(pmforest(model, covariates), B=19) for covariates in ("main", "x3")
    )
    assert signal.p_value == 1 / 20
    assert abs(noise.statistic - noise.null.mean()) < 4 * noise.null.std()


def test_gettree_is_that_tree_refitted_on_all_rows():
    forest = pmforest("lm")
    tree = ports.gettree(forest, 3)
    assert_array_equal(tree.apply(DATA), forest.apply(DATA)[:, 2])
    rows = DATA[tree.apply() == tree.leaves[0]]
    assert_allclose(tree.coef().iloc[0], np.polyfit(rows["w"], rows["y"], 1)[::-1])
    bounds = tree.confint().iloc[0]
    assert f"[{bounds['lower', 'armtreated']:.3g}, {bounds['upper', 'armtreated']:.3g}]" in repr(
        tree
    )
    plain = ports.cforest("y ~ x1", DATA, ntree=1)
    assert_allclose(ports.gettree(plain).predict(DATA), plain.predict(DATA))


@pytest.mark.parametrize("model", MODELS)
def test_pmodel_hands_each_model_to_fun(model):
    forest, new = pmforest(model), DATA[:4]
    assert_allclose(
        ports.pmodel(forest, new, fun=lambda fit: fit.coef), ports.pmodel(forest, new), atol=1e-6
    )
    assert_allclose(ports.pmodel(forest, new, fun=lambda fit: fit.weights.sum()), 30)


def test_subset():
    expected = ports.pmodel(pmforest("glm", data=DATA[DATA["x2"] > 0.3]))
    for subset in ("x2 > 0.3", DATA["x2"] > 0.3):
        forest = pmforest("glm", subset=subset)
        assert ports.pmodel(forest).equals(expected) and forest.n_dropped == 0


def test_traforest_predictions():
    forest = ports.traforest(
        "Surv(time, status) ~ arm | x1 + x2", DATA, "Survreg", ntree=20, random_state=0
    )
    new, times = DATA[:5], np.array([0.5, 1.0])
    first, slope, effect = forest.predict(new, "coef").to_numpy().T
    trafo = first + slope * np.log(times)[:, None]
    own = forest.predict(new, "survivor", q=times)
    assert_allclose(own, np.exp(-np.exp(trafo - effect * new["w"].to_numpy())))
    both = forest.predict(new, "trafo", q=times, mnewdata={"arm": ["control", "treated"]})
    assert_allclose(both, np.hstack([trafo, trafo - effect]))
    medians = forest.predict(new[:1], "quantile", prob=0.5).iloc[0, 0]
    assert forest.predict(new[:1], "distribution", q=medians).iloc[0, 0] == pytest.approx(0.5)
    assert forest.predict(new, "hazard").shape == (20, 5)
    assert (
        forest.logLik() == pytest.approx(forest.logLik(DATA))
        and forest.logLik(OOB=True) < forest.logLik()
    )


def test_a_target_with_few_neighbours_keeps_the_overall_fit():
    formula = "y ~ arm | x1"
    overall = ports.trafotree(formula, DATA, "Lm", maxdepth=0).coef()
    forest = ports.traforest(formula, DATA, "Lm", ntree=1, min_update=12, random_state=0)
    few = (forest.weights(DATA) > 0).sum(axis=0) <= 12
    assert 0 < few.mean() < 1
    assert_array_equal(np.isclose(ports.pmodel(forest, DATA), overall).all(axis=1), few)


def test_unknown_parameters_and_models_are_named():
    with pytest.raises(ValueError, match="parm has 'armx', but the parameters are"):
        ports.traforest("y ~ arm | x1", DATA, "Lm", parm=["armx"])
    with pytest.raises(ValueError, match="ties is not supported"):
        pmforest("coxph", ties="breslow")
    with pytest.raises(TypeError, match="'family' is not supported"):
        pmforest("lm", family="binomial")


@pytest.mark.parametrize(("last_status", "n_leaves"), [(0, 2), (1, 1)])
def test_a_cox_child_whose_only_event_is_its_last_row_fails_as_in_r(last_status, n_leaves):
    # coxph fits a node without events, but runs out of steps on one with such an event.
    late = np.arange(40) >= 20
    status = np.append(~late[:-1], last_status)
    data = {"time": np.arange(1, 41), "status": status, "w": np.arange(40) % 2, "late": late}
    tree = ports.pmtree(
        "Surv(time, status) ~ w | late", data, "coxph", lookahead=True, mincriterion=0
    )
    assert len(tree.leaves) == n_leaves
