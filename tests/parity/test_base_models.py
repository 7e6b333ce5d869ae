"""Each node model against its R fitting function, with weights and an offset."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyrfa
from pyrfa import ports
from tests.frames import with_outcomes

# We stop where R's defaults do; the R side here is run further.
STOPPING = 2e-5
TERMS = "arms + dose + offset(shift)"
MODELS = [
    ("y", "lm", {}),
    ("size", "glm", {"family": "gaussian", "link": "log"}),
    ("success", "glm", {"family": "binomial"}),
    ("answer", "glm", {"family": "binomial", "link": "probit"}),
    ("success", "glm", {"family": "binomial", "link": "cloglog"}),
    ("cbind(hits, misses)", "glm", {"family": "binomial"}),
    ("visits", "glm", {"family": "poisson"}),
    ("size", "glm", {"family": "quasipoisson"}),
    *[
        ("stage", "polr", {"method": method})
        for method in ("logistic", "probit", "cloglog", "loglog")
    ],
    ("Surv(time, status)", "coxph", {}),
    ("Surv(month, status)", "coxph", {}),
    ("Surv(entry, time, status)", "coxph", {}),
    *[
        ("Surv(time, status)", "survreg", {"dist": d})
        for d in ("weibull", "lognormal", "loglogistic")
    ],
    ('Surv(time, status, type = "left")', "survreg", {}),
    ('Surv(low, high, type = "interval2")', "survreg", {"dist": "lognormal"}),
    ('Surv(low, high, type = "interval2")', "survreg", {"dist": "gaussian"}),
]


def compare_fit(r, formula, model, arguments):
    data = with_outcomes()
    weights = data["weight"].to_numpy()
    theirs = r(
        "fit_model",
        data=data,
        formula=formula,
        model=model,
        arguments={**arguments, "weights": weights},
    )
    root = ports.pmtree(f"{formula} | x2", data, model, weights=weights, maxdepth=0, **arguments)
    fit = ports.pmodel(root, data[:1], fun=lambda fit: fit)[0]
    assert list(fit.coef.index) == list(theirs["names"])
    assert_allclose(root.coef().iloc[0], theirs["values"], atol=STOPPING)
    assert_allclose(np.sqrt(np.diag(fit.vcov)), theirs["errors"], rtol=1e-4)


@pytest.mark.parametrize(("outcome", "model", "arguments"), MODELS, ids=str)
def test_model4you_model(r, outcome, model, arguments):
    compare_fit(r, f"{outcome} ~ {TERMS}", model, arguments)


@pytest.mark.parametrize("outcome", ["Surv(month, status)", "Surv(entry, time, status)"])
def test_stratified_cox(r, outcome):
    compare_fit(r, f"{outcome} ~ {TERMS} + strata(site, flag)", "coxph", {})


def test_cox_curves(r):
    data, times = with_outcomes(), [1, 3, 8]
    new, formula = data[:4], "Surv(month, status) ~ arm + dose + offset(shift)"
    theirs = r(
        "cox_survival",
        data=data,
        formula=formula,
        newdata=new.assign(arm=data["arm"].cat.categories[1]),
        times=times,
    )
    root = pyrfa.effect_tree(f"{formula} | x2", data, "cox", centering="none", maxdepth=0)
    assert_allclose(root.outcomes(new).survival(times)["treated"], theirs.T, atol=1e-8)


@pytest.mark.parametrize(
    ("outcome", "model", "arguments"),
    [
        ("y", "Lm", {}),
        ("y", "BoxCox", {}),
        ("size", "BoxCox", {"order": 3, "log_first": True}),
        ("y", "Colr", {"support": [-1, 7]}),
        ("stage", "Polr", {}),
        ("stage", "Polr", {"method": "cloglog"}),
        ("Surv(time, status)", "Survreg", {}),
        ("Surv(time, status)", "Survreg", {"dist": "loglogistic"}),
        ("Surv(time, status)", "Coxph", {}),
        ("Surv(time, status)", "Coxph", {"log_first": True}),
        ('Surv(low, high, type = "interval2")', "Colr", {"support": [0.25, 2], "order": 4}),
    ],
    ids=str,
)
def test_tram_model(r, outcome, model, arguments):
    data, formula = with_outcomes(), f"{outcome} ~ arms + dose"
    extra = {"weights": data["weight"].to_numpy(), "offset": data["shift"].to_numpy()}
    new, q = data[["arms", "dose", "x2"]][:3], list("1234") if model == "Polr" else [0.1, 1.5, 6]
    theirs = r(
        "fit_tram",
        data=data,
        formula=formula,
        model=model,
        arguments=arguments | extra,
        newdata=new,
        q=q,
    )
    root = ports.trafotree(f"{formula} | x2", data, model, maxdepth=0, **arguments, **extra)
    assert list(root.coef().columns) == list(theirs["names"])
    assert_allclose(root.coef().iloc[0], theirs["values"], atol=STOPPING)
    assert root.logLik(weights=extra["weights"]) == pytest.approx(
        theirs["log_likelihood"][0], abs=1e-5
    )
    for kind in ("distribution", "density"):
        assert_allclose(root.predict(new, kind, q=q), theirs[kind], atol=STOPPING)
