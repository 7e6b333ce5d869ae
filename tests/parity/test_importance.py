"""`varimp` and `pmtest`, replayed from R's seed."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyrfa import ports
from tests.frames import COVARIATES, with_outcomes


def assert_same_importance(ours, theirs, tolerance=1e-8):
    assert list(ours.index) == list(theirs)
    assert_allclose(ours, pd.DataFrame(theirs).iloc[0], rtol=tolerance, atol=1e-10)


@pytest.mark.parametrize(
    ("response", "importance", "missing"),
    [
        ("y", {}, 0.1),
        ("y", {"conditional": True, "nperm": 2}, 0),
        ("kind", {}, 0),
        ("answer", {"risk": "misclassification", "OOB": False}, 0),
    ],
    ids=str,
)
def test_cforest(r, response, importance, missing):
    data, formula = with_outcomes(missing=missing), f"{response} ~ {COVARIATES} + dose"
    settings = {"ntree": 6, "minbucket": 20}
    theirs = r(
        "cforest_varimp",
        data=data,
        formula=formula,
        seed=1,
        settings=settings,
        importance=importance,
    )
    forest = ports.cforest(formula, data, r_seed=1, r_quirks=True, **settings)
    assert_same_importance(ports.varimp(forest, **importance), theirs)


@pytest.mark.parametrize(
    ("outcome", "model", "arguments", "importance", "missing"),
    [
        ("y", "lm", {}, {}, 0.1),
        ("y", "lm", {}, {"conditional": True}, 0),
        ("visits", "glm", {"family": "poisson"}, {}, 0),
        ("success", "glm", {"family": "binomial"}, {}, 0),
        ("Surv(time, status)", "survreg", {}, {}, 0),
    ],
    ids=str,
)
def test_pmforest(r, outcome, model, arguments, importance, missing):
    data, formula, control = (
        with_outcomes(400, missing=missing),
        f"{outcome} ~ arm",
        {"minbucket": 40},
    )
    call = {
        "data": data,
        "formula": formula,
        "zformula": f"~ {COVARIATES}",
        "settings": {"ntree": 6},
    }
    theirs = r(
        "pmforest_varimp",
        **call,
        model=model,
        arguments=arguments,
        control=control,
        seed=1,
        importance=importance,
    )
    forest = ports.pmforest(
        f"{formula} | {COVARIATES}",
        data,
        model,
        ntree=6,
        r_seed=1,
        r_quirks=True,
        **arguments,
        **control,
    )
    assert_same_importance(ports.varimp(forest, **importance), theirs, 1e-6)


def test_pmtest(r):
    data, covariates = with_outcomes(120), "x1 + x2 + site"
    theirs = r(
        "pmtest", data=data, formula="y ~ arm", zformula=f"~ {covariates}", ntree=25, B=3, seed=1
    )
    test = ports.pmtest(ports.pmforest(f"y ~ arm | {covariates}", data, ntree=25, r_seed=1), B=3)
    assert_allclose([test.statistic, *test.null], theirs, rtol=1e-8)
    assert test.p_value == 1 / 4
