import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pyrfa.data.bins import assign_bins, empty_bins, sort_by
from pyrfa.trees.leaves import NO_LEAF, leaves_of, most_neighbours
from pyrfa.trees.nodes import LEAF, NODE, Trees
from pyrfa.trees.regression_splits import best_level_set, empty_histogram
from pyrfa.trees.sampling import Samples, make_sampler, split_draws
from pyrfa.trees.streams import as_seed, own_streams, r_stream, uniform
from pyrfa.trees.tails import Simulation, log_chi_square_cdf, simulated_tail, wedge_tail
from tests.compiled import callable_from_python

SEEDS = st.integers(0, 2**31)


@given(SEEDS, st.integers(1, 300), st.sampled_from([2, 9, 70, 5000, 20_000]))
def test_bins_keep_order_and_ties(seed, size, n_keys):
    rng = np.random.default_rng(seed)
    ranks, rows = rng.integers(n_keys, size=400, dtype=np.uint32), rng.integers(400, size=size)
    work = empty_bins(size, n_keys)
    n_bins = callable_from_python(assign_bins)(ranks, n_keys, rows, work)
    assert_array_equal(stats.rankdata(work.of_row), stats.rankdata(ranks[rows]))
    assert work.of_row.max() < n_bins <= size
    assert not work.words.any() and not work.summary.any()


@given(SEEDS, st.integers(0, 200))
def test_sort_by(seed, size):
    values, order = np.random.default_rng(seed).normal(size=size), np.arange(size)
    callable_from_python(sort_by)(order, values)
    assert_array_equal(order, np.argsort(values))


@pytest.mark.parametrize("df", [1, 2, 3, 4, 7, 56, 999])
def test_chi_square_criterion_is_accurate_in_both_tails(df):
    statistics = df * np.array([0.3, 0.9, 1, 1.1, 2]) + [0, 0, 0, 5, 300]
    ours = [callable_from_python(log_chi_square_cdf)(statistic, df) for statistic in statistics]
    expected = np.where(
        statistics < df,
        stats.chi2.logcdf(statistics, df),
        np.log1p(-stats.chi2.sf(statistics[:], df).clip(max=0.99)),
    )
    assert_allclose(ours, expected, rtol=1e-10)


@pytest.mark.parametrize(("bound", "correlation"), [(0.8, 0.0), (2.0, 0.7), (3.0, -0.95)])
def test_the_maximum_of_two_normals(bound, correlation):
    normal = stats.multivariate_normal(cov=[[1, correlation], [correlation, 1]])
    expected = 1 - normal.cdf([bound, bound], lower_limit=[-bound, -bound])
    angle, wedge = np.arccos(correlation), callable_from_python(wedge_tail)
    assert wedge(bound, angle) + wedge(bound, np.pi - angle) == pytest.approx(expected, rel=1e-5)
    loadings = np.array([[1, 0], [correlation, np.sin(angle)]])
    work = Simulation(np.zeros(1, np.uint64), loadings, np.empty(2), np.empty((2, 2)))
    simulated = callable_from_python(simulated_tail)(bound, 2, 2, np.array([0.3, 0.7]), work)
    assert simulated == pytest.approx(expected, rel=0.03)


def test_rs_stream():
    # set.seed(42); runif(3) and set.seed(42); sample(10)
    stream = r_stream(42)[0]
    draws = [callable_from_python(uniform)(stream) for _ in range(3)]
    assert_allclose(draws, [0.9148060, 0.9370754, 0.2861395], atol=1e-7)
    first_nine = make_sampler(10, 0.9, replace=False).draw(r_stream(42), 1)[0] + 1
    assert_array_equal(first_nine, [1, 5, 10, 8, 2, 4, 6, 9, 7])


def test_a_saved_random_seed_continues_the_stream():
    stream = r_stream(7)
    callable_from_python(uniform)(stream[0])
    saved = [10403, int(stream[0, -1]), *stream[0, :-1].astype(np.uint32).view(np.int32).tolist()]
    assert_array_equal(r_stream(saved), stream)


@pytest.mark.parametrize("replace", [False, True])
def test_unequal_draws_follow_their_probabilities(replace):
    probabilities = np.array([0.1, 0.0, 0.2, 0.3, 0.4])
    draws = make_sampler(5, 0.4, replace, probabilities).draw(
        own_streams(as_seed(0), 20_000), 20_000
    )
    expected = np.outer(probabilities, probabilities)
    if not replace:
        expected *= (1 - np.eye(5)) / (1 - probabilities)[:, None]
    observed = np.bincount(5 * draws[:, 0] + draws[:, 1], minlength=25).reshape(5, 5)
    assert not observed[expected == 0].any()
    assert stats.chisquare(observed[expected > 0], 20_000 * expected[expected > 0]).pvalue > 0.001


def test_clusters_are_drawn_and_halved_whole():
    clusters, streams = np.random.default_rng(0).integers(12, size=100), own_streams(as_seed(0), 9)
    sampler = make_sampler(100, 0.5, False, clusters=clusters)
    halves = [sampler.rows(half) for half in split_draws(sampler.draw(streams, 9), 2, streams)]
    for tree in range(9):
        first, second = (half.rows[half.starts[tree] : half.starts[tree + 1]] for half in halves)
        assert (len(set(clusters[first])), len(set(clusters[[*first, *second]]))) == (2, 6)
        for rows in (first, second):
            assert sorted(rows) == list(np.flatnonzero(np.isin(clusters, clusters[rows])))


@given(st.integers(0, 2**31), st.sampled_from([3, 61, 62, 63, 200]))
def test_rows_follow_a_factor_split_whatever_its_levels(seed, n_levels):
    rng = np.random.default_rng(seed)
    listed = np.unique([*rng.integers(n_levels, size=5), n_levels - 1])
    goes_right, nodes = rng.integers(2, size=len(listed)), np.zeros(3, NODE)
    nodes["column"] = 0, LEAF, LEAF
    share, missing_left = rng.uniform(), rng.integers(2)
    nodes[["right", "level_count", "left_share", "missing_left"]][0] = (
        2,
        len(listed),
        share,
        missing_left,
    )
    levels = (2 * listed + goes_right).astype(np.int32)
    trees = Trees(np.array([0, 3]), nodes, np.array([0, len(levels)]), levels)
    sides = dict(zip(listed, goes_right, strict=True))
    expected = [1 + sides.get(level, share < 0.5) for level in range(210)] + [2 - missing_left]
    assert_array_equal(leaves_of(trees, np.append(np.arange(210), np.nan)[:, None])[0], expected)


@given(st.integers(0, 2**31), st.integers(2, 60))
def test_levels_are_ordered_by_mean_by_counting_and_by_sorting(seed, n_bins):
    rng, histogram = np.random.default_rng(seed), empty_histogram(n_bins)
    histogram.weights[:] = weights = rng.integers(3, size=n_bins)
    histogram.sums[:] = weights * (means := rng.integers(5, size=n_bins))
    callable_from_python(best_level_set)(histogram, n_bins, float(weights.sum()), 0.5)
    n_levels = np.count_nonzero(weights)
    assert sorted(histogram.order[:n_levels]) == np.flatnonzero(weights).tolist()
    assert_array_equal(means[histogram.order[:n_levels]], np.sort(means[weights > 0]))


def test_the_bound_on_neighbours_adds_up_leaf_sizes():
    members = Samples(np.array([0, 0, 2, 5, 12]), np.zeros(12, dtype=np.uint32))
    starts, leaves = np.array([0, 3, 4]), np.array([[1, 0], [2, NO_LEAF]], dtype=np.int32)
    assert [most_neighbours(starts, members, leaves[k:]) for k in range(3)] == [9, 3, 1]
