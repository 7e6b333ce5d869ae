import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyrfa.trees.nodes import empty_trees
from pyrfa.trees.regression_forest import RegressionSettings, find_patterns, out_of_bag_forest
from pyrfa.trees.regression_grower import Limits, grow_regression_trees, make_workspace
from pyrfa.trees.sampling import samples_from_counts
from pyrfa.trees.streams import as_seed, own_streams
from tests import naive

IS_FACTOR = np.array([0, 0, 0, 1])


@settings(max_examples=12)
@given(st.integers(0, 2**31), st.sampled_from([1, 4]), st.booleans())
def test_a_tree_is_the_naive_tree(seed, min_bucket, few_values):
    rng = np.random.default_rng(seed)
    first = rng.integers(3, size=70) if few_values else rng.normal(size=70)
    x = np.column_stack(
        [first, rng.integers(6, size=70), rng.integers(2, size=70), np.arange(70) % 4]
    )
    x, y = x.astype(float), 100 + x[:, 1] + (x[:, 3] == 2) + rng.normal(size=70)
    counts, weights = rng.poisson(1, size=70), rng.uniform(0.5, 1.5, size=70)
    # Ordering a factor's levels by mean finds the best split only without a bound on its sides.
    is_factor = IS_FACTOR * (min_bucket == 1)
    patterns, trees, gains = find_patterns(x, is_factor), empty_trees(1, 70, 4), np.zeros(4)
    means, limits = np.empty(140), Limits(4, 5.0, min_bucket - 1.0, -1, np.nan)
    samples, streams = samples_from_counts(counts[None]), own_streams(as_seed(0), 1)
    work = make_workspace(patterns)
    grow_regression_trees(patterns, y, weights, samples, limits, streams, work, trees, means, gains)

    rows, weights = np.flatnonzero(counts), weights * counts
    leaves = naive.regression_tree(x, is_factor, y, weights, rows, 5, min_bucket - 1)
    for leaf in leaves:
        ours = [means[naive.leaf_of(trees, 0, x[row])] for row in leaf]
        assert_allclose(ours, np.average(y[leaf], weights=weights[leaf]), rtol=1e-12)
    left_over = sum(naive.squared_error(y[leaf], weights[leaf]) for leaf in leaves)
    assert gains.sum() == pytest.approx(naive.squared_error(y, weights) - left_over)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_prediction_does_not_depend_on_its_own_outcome_or_clusters(clustered):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    clusters = np.arange(200) // 10 if clustered else None
    own = np.arange(200) < (10 if clustered else 1)
    before, after = (
        out_of_bag_forest(
            find_patterns(x), target, RegressionSettings(50), as_seed(1), clusters=clusters
        )
        for target in (y, y + 50 * own)
    )
    assert_allclose(after.predictions[own], before.predictions[own], rtol=1e-12)
    assert after.predictions[~own].max() > 5


def test_permutation_importance_finds_the_column_that_matters():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    forest = RegressionSettings(60, mtry=3, importance="permutation")
    importance = out_of_bag_forest(find_patterns(x), x[:, 1], forest, as_seed(0)).importance
    assert_allclose(importance, [0, 2 * x[:, 1].var(), 0], atol=0.1)
