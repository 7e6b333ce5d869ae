"""RFA's deterministic stages, against estimatr, lm, lme4 and RFA itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyrfa import datasets, ports
from pyrfa.average.distortion import Distortion
from pyrfa.average.final_stage import conclude
from pyrfa.average.fixed_effects import FixedEffects
from pyrfa.average.inference import fit_line
from pyrfa.average.random_effects import MixedModel
from pyrfa.average.study import read_study
from pyrfa.nuisance.stacking import Residuals
from pyrfa.trees.streams import as_seed
from tests.frames import COVARIATES, mixed

EXACT = 1e-9
# lme4 stops its search early, with its variances good to about four digits.
LME4 = 2e-4

SE_TYPES = [(name, False) for name in ("classical", "HC0", "stata", "HC2", "HC3")]
SE_TYPES += [(name, True) for name in ("CR0", "stata", "CR2")]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("se_type", "clustered"), SE_TYPES)
def test_final_regression(r, se_type, clustered, weighted):
    data = mixed(120)
    x, y = data["centred"].to_numpy(), data["y"].to_numpy()
    # Unequal clusters, down to single rows.
    clusters = np.unique(
        (np.arange(120) ** 2) // 600 + (np.arange(120) == 119), return_inverse=True
    )[1]
    extra = {"weights": data["weight"].to_numpy() if weighted else None}
    extra["clusters"] = clusters if clustered else None
    theirs = r("lm_robust", x=x, y=y, se_type=se_type, **extra)
    ours = fit_line(x, y, se_type, **extra)
    assert_allclose(ours.estimates, theirs["estimate"], rtol=EXACT)
    assert_allclose(ours.std_errors, theirs["std.error"], rtol=EXACT)
    assert_allclose(ours.df, theirs["df"], rtol=EXACT)


def test_cr2_when_one_cluster_alone_fixes_the_slope(r):
    y, clusters = mixed(60)["y"].to_numpy(), np.arange(60) // 10
    x = (clusters == 0).astype(float)
    theirs = r("lm_robust", x=x, y=y, se_type="CR2", clusters=clusters)
    ours = fit_line(x, y, "CR2", clusters=clusters)
    assert_allclose([ours.std_errors, ours.df], [theirs["std.error"], theirs["df"]], rtol=1e-7)


def groups_of(data, terms):
    return read_study("y ~ w", data, "~ x2", terms, None, None, as_r=True).groups


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "terms", ["group", "group + period", "group:flag + group + count", "period + period:x1"]
)
def test_fixed_effects(r, terms, weighted):
    data = mixed()
    weights = data["weight"].to_numpy() if weighted else np.ones(len(data))
    theirs = r("lm_residuals", data=data, formula=f"y ~ {terms}", weights=weights)
    ours = FixedEffects(groups_of(data, terms).fixed, weights)(data[["y"]].to_numpy())
    assert_allclose(ours[:, 0], theirs, atol=EXACT)


@pytest.mark.parametrize(
    ("terms", "weighted"),
    [
        ("(1 | group)", False),
        ("(1 | group)", True),
        ("(1 | period)", False),
        ("period + count + (1 | group)", False),
        ("site + site:flag + (1 | group)", False),
        ("(1 | group) + (1 | site)", False),
        ("(1 | group/flag)", False),
        ("(1 + x1 | group)", False),
        ("(x1 || group)", False),
    ],
)
def test_random_effects(r, terms, weighted):
    data = mixed()
    weights = data["weight"].to_numpy() if weighted else np.ones(len(data))
    theirs = r("lmer_residuals", data=data, formula=f"y ~ {terms}", weights=weights)
    groups = groups_of(data, terms)
    ours = MixedModel(groups.fixed, groups.random, weights)(data[["y"]].to_numpy())
    assert_allclose(ours[:, 0], theirs, atol=LME4)


@pytest.mark.parametrize(
    "terms",
    [
        COVARIATES,
        "x1 * site + x2:flag + log(x2) + I(x1^2)",
        "(x1 + grade + flag)^2 - x1:flag",
        "flag / site + factor(count) + ordered(count) + I(x1 > 0)",
    ],
)
def test_model_matrix(r, terms):
    data = mixed(100)
    theirs = r("model_matrix", data=data, formula=f"~ {terms}")
    ours = ports.rfa("y ~ w", data, covariates=terms, num_trees=60, random_state=0).covmat
    assert list(ours.columns) == list(theirs["names"])
    assert_allclose(ours, theirs["matrix"], atol=EXACT)


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, EXACT),
        ({"fes_and_res": "~ group", "clusters": "group", "se_type": "CR2"}, EXACT),
        ({"fes_and_res": "~ (1 | group)", "se_type": "HC2"}, LME4),
    ],
    ids=["plain", "fixed", "random"],
)
def test_rfa_02_on_its_own_residuals(r, settings, tolerance):
    data, covariates = mixed(missing=0.02), f"~ {COVARIATES}"
    call = {"formula": "y ~ arm", "data": data, "covariates": covariates, **settings}
    theirs = r("rfa_02_stages", seed=1, **call)
    fit = ports.rfa(**call, random_state=1)
    assert list(fit.covmat.columns) == list(theirs["terms"])
    assert_allclose(fit.covmat, theirs["covmat"], atol=tolerance)

    study, residuals = fit.study, [Residuals(theirs["yres"]), Residuals(theirs["xres"])]
    same = conclude(
        study, study.targets, residuals, [], fit.se_type, study.clusters, None, as_seed(0)
    )
    summary = ports.summary_rfa(same)
    assert list(summary.columns) == list(theirs["summary"])
    for name in ("estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high"):
        assert_allclose(summary[name], theirs["summary"][name], rtol=EXACT)
    if not settings:
        for name in ("OOB.response", "OOB.predictor"):
            assert_allclose(summary[name], theirs["summary"][name], rtol=EXACT)

    assert list(ports.get_cod(fit).columns) == list(theirs["cod"])
    distortion = Distortion(theirs["covmat"], theirs["xres"], np.ones(fit.n))
    assert_allclose(distortion.estimates(), theirs["cod"]["estimate"], atol=EXACT)
    # R's 1,000 resamples leave a relative error of 1 / sqrt(2,000) = 2.2%; this allows four of those.
    errors = distortion.bootstrap(10_000, as_seed(0)).std(axis=0)
    assert_allclose(errors, theirs["cod"]["std.error"], rtol=0.09)


def test_gerber_green_imai_is_the_data_of_matching(r):
    theirs, ours = r("gerber_green_imai"), datasets.gerber_green_imai()
    assert list(ours["WARD"].cat.categories) == list(theirs["wards"])
    ours["WARD"] = ours["WARD"].cat.codes + 1
    assert list(ours.columns) == list(theirs["columns"])
    assert_allclose(ours.to_numpy(float).T, list(theirs["columns"].values()), rtol=1e-14)
