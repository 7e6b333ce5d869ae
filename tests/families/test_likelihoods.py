"""Checks that every likelihood faces: numerical derivatives, weights, units and its distribution."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from pyrfa.data.design import Design
from pyrfa.data.partitioned import read_variables, select_rows
from pyrfa.families.base import Observations
from pyrfa.families.catalogue import find_family
from pyrfa.families.iterative import Iterative
from tests import naive
from tests.frames import with_outcomes

SURVIVAL = "Surv(time, status)"
INTERVAL = 'Surv(low, high, type = "interval2")'
MODELS = [
    ("y", "gaussian", None),
    ("size", "gaussian", "log"),
    *[("success", "binomial", link) for link in ("logit", "probit", "cloglog")],
    ("visits", "poisson", None),
    ("size", "quasipoisson", None),
    *[("stage", "ordinal", link) for link in ("logit", "probit", "cloglog", "loglog")],
    *[(SURVIVAL, name, None) for name in ("weibull", "lognormal", "loglogistic", "Coxph")],
    *[(INTERVAL, name, None) for name in ("weibull", "Colr")],
    *[("y", name, None) for name in ("Lm", "BoxCox", "Colr")],
]
COX = [("Surv(month, status)", "cox", None), ("Surv(entry, time, status)", "cox", None)]


def base_model(outcome, name, link, data=None):
    data = with_outcomes(150) if data is None else data
    variables = read_variables(f"{outcome} ~ arm + dose + offset(shift) | x2", data, True, [])
    sample, family = select_rows(variables, "weight"), find_family(name, link)
    return family.model(
        Observations(family.checked(sample.outcome), sample.design, sample.offset, sample.weights)
    )


def row_objectives(base, parameters):
    fit = replace(base.overall.fit, parameters=parameters[None], extra=np.ones(1))
    rows = np.arange(base.n_rows)
    return base.data.weights * base.log_likelihoods(fit.take(np.zeros_like(rows)), rows)


def derivatives(function, at, step=1e-5):
    moves = step * np.eye(len(at))
    return np.array([(function(at + move) - function(at - move)) / (2 * step) for move in moves])


@pytest.mark.parametrize(("outcome", "name", "link"), MODELS[1:], ids=str)
def test_scores_are_the_derivatives_of_the_log_likelihood(outcome, name, link):
    base = base_model(outcome, name, link)
    assert isinstance(base, Iterative)
    parameters = base.overall.fit.parameters[0]
    likelihood, *_ = base.solve(np.arange(base.n_rows), np.ones(base.n_rows), base.start)
    own = base.scores(likelihood, base.n_rows)
    scores = (np.linalg.inv(base.score_parameters).T @ own)[: len(parameters)]
    assert_allclose(
        scores, derivatives(lambda at: row_objectives(base, at), parameters), atol=1e-5, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("outcome", "name", "link"), [MODELS[i] for i in (2, 5, 7, 9, 11, 12, 15, 17)], ids=str
)
def test_the_covariance_inverts_the_second_derivatives(outcome, name, link):
    base = base_model(outcome, name, link)
    hessian = derivatives(
        lambda at: derivatives(lambda point: row_objectives(base, point).sum(), at, 1e-4),
        base.overall.fit.parameters[0],
        1e-4,
    )
    assert_allclose(base.overall.covariance, np.linalg.inv(-hessian), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(("outcome", "name", "link"), COX, ids=str)
def test_cox_against_the_naive_partial_likelihood(outcome, name, link):
    base = base_model(outcome, name, link)
    data, slopes = base.data, base.overall.fit.parameters[0]

    def objective(predictor):
        return naive.efron(data.outcome, predictor + data.offset, data.weights)

    assert_allclose(
        derivatives(lambda at: objective(data.design.matrix @ at), slopes), 0, atol=1e-5
    )
    unweighted = base_model(outcome, name, link, with_outcomes(60).assign(weight=1.0))
    data = unweighted.data
    martingales = derivatives(objective, data.design.matrix @ unweighted.overall.fit.parameters[0])
    assert_allclose(unweighted.overall.residuals, martingales, atol=1e-6)


def test_a_bound_that_binds_gives_the_constrained_optimum():
    data = with_outcomes(150).assign(y=lambda d: d["y"] + 12 * (d["x2"] > 0.5))
    base = base_model("y", "BoxCox", None, data)
    theta = base.overall.fit.parameters[0]
    assert (np.diff(theta[:7]) == 0).any()
    rising = {"type": "ineq", "fun": lambda at: np.diff(at[:7])}
    start = np.append(np.linspace(-1, 1, 7), [0, 0])
    best = minimize(
        lambda at: -row_objectives(base, at).sum(), start, constraints=rising, tol=1e-10
    )
    assert row_objectives(base, theta).sum() == pytest.approx(-best.fun, abs=1e-6)


@pytest.mark.parametrize(("outcome", "name", "link"), [*MODELS, COX[1]], ids=str)
def test_units_of_a_regressor_and_repeated_rows(outcome, name, link):
    base = base_model(outcome, name, link)
    family, data, slopes = find_family(name, link), base.data, base.slopes(base.overall.fit)[0]
    moved = Design(data.design.names, data.design.matrix * [1, 1e-7] + [0, 1e-4])
    other = family.model(replace(data, design=moved))
    assert_allclose(other.slopes(other.overall.fit)[0] * [1, 1e-7], slopes, atol=1e-6)
    if name != "cox":
        counts = 1 + np.arange(base.n_rows) % 3
        repeated = base.estimate(np.arange(base.n_rows).repeat(counts))
        assert_allclose(
            repeated.fit.parameters, base.estimate(None, counts).fit.parameters, atol=1e-4
        )


@pytest.mark.parametrize(
    ("outcome", "name", "link"), [MODELS[i] for i in (0, 11, 12, 13, 14, 17, 19)], ids=str
)
def test_a_continuous_distribution_is_consistent(outcome, name, link):
    base = base_model(outcome, name, link)
    law = base.law(base.overall.fit.take(np.zeros(2, dtype=int)), np.array([0.0, 0.7]))
    probabilities = np.array([[0.001, 0.2, 0.5, 0.9, 0.999]])
    quantiles = law.quantile(probabilities)
    assert_allclose(law.distribution(quantiles), np.tile(probabilities, (2, 1)), rtol=1e-8)
    step = 1e-6 * np.abs(quantiles)
    slope = (law.distribution(quantiles + step) - law.distribution(quantiles - step)) / (2 * step)
    assert_allclose(law.density(quantiles), slope, rtol=1e-5)
    assert_allclose(law.hazard(quantiles), slope / (1 - probabilities), rtol=1e-5)
    grid = law.quantile((np.arange(20_000)[None] + 0.5) / 20_000)
    assert_allclose(law.mean(), grid.mean(axis=1), rtol=0.01)
    if outcome == SURVIVAL:
        assert_allclose(law.restricted_mean(1.5), np.minimum(grid, 1.5).mean(axis=1), rtol=1e-4)
