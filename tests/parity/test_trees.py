"""ctree, cforest, pmtree and pmforest: the same trees as R, and the same numbers from them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyrfa import datasets, ports
from tests import naive
from tests.frames import COVARIATES, mixed
from tests.parity.equivalence import assert_equivalent
from tests.parity.ties import assert_same_but_for_ties

EXACT = 1e-8
GROWN_OUT = {"mincriterion": 0, "testtype": "Univariate"}
PAPER = {"minsplit": 2, "minbucket": 14, "lookahead": False}
VOTERS = "AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY"


def assert_same_tests(tree, theirs):
    assert len(theirs) == 2 * len(tree.leaves) - 1 > 1
    for node, tests in enumerate(theirs, start=1):
        if tests is not None and len(tests["statistic"]):
            ours = tree.sctest(node)
            assert list(ours.columns) == list(tests["names"])
            assert_allclose(ours, [tests["statistic"], tests["p"]], rtol=EXACT, atol=1e-14)


def predictions(fit, *args, **keywords):
    kind = "prob" if fit.sample.outcome.levels else "response"
    return fit.predict(*args, type=kind, **keywords)


@pytest.mark.parametrize(
    ("response", "control"),
    [
        ("y", {}),
        ("y", GROWN_OUT),
        ("answer", {}),
        ("kind", {"alpha": 0.5}),
        ("stage", {"mincriterion": 0.6, "minsplit": 50}),
        ("y", {**GROWN_OUT, "maxdepth": 3, "minprob": 0.3}),
        ("y", {**GROWN_OUT, "splittry": 1, "minbucket": 25}),
        ("y", {"stump": True}),
        ("y", {"testtype": "Teststatistic", "mincriterion": 6}),
    ],
    ids=str,
)
def test_ctree(r, response, control):
    data, formula = mixed(500), f"{response} ~ {COVARIATES}"
    theirs = r("ctree", data=data, formula=formula, control=control)
    tree = ports.ctree(formula, data, **control)
    assert_array_equal(tree.apply(data), theirs["leaves"])
    assert_allclose(predictions(tree), theirs["predictions"], atol=EXACT)
    if control.get("testtype") != "Teststatistic":
        assert_same_tests(tree, theirs["tests"])


def test_ctree_with_case_weights(r):
    data, formula = mixed(), f"y ~ {COVARIATES}"
    weights = data["weight"].round().clip(lower=1).to_numpy()
    theirs = r("ctree", data=data, formula=formula, weights=weights)
    tree = ports.ctree(formula, data, weights=weights)
    assert_array_equal(tree.apply(), theirs["leaves"])
    assert_allclose(tree.predict(), theirs["predictions"], atol=EXACT)
    assert_same_tests(tree, theirs["tests"])


def test_ctree_with_missing_values(r):
    data, formula = mixed(500, missing=0.15), f"y ~ {COVARIATES}"
    theirs = r("ctree", data=data, formula=formula, seed=3, control=GROWN_OUT)
    assert_array_equal(ports.ctree(formula, data, r_seed=3, **GROWN_OUT).apply(), theirs["leaves"])
    assert_allclose(
        ports.ctree(formula, data, **GROWN_OUT).sctest(),
        [theirs["tests"][0]["statistic"], theirs["tests"][0]["p"]],
        rtol=EXACT,
    )


def test_ctree_with_twelve_levels(r):
    data = mixed(600)
    data = data[data["group"].cat.codes < 12]
    theirs = r("ctree", data=data, formula="kind ~ group + x2", control=GROWN_OUT)
    assert_array_equal(
        ports.ctree("kind ~ group + x2", data, **GROWN_OUT).apply(), theirs["leaves"]
    )


@pytest.mark.parametrize("scale", [1e-6, 1e-3])
def test_r_quirks_make_trees_depend_on_units_as_in_r(r, scale):
    data, formula = mixed(), f"y ~ {COVARIATES}"
    small = data.assign(x1=data["x1"] * scale**2, y=data["y"] * 1e-3)
    theirs = r("ctree", data=small, formula=formula, control=GROWN_OUT)["leaves"]
    quirky = ports.ctree(formula, small, r_quirks=True, **GROWN_OUT).apply()
    assert_array_equal(quirky, theirs)
    default = ports.ctree(formula, small, **GROWN_OUT).apply()
    assert_array_equal(default, ports.ctree(formula, data, **GROWN_OUT).apply())
    assert (default != theirs).any()


@pytest.mark.parametrize("response", ["y", "answer"])
def test_maximum_type_tree(r, response):
    data, formula = mixed(500), f"{response} ~ x1 + x2 + x3 + count + grade + flag + arms"
    control = {"teststat": "max", "mincriterion": 0.5}
    theirs = r("ctree", data=data, formula=formula, control=control)
    assert_array_equal(ports.ctree(formula, data, **control).apply(), theirs["leaves"])


@pytest.mark.parametrize("response", ["y", "kind"])
def test_maximum_type_p_values(r, response):
    data, formula = mixed(150), f"{response} ~ {COVARIATES} + period"
    control = {"teststat": "max", "testtype": "Univariate", "stump": True}
    theirs = r("ctree", data=data, formula=formula, control=control)["tests"][0]
    ours = ports.ctree(formula, data, **control).sctest()
    assert_allclose(ours.loc["statistic"], theirs["statistic"], rtol=EXACT)
    # Both sides simulate: R to an absolute 1e-3, we to a relative 1%. This allows three of each.
    assert_allclose(ours.loc["p.value"], theirs["p"], rtol=0.03, atol=3e-3)


def assert_same_trees(forest, theirs):
    """On in-bag rows: R sends others at random where their level is absent from a node."""
    inbag = theirs["inbag"] > 0
    assert theirs["leaves"].max() > 5
    assert_array_equal(forest.apply()[inbag], theirs["leaves"][inbag])


@pytest.mark.parametrize(
    ("response", "perturb"),
    [
        ("y", {"replace": False, "fraction": 0.632}),
        ("y", {"replace": True, "fraction": 0.632}),
        ("stage", {"replace": False, "fraction": 0.632}),
    ],
    ids=str,
)
def test_cforest_on_rs_samples(r, response, perturb):
    data, new, formula = mixed(), mixed(20, seed=1), f"{response} ~ x1 + x2 + x3 + grade + flag"
    settings = {"ntree": 20, "mtry": 5, "perturb": perturb}
    theirs = r("cforest", data=data, formula=formula, newdata=new, seed=1, settings=settings)
    forest = ports.cforest(formula, data, mtry=5, inbag=theirs["inbag"])
    assert_same_trees(forest, theirs)
    assert_allclose(predictions(forest, new), theirs["new"], atol=EXACT)
    assert_allclose(forest.predict(new, type="weights").toarray(), theirs["weights"], atol=EXACT)
    known = (theirs["inbag"] == 0).any(axis=1)
    ours = np.asarray(predictions(forest, OOB=True))
    assert_allclose(ours[known], theirs["out_of_bag"][known], atol=EXACT)


@pytest.mark.parametrize(
    "perturb",
    [
        {"replace": False, "fraction": 0.632},
        {"replace": True, "fraction": 0.632},
        {"replace": False, "fraction": [0.3, 0.45]},
    ],
    ids=["subsample", "bootstrap", "honest"],
)
def test_cforest_from_the_seed_alone(r, perturb):
    data, new, formula = mixed(missing=0.1), mixed(20, 1, missing=0.1), f"y ~ {COVARIATES}"
    settings = {"ntree": 30, "perturb": perturb}
    theirs = r("cforest", data=data, formula=formula, newdata=new, seed=7, settings=settings)
    forest = ports.cforest(formula, data, r_seed=7, r_quirks=True, **settings)
    assert_array_equal(forest.apply(), theirs["leaves"])
    assert_allclose(forest.predict(new), theirs["new"], atol=EXACT)
    assert_allclose(forest.predict(OOB=True), theirs["out_of_bag"], atol=EXACT)
    assert_allclose(forest.weights(new).toarray(), theirs["weights"], atol=EXACT)


def test_cforest_with_sampling_weights_over_seeds(r):
    data, new, formula, seeds = mixed(200), mixed(3, 1), "y ~ x1 + x2 + x3 + flag", range(1, 31)
    settings = {"ntree": 20, "weights": 0.2 + data["success"].to_numpy()}
    call = {"data": data, "formula": formula}
    theirs = r("cforest_over_seeds", **call, newdata=new, seeds=list(seeds), settings=settings)
    ours = [ports.cforest(**call, **settings, random_state=seed).predict(new) for seed in seeds]
    assert_equivalent(np.transpose(ours), theirs["new"], "predictions")


@pytest.mark.parametrize(
    ("model", "control"),
    [
        ("y ~ arm", {}),
        ("y ~ centred + offset(main)", {"alpha": 0.5}),
        ("y ~ arms + dose", {"minbucket": 30}),
        ("y ~ arm", {"teststat": "max", "maxdepth": 2}),
    ],
    ids=str,
)
def test_pmtree(r, model, control):
    data = mixed(600)
    theirs = r("pmtree", data=data, formula=model, zformula=f"~ {COVARIATES}", control=control)
    tree = ports.pmtree(f"{model} | {COVARIATES}", data, model="lm", **control)
    assert_array_equal(tree.apply(), theirs["leaves"])
    assert_allclose(tree.coef(), theirs["coefficients"], atol=EXACT)
    if "teststat" not in control:
        assert_same_tests(tree, theirs["tests"])


def assert_same_coefficients(ours, theirs):
    assert list(ours.columns) == list(theirs["names"])
    assert_allclose(ours, theirs["values"], atol=EXACT)


# R's pmodel overwrites a column named w, so no model here uses it.
@pytest.mark.parametrize(
    ("model", "control", "min_size_group", "bootstrap"),
    [
        ("y ~ arm", {}, None, False),
        ("y ~ centred", {}, None, True),
        ("y ~ dose", {}, None, False),
        ("y ~ arms + dose", {"minbucket": 15}, None, False),
        ("y ~ centred + offset(main)", PAPER, 7, False),
        ("y ~ arm", {"minbucket": 10}, 3, False),
        ("y ~ arm", {"teststat": "max"}, None, False),
    ],
    ids=str,
)
def test_pmforest_on_rs_samples(r, model, control, min_size_group, bootstrap):
    data, new, covariates = mixed(), mixed(20, seed=1), "x1 + x2 + x3 + count + grade + flag"
    settings = {"ntree": 20, "mtry": 6, "perturb": {"replace": bootstrap, "fraction": 0.632}}
    call = {"data": data, "formula": model, "zformula": f"~ {covariates}", "settings": settings}
    theirs = r(
        "pmforest", **call, control=control, min_size_group=min_size_group, newdata=new, seed=2
    )
    forest = ports.pmforest(
        f"{model} | {covariates}",
        data,
        mtry=6,
        inbag=theirs["inbag"],
        min_size_group=min_size_group,
        **control,
    )
    assert_same_trees(forest, theirs)
    assert_same_coefficients(ports.pmodel(forest, new), theirs["new"])
    assert_same_coefficients(ports.pmodel(forest), theirs["out_of_bag"])


@pytest.mark.parametrize("fraction", [0.632, [0.35, 0.5]], ids=["subsample", "honest"])
def test_pmforest_from_the_seed_alone(r, fraction):
    data, new = mixed(missing=0.1), mixed(20, seed=1, missing=0.1)
    settings = {"ntree": 20, "perturb": {"replace": False, "fraction": fraction}}
    call = {"data": data, "formula": "y ~ arm", "zformula": f"~ {COVARIATES}", "settings": settings}
    theirs = r("pmforest", **call, newdata=new, seed=5)
    forest = ports.pmforest(f"y ~ arm | {COVARIATES}", data, r_seed=5, r_quirks=True, **settings)
    assert_array_equal(forest.apply(), theirs["leaves"])
    assert_same_coefficients(ports.pmodel(forest, new), theirs["new"])
    assert_same_coefficients(ports.pmodel(forest), theirs["out_of_bag"])


@pytest.mark.parametrize("is_factor", [True, False], ids=["factor", "numeric"])
def test_pmforest_on_gerber_green_imai(r, is_factor):
    data = datasets.gerber_green_imai()
    data["PHN.C1"] = data["PHN.C1"].astype("category" if is_factor else int)
    new, settings = data.iloc[::400], {"ntree": 5, "mtry": 5}
    call = {"data": data, "formula": "VOTED98 ~ PHN.C1", "zformula": f"~ {VOTERS}"}
    theirs = r("pmforest", **call, settings=settings, newdata=new, seed=1, out_of_bag=False)
    forest = ports.pmforest(f"VOTED98 ~ PHN.C1 | {VOTERS}", data, mtry=5, inbag=theirs["inbag"])
    if is_factor:
        assert_same_trees(forest, theirs)
        assert_same_coefficients(ports.pmodel(forest, new), theirs["new"])
    else:
        y, w = data["VOTED98"].to_numpy(float), data["PHN.C1"].to_numpy(float)
        assert_same_but_for_ties(forest, theirs, lambda rows: naive.linear_scores(y[rows], w[rows]))


def test_cforest_on_gerber_green_imai(r):
    data, formula = datasets.gerber_green_imai(), f"VOTED98 ~ {VOTERS}"
    settings = {"ntree": 5, "mtry": 5}
    theirs = r("cforest", data=data, formula=formula, newdata=data[:1], seed=1, settings=settings)
    forest, y = ports.cforest(formula, data, mtry=5, inbag=theirs["inbag"]), data[["VOTED98"]]
    assert_same_but_for_ties(forest, theirs, lambda rows: y.to_numpy(float)[rows])


def test_cforest_with_three_classes(r):
    data, formula = mixed(), "kind ~ x1 + x2 + x3 + grade + flag"
    settings = {"ntree": 20, "mtry": 5, "perturb": {"replace": False, "fraction": 0.632}}
    theirs = r(
        "cforest", data=data, formula=formula, newdata=mixed(20, 1), seed=1, settings=settings
    )
    forest, classes = (
        ports.cforest(formula, data, mtry=5, inbag=theirs["inbag"]),
        data["kind"].cat.codes,
    )
    assert_same_but_for_ties(forest, theirs, lambda rows: np.eye(3)[classes[rows]])
