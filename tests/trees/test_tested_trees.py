"""The test-based grower, the router and the forest weights, against their naive twins."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pyrfa import ports
from tests import naive
from tests.frames import COVARIATES, mixed

GROWN_OUT = {"mincriterion": 0, "testtype": "Univariate"}
IS_FACTOR = [name in ("site", "flag") for name in COVARIATES.split(" + ")]


@settings(max_examples=6)
@given(st.integers(0, 2**31), st.sampled_from([["w"], ["dose"], ["w", "dose"]]))
def test_a_tree_is_the_naive_tree(seed, regressors):
    data = mixed(130, seed)
    tree = ports.pmtree(
        f"y ~ {' + '.join(regressors)} | {COVARIATES}", data, minbucket=10, **GROWN_OUT
    )
    y, design = data["y"].to_numpy(), data[regressors].to_numpy(float)
    leaves = naive.tested_tree(
        tree.forest.x,
        IS_FACTOR,
        lambda rows: naive.linear_scores(y[rows], design[rows]),
        np.arange(130),
        20,
        10,
    )
    assert [list(np.flatnonzero(tree.apply() == leaf)) for leaf in tree.leaves] == list(
        map(list, leaves)
    )


def test_statistics_use_the_observed_rows_only():
    data = mixed(200, missing=0.2)
    tree = ports.pmtree(f"y ~ w | {COVARIATES}", data)
    scores, tests = naive.linear_scores(data["y"].to_numpy(), data["w"]), tree.sctest()
    for name, values, is_factor in zip(tests, tree.forest.x.T, IS_FACTOR, strict=True):
        seen = values[~np.isnan(values)]
        g = (seen[:, None] == np.unique(seen)) * 1.0 if is_factor else seen[:, None]
        statistic, df = naive.quadratic_test(scores[~np.isnan(values)], g)
        assert_allclose(
            tests[name], [statistic, -np.expm1(7 * stats.chi2.logcdf(statistic, df))], atol=1e-12
        )


def test_routing_and_weights():
    data, new = mixed(250, missing=0.1), mixed(40, seed=1, missing=0.2)
    counts = np.random.default_rng(0).poisson(1, size=(250, 8))
    forest = ports.cforest(f"y ~ {COVARIATES} + group", data, inbag=counts, random_state=0)
    trees, targets = forest.forest.trees, forest._rows(new)
    walked = [[naive.leaf_of(trees, tree, row) + 1 for tree in range(8)] for row in targets]
    assert_array_equal(forest.apply(new), walked)
    weights = naive.forest_weights(forest.apply(), forest.apply(new), counts)
    assert_allclose(forest.weights(new).toarray(), weights.T)
    assert_allclose(forest.predict(new), weights @ data["y"] / 8)
    out_of_bag = naive.forest_weights(forest.apply(), np.where(counts, 0, forest.apply()), counts)
    assert_allclose(forest.weights(OOB=True).toarray(), out_of_bag.T)


@pytest.mark.parametrize("like", [0, 1])
def test_missing_rows_join_the_side_that_they_resemble(like):
    x = np.linspace(0, 1, 200)
    y = (x > 0.25) + np.random.default_rng(0).normal(0, 0.1, 200)
    hidden = (np.arange(200) % 4 == 0) & ((x > 0.25) == like)
    tree = ports.ctree(
        "y ~ x", pd.DataFrame({"y": y, "x": np.where(hidden, np.nan, x)}), stump=True
    )
    assert tree.predict(pd.DataFrame({"x": [np.nan]}))[0] == pytest.approx(like, abs=0.1)


@pytest.mark.parametrize(("formula", "share"), [("y ~ g", 1.0), ("y ~ w | g", 0.97)])
def test_a_large_factor_is_split_about_as_well_as_by_trying_all(formula, share):
    rng = np.random.default_rng(0)
    level, w = rng.integers(14, size=700), rng.integers(2, size=700)
    y = rng.normal(size=14)[level] + w * rng.normal(size=14)[level] + rng.normal(size=700)
    data = pd.DataFrame({"y": y, "w": w, "g": pd.Categorical(level)})
    tree = (ports.pmtree if "|" in formula else ports.ctree)(formula, data, stump=True)
    scores = naive.linear_scores(y, w) if "|" in formula else y[:, None]
    white = np.linalg.qr(scores - scores.mean(axis=0))[0]
    cuts = np.array([tree.apply() == 2, *naive.possible_cuts(level, True)])
    values = ((cuts @ white) ** 2).sum(axis=1) / cuts.var(axis=1)
    assert values[0] >= share * values.max() * (1 - 1e-12)


def test_honest_trees_estimate_from_other_rows_and_stay_out_of_bag():
    data = mixed(200)
    forest = ports.cforest(f"y ~ {COVARIATES}", data, ntree=1, fraction=(0.5, 0.2), random_state=0)
    assert (forest.weights().sum(axis=1) > 0).sum() == 40
    assert forest.n_never_out_of_bag == 140
    assert not forest.weights(OOB=True).diagonal().any()
    as_r = ports.cforest(f"y ~ {COVARIATES}", data, ntree=1, fraction=(0.5, 0.2), r_quirks=True)
    assert (as_r.weights().sum(axis=1) > 0).sum() == 100
    assert as_r.weights(OOB=True).diagonal().any()
