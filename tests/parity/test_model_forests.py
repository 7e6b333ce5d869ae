"""model4you and trtf, for every model: on GerberGreenImai and on the simulated ALS-style data."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyrfa import datasets, ports
from tests.frames import COVARIATES, with_outcomes
from tests.parity.equivalence import assert_equivalent

EXACT = 1e-6
# R's optimisers for polr and tram stop this far from the optimum.
R_OPTIMISER = 1e-3
# Personalised fits on R's side are run further, to this.
PRECISE = 5e-5
PAPER = {"minsplit": 2, "minbucket": 14, "lookahead": False}
PATIENTS = "age + sex + onset_delay + onset_site + fvc + uric_acid + family_history + alsfrs_0"
SURVIVAL = "Surv(time, status)"
# In each of these, one node lacks a class or has an arm without events. Two of its cuts are then
# exactly as good at the optimum, and R's choice comes from where its iteration happened to stop.
TIED_CUTS = {
    ("handwriting_6 ~ riluzole", "polr", True),
    (f"{SURVIVAL} ~ riluzole", "survreg", True),
}


def patients(missing, n=400, seed=0):
    data = datasets.als(n, missing, seed)
    centred = (data["riluzole"] == "yes") - data["true_propensity"]
    return data.assign(
        centred=centred, prognosis=(data["alsfrs_0"] - 30) / 20, lost=40 - data["alsfrs_6"]
    ).round(6)


def assert_same_forest(forest, theirs, new, tolerance, tied_cuts=0):
    """In the order in which R drew its random numbers."""
    assert theirs["leaves"].max() > 5
    leaves = forest.apply()
    differing = leaves != theirs["leaves"]
    # A tied cut moves rows between two neighbouring leaves, and nothing else.
    assert (
        differing.any(axis=0).sum() == tied_cuts
        and len(set(theirs["leaves"][differing])) <= 2 * tied_cuts
    )
    twin = copy.deepcopy(forest)
    twin.apply()
    moved = np.where(np.vstack([differing] * 2), np.vstack([leaves, theirs["leaves"]]), 0)
    untouched = ~(twin.apply(new)[:, None] == moved).any(axis=(1, 2))
    ours = ports.pmodel(forest, new)
    assert list(ours.columns) == list(theirs["new"]["names"]) and untouched.mean() > 0.5
    assert_allclose(
        ours.iloc[untouched, -1], theirs["new"]["values"][untouched, -1], atol=tolerance
    )


@pytest.mark.parametrize("missing", [False, True], ids=["complete", "missing"])
@pytest.mark.parametrize(
    ("formula", "model", "arguments", "control"),
    [
        ("alsfrs_6 ~ riluzole", "lm", {}, {}),
        ("alsfrs_6 ~ riluzole", "glm", {"family": "gaussian", "link": "log"}, {}),
        ("status ~ riluzole", "glm", {"family": "binomial"}, {}),
        (
            "status ~ centred + offset(prognosis)",
            "glm",
            {"family": "binomial", "link": "probit"},
            PAPER,
        ),
        ("status ~ riluzole", "glm", {"family": "binomial", "link": "cloglog"}, PAPER),
        ("cbind(alsfrs_6, lost) ~ riluzole", "glm", {"family": "binomial"}, {}),
        ("lost ~ riluzole + offset(prognosis)", "glm", {"family": "poisson"}, {}),
        ("lost ~ riluzole", "glm", {"family": "quasipoisson"}, {}),
        ("handwriting_6 ~ riluzole", "polr", {}, {}),
        ("handwriting_6 ~ centred + offset(prognosis)", "polr", {}, PAPER),
        (f"{SURVIVAL} ~ riluzole", "coxph", {}, {}),
        (f"{SURVIVAL} ~ centred + offset(prognosis)", "coxph", {}, PAPER),
        (f"{SURVIVAL} ~ riluzole + strata(speech)", "coxph", {}, PAPER),
        (f"{SURVIVAL} ~ riluzole", "survreg", {}, PAPER),
        (f"{SURVIVAL} ~ centred + offset(prognosis)", "survreg", {"dist": "lognormal"}, PAPER),
    ],
    ids=str,
)
def test_pmforest_from_the_seed_alone(r, formula, model, arguments, control, missing):
    data, new, settings = patients(missing), patients(missing, 10, seed=1), {"ntree": 8}
    call = {"data": data, "formula": formula, "zformula": f"~ {PATIENTS}", "settings": settings}
    theirs = r(
        "pmforest",
        **call,
        model=model,
        arguments=arguments,
        control=control,
        newdata=new,
        seed=1,
        out_of_bag=False,
    )
    quirks = model == "polr" and "offset" in formula
    forest = ports.pmforest(
        f"{formula} | {PATIENTS}",
        data,
        model,
        r_seed=1,
        r_quirks=quirks,
        **settings,
        **arguments,
        **control,
    )
    assert_same_forest(
        forest,
        theirs,
        new,
        PRECISE if model == "polr" else EXACT,
        (formula, model, missing) in TIED_CUTS,
    )


def test_pmforest_with_delayed_entry(r):
    data, new, formula = with_outcomes(), with_outcomes(10, 1), "Surv(entry, time, status) ~ arm"
    call = {
        "data": data,
        "formula": formula,
        "zformula": f"~ {COVARIATES}",
        "settings": {"ntree": 8},
    }
    theirs = r("pmforest", **call, model="coxph", newdata=new, seed=1, out_of_bag=False)
    assert_same_forest(
        ports.pmforest(f"{formula} | {COVARIATES}", data, "coxph", ntree=8, r_seed=1),
        theirs,
        new,
        EXACT,
    )


def test_binomial_pmforest_on_gerber_green_imai(r):
    data, voters = datasets.gerber_green_imai(), "AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY"
    data["PHN.C1"] = data["PHN.C1"].astype("category")
    new, model = data.iloc[::400], {"model": "glm", "arguments": {"family": "binomial"}}
    call = {
        "data": data,
        "formula": "VOTED98 ~ PHN.C1",
        "zformula": f"~ {voters}",
        "settings": {"ntree": 5},
    }
    theirs = r("pmforest", **call, **model, newdata=new, seed=1, out_of_bag=False)
    forest = ports.pmforest(
        f"VOTED98 ~ PHN.C1 | {voters}", data, "glm", family="binomial", ntree=5, r_seed=1
    )
    assert_same_forest(forest, theirs, new, EXACT)


def test_survreg_with_lookahead_over_seeds(r):
    data, new, seeds = patients(False, 250), patients(False, 3, seed=1), range(1, 26)
    formula, call = f"{SURVIVAL} ~ riluzole", {"data": data, "model": "survreg"}
    theirs = r(
        "pmforest_over_seeds",
        **call,
        formula=formula,
        zformula=f"~ {PATIENTS}",
        settings={"ntree": 25},
        newdata=new,
        seeds=list(seeds),
    )
    forests = (
        ports.pmforest(f"{formula} | {PATIENTS}", **call, ntree=25, random_state=seed)
        for seed in seeds
    )
    assert_equivalent(
        np.transpose([ports.pmodel(f, new).iloc[:, 1] for f in forests]),
        theirs["effects"],
        "effects",
    )


@pytest.mark.parametrize(
    ("formula", "model", "arguments"),
    [
        ("status ~ riluzole", "glm", {"family": "binomial"}),
        ("handwriting_6 ~ riluzole", "polr", {}),
        (f"{SURVIVAL} ~ riluzole", "coxph", {}),
        (f"{SURVIVAL} ~ riluzole", "survreg", {}),
    ],
    ids=str,
)
def test_pmtree(r, formula, model, arguments):
    data, control = patients(False, 800), {"maxdepth": 2}
    theirs = r(
        "pmtree",
        data=data,
        formula=formula,
        zformula=f"~ {PATIENTS}",
        model=model,
        arguments=arguments,
        control=control,
    )
    tree = ports.pmtree(f"{formula} | {PATIENTS}", data, model, **arguments, **control)
    assert_array_equal(tree.apply(), theirs["leaves"])
    tolerance = R_OPTIMISER if model == "polr" else EXACT
    assert_allclose(tree.coef().to_numpy().ravel(), theirs["coefficients"].ravel(), atol=tolerance)
    assert_allclose(tree.sctest().loc["statistic"], theirs["tests"][0]["statistic"], rtol=tolerance)


TRAM = [
    ("alsfrs_6", "Lm", {}, {}),
    ("handwriting_6", "Polr", {}, {}),
    (SURVIVAL, "Survreg", {}, {}),
    (SURVIVAL, "Survreg", {"dist": "lognormal"}, {"parm": [1, 3], "min_update": 40}),
    ("alsfrs_6", "BoxCox", {"order": 3}, {"minbucket": 30}),
    ("alsfrs_6", "Colr", {"order": 3}, {"minbucket": 30, "parm": 5, "intercept": "shift"}),
    (SURVIVAL, "Coxph", {"order": 3, "log_first": True}, {"minbucket": 40}),
]


@pytest.mark.parametrize("missing", [False, True], ids=["complete", "missing"])
@pytest.mark.parametrize(("outcome", "model", "arguments", "settings"), TRAM, ids=str)
def test_traforest_from_the_seed_alone(r, outcome, model, arguments, settings, missing):
    data, new, formula = patients(missing), patients(missing, 10, seed=1), f"{outcome} ~ riluzole"
    settings = {"ntree": 8, "minbucket": 14, **settings}
    call = {"data": data, "formula": formula, "zformula": f"~ {PATIENTS}", "settings": settings}
    theirs = r("traforest", **call, model=model, arguments=arguments, newdata=new, seed=1)
    forest = ports.traforest(
        f"{formula} | {PATIENTS}", data, model, r_seed=1, **settings, **arguments
    )
    assert_same_forest(forest, theirs, new, PRECISE)


@pytest.mark.parametrize(("outcome", "model"), [("alsfrs_6", "BoxCox"), (SURVIVAL, "Coxph")])
def test_bernstein_forest_at_its_defaults_over_seeds(r, outcome, model):
    data, new, seeds, formula = (
        patients(True, 200),
        patients(True, 3, 1),
        range(1, 21),
        f"{outcome} ~ riluzole",
    )
    call = {"data": data, "model": model}
    theirs = r(
        "traforest_over_seeds",
        **call,
        formula=formula,
        zformula=f"~ {PATIENTS}",
        settings={"ntree": 10},
        newdata=new,
        seeds=list(seeds),
    )
    forests = (
        ports.traforest(f"{formula} | {PATIENTS}", **call, ntree=10, r_quirks=True, random_state=s)
        for s in seeds
    )
    assert_equivalent(
        np.transpose([ports.pmodel(f, new).iloc[:, -1] for f in forests]),
        theirs["effects"],
        "effects",
    )


@pytest.mark.parametrize(
    ("formula", "model", "q"),
    [
        ("alsfrs_6 ~ 1", "Lm", [10, 25]),
        ("alsfrs_6 ~ riluzole", "Colr", [20, 25]),
        (f"{SURVIVAL} ~ riluzole", "Survreg", [90, 400]),
    ],
    ids=str,
)
def test_trafotree(r, formula, model, q):
    data, new, settings = patients(False, 800), patients(False, 6, seed=1), {"maxdepth": 1}
    theirs = r(
        "trafotree",
        data=data,
        formula=formula,
        zformula=f"~ {PATIENTS}",
        model=model,
        settings=settings,
        newdata=new,
        q=q,
    )
    tree = ports.trafotree(f"{formula} | {PATIENTS}", data, model, **settings)
    assert_array_equal(tree.predict(), theirs["leaves"])
    assert list(tree.coef().columns) == list(theirs["names"])
    assert_allclose(tree.coef(), theirs["coefficients"], rtol=R_OPTIMISER, atol=R_OPTIMISER)
    assert tree.logLik() == pytest.approx(theirs["log_likelihood"][0], abs=R_OPTIMISER)
    assert tree.logLik(new) == pytest.approx(theirs["new_log_likelihood"][0], rel=R_OPTIMISER)
    for kind, curves in theirs["curves"].items():
        assert_allclose(tree.predict(new, kind, q=q), curves, rtol=R_OPTIMISER, atol=R_OPTIMISER)
