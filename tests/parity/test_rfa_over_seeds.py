"""RFA's random stages: its forests, and both versions from end to end."""

import numpy as np
import pytest

from pyrfa import datasets, ports
from pyrfa.average.result import r_squared
from pyrfa.trees.regression_forest import RegressionSettings, find_patterns, out_of_bag_forest
from pyrfa.trees.streams import as_seed
from tests.frames import COVARIATES, mixed
from tests.parity.equivalence import assert_equivalent, equivalence_gap

SEEDS = list(range(1, 31))
FEWER_SEEDS = SEEDS[:15]
VOTERS = "AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY + WARD"
NUMBERS = ["x1", "x2", "x3", "count", "w", "dose"]


def forests(patterns, y, settings, **extra):
    fits = [out_of_bag_forest(patterns, y, settings, as_seed(seed), **extra) for seed in SEEDS]
    return {
        "r_squared": [r_squared(y, y - fit.predictions, np.ones(len(y))) for fit in fits],
        "spread": [fit.predictions.std(ddof=1) for fit in fits],
        "importance": np.transpose([fit.importance for fit in fits]),
    }


@pytest.mark.parametrize(
    "settings",
    [
        {"importance": "impurity"},
        {"importance": "permutation"},
        {"mtry": 6, "min_node_size": 30},
        {"max_depth": 3, "min_bucket": 12},
        {"replace": False},
        {"sample_fraction": 0.3},
    ],
    ids="-".join,
)
def test_ranger(r, settings):
    data, settings = mixed(), {"num_trees": 200, **settings}
    x, y = data[NUMBERS], data["y"].to_numpy()
    theirs = r(
        "ranger", x=x, y=y, seeds=SEEDS, **{k.replace("_", "."): v for k, v in settings.items()}
    )
    ours = forests(find_patterns(x.to_numpy(float)), y, RegressionSettings(**settings))
    for name in ["r_squared", "spread", *(["importance"] if "importance" in settings else [])]:
        assert_equivalent(ours[name], theirs[name], name)


def test_ranger_with_case_weights(r):
    data = mixed()
    x, y = data[NUMBERS], data["y"].to_numpy()
    weights = 0.2 + data["success"].to_numpy()
    theirs = r("ranger", x=x, y=y, seeds=SEEDS, **{"num.trees": 200, "case.weights": weights})
    patterns, settings = find_patterns(x.to_numpy(float)), RegressionSettings(200)
    ours = forests(patterns, y, settings, probabilities=weights)
    assert_equivalent(ours["r_squared"], theirs["r_squared"], "r_squared")
    # The comparison must be able to fail: without the weights it does.
    assert equivalence_gap(forests(patterns, y, settings)["r_squared"], theirs["r_squared"]) > 1


def test_random_forest_with_whole_factors(r):
    data = mixed()
    x, y = data[["x1", "x2", "count", "grade", "site", "group"]], data["y"].to_numpy()
    theirs = r("random_forest", x=x, y=y, seeds=SEEDS, ntree=200)
    codes = x.apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    patterns = find_patterns(codes.to_numpy(float), np.array([0, 0, 0, 0, 1, 1]))
    ours = forests(patterns, y, RegressionSettings(200, mtry=2), absent_outcome=y.mean())
    for name in ("r_squared", "spread"):
        assert_equivalent(ours[name], theirs[name], name)


def compare_fits(theirs, seeds, **call):
    fits = [ports.rfa(**call, random_state=seed) for seed in seeds]
    ours = [{"ate": fit.ate, "std_error": fit.std_error, **fit.r_squared} for fit in fits]
    for name in theirs:
        assert_equivalent([figures[name] for figures in ours], theirs[name], name)


@pytest.mark.parametrize("treatment", ["w", "dose"])
def test_rfa_2020(r, treatment):
    call = {"formula": f"y ~ {treatment} + {COVARIATES}", "data": mixed(missing=0.02)}
    compare_fits(r("rfa_2020", seeds=SEEDS, **call), SEEDS, **call)


@pytest.mark.parametrize(
    "settings",
    [
        {"formula": "y ~ arm"},
        {"formula": "y ~ dose", "fes_and_res": "~ group", "clusters": "group", "se_type": "CR2"},
        {"formula": "y ~ w", "fes_and_res": "~ (1 | group)", "se_type": "HC3"},
    ],
    ids=["plain", "fixed", "random"],
)
def test_rfa_02(r, settings):
    call = {"data": mixed(), "covariates": f"~ {COVARIATES}", **settings}
    compare_fits(r("rfa_02", seeds=SEEDS, **call), SEEDS, **call)


def test_rfa_2020_on_gerber_green_imai(r):
    call = {"formula": f"VOTED98 ~ PHN.C1 + {VOTERS}", "data": datasets.gerber_green_imai()}
    compare_fits(r("rfa_2020", seeds=FEWER_SEEDS, **call), FEWER_SEEDS, **call)


def test_rfa_02_on_gerber_green_imai(r):
    data = datasets.gerber_green_imai()
    call = {"formula": "VOTED98 ~ PHN.C1", "data": data, "covariates": f"~ {VOTERS}"}
    compare_fits(r("rfa_02", seeds=FEWER_SEEDS, **call), FEWER_SEEDS, **call)
