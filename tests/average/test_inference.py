import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from pyrfa.average.groups import GroupTerm, intercept_only
from pyrfa.average.inference import fit_line
from pyrfa.average.random_effects import MixedModel
from pyrfa.average.resampling import pooled_resamples, wild_resamples
from pyrfa.trees.streams import as_seed

RNG = np.random.default_rng(0)
X = RNG.normal(size=400)
Y = 2 * X + np.abs(X) * RNG.normal(size=400)
CLUSTERS = RNG.integers(40, size=400)


@pytest.mark.parametrize("se_type", ["HC0", "HC1", "HC2", "HC3"])
def test_against_statsmodels(se_type):
    theirs = sm.OLS(Y, sm.add_constant(X)).fit(cov_type=se_type)
    assert_allclose(fit_line(X, Y, se_type).std_errors, theirs.bse)


def test_cr2_with_single_rows_is_hc2_in_any_units():
    expected = fit_line(X, Y, "HC2").std_errors
    assert_allclose(
        fit_line(1e9 * X, Y, "CR2", clusters=np.arange(400)).std_errors * [1, 1e9], expected
    )


def test_cr2_needs_no_matrix_per_cluster():
    x, y = np.random.default_rng(0).normal(size=(2, 400_000))
    assert fit_line(x, y, "CR2", clusters=np.arange(400_000) % 4).df == pytest.approx(3, abs=0.01)


def test_resamples_spread_as_the_matching_standard_error():
    # 999 resamples leave a relative error of 2.2%; this allows four of those.
    line = fit_line(X, Y, "classical")
    assert pooled_resamples(line, as_seed(0)).std() == pytest.approx(line.std_errors[1], rel=0.09)
    line = fit_line(X, Y, "CR0", clusters=CLUSTERS)
    assert wild_resamples(line, CLUSTERS, as_seed(0)).std() == pytest.approx(
        line.std_errors[1], rel=0.09
    )


def test_a_mixed_model_is_the_same_with_dense_and_sparse_products(monkeypatch):
    rng, codes = np.random.default_rng(0), np.arange(120) % 12
    values = np.column_stack([np.ones(120), rng.normal(size=120)])
    y = (values * rng.normal(size=(12, 2))[codes]).sum(axis=1) + rng.normal(size=120)
    model = intercept_only(120).fixed, [GroupTerm("g", codes, values)], np.ones(120)
    dense = MixedModel(*model)(y[:, None])
    monkeypatch.setattr("pyrfa.average.random_effects._DENSE_UP_TO", 0)
    np.testing.assert_allclose(MixedModel(*model)(y[:, None]), dense, atol=1e-5)
    assert dense.std() < 0.7 * y.std()
