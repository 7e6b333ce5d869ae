import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyrfa import ports
from tests.frames import COVARIATES, mixed


def test_a_tree_prints_its_rules():
    site = np.tile(["a", "b", "c"], 40)
    x = np.arange(120) // 3
    y = 10.0 * (site == "b") + (site != "b") * (x > 19)
    assert repr(
        ports.ctree("y ~ .", pd.DataFrame({"y": y, "x": x, "site": site}))
    ).splitlines() == [
        "[1] root",
        "|   [2] site in a, c",
        "|   |   [3] x <= 19: 0 (n = 40)",
        "|   |   [4] x > 19: 1 (n = 40)",
        "|   [5] site in b: 10 (n = 40)",
    ]


def test_class_predictions():
    data = mixed()
    for fit in (
        ports.ctree(f"kind ~ {COVARIATES}", data),
        ports.cforest("kind ~ x1", data, ntree=9),
    ):
        probabilities = fit.predict(data, type="prob")
        assert_allclose(probabilities.sum(axis=1), 1)
        assert list(fit.predict(data)) == list(probabilities.round(12).idxmax(axis=1))


def test_case_weights_are_repeated_rows():
    data = mixed()
    counts = np.arange(300) % 3
    weighted = ports.pmtree(f"y ~ arm | {COVARIATES}", data, weights=counts)
    repeated = ports.pmtree(f"y ~ arm | {COVARIATES}", data.loc[data.index.repeat(counts)])
    assert len(weighted.leaves) > 2
    assert_allclose(ports.pmodel(weighted, data), ports.pmodel(repeated, data))


def test_only_r_quirks_drop_rows_for_missing_covariates():
    data = mixed(missing=0.1).assign(y=lambda d: d["y"].mask(d.index == 0))
    assert ports.pmforest("y ~ w | x1", data, ntree=2).n_dropped == 1
    assert ports.pmforest("y ~ w | x1", data, ntree=2, r_quirks=True).n_dropped == 300 - len(
        data.dropna()
    )


def test_only_r_quirks_route_at_random():
    data = mixed(missing=0.2)
    fixed, drawn = (
        ports.cforest(f"y ~ {COVARIATES}", data, ntree=5, r_quirks=q) for q in (False, True)
    )
    assert_array_equal(fixed.predict(data), fixed.predict(data))
    assert (drawn.predict(data) != drawn.predict(data)).any()


def test_only_r_quirks_let_a_node_with_one_arm_split():
    x = np.arange(200.0)
    data = pd.DataFrame(
        {"x": x, "z": np.where(x < 100, -0.5, x % 2 - 0.5), "y": 50 * (x < 100) + x / 99}
    )
    strict, as_r = (
        ports.pmtree("y ~ z | x", data, min_size_group=7, r_quirks=q) for q in (False, True)
    )
    assert len(set(strict.apply()[:100])) == 1 < len(set(as_r.apply()[:100]))


def test_a_row_without_weights_gets_the_base_model():
    data = mixed()
    forest = ports.pmforest("y ~ w | x1", data, inbag=np.ones((300, 1)))
    assert forest.n_never_out_of_bag == 300
    assert_allclose(
        ports.pmodel(forest), np.tile(np.polyfit(data["w"], data["y"], 1)[::-1], (300, 1))
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"maxsurrogate": 2}, "maxsurrogate is not supported"),
        ({"MIA": True}, "MIA is not supported"),
        ({"minbuket": 3}, "'minbuket' is not supported"),
        ({"control": {}}, "plain keywords"),
        ({"testtype": "MonteCarlo"}, "testtype must be one of"),
        ({"minbucket": -1}, "minbucket must be a whole number"),
        ({"fraction": (0.7, 0.7)}, "sum up to 1"),
        ({"inbag": np.ones((7, 2))}, "one row for each of the 300 rows"),
        ({"inbag": np.ones((300, 2)), "ntree": 3}, "inbag has 2 columns"),
        ({"r_seed": 1, "random_state": 1}, "not both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize(
    ("port", "formula"), [(ports.cforest, "y ~ x1"), (ports.pmforest, "y ~ w | x1")]
)
def test_arguments_are_refused_by_name(port, formula, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        port(formula, mixed(), **keywords)
