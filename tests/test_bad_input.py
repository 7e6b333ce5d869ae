"""Bad input gets an error that names its cause, through every door, before anything is fitted."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import pyrfa
from pyrfa import ports
from tests.frames import mixed

DOORS = {
    "rfa": lambda data: pyrfa.rfa("y ~ w + x1 + x2", data),
    "rfa 2020": lambda data: ports.rfa("y ~ w + x1 + x2", data),
    "rfa 0.2": lambda data: ports.rfa("y ~ w", data, covariates="~ x1 + x2"),
    "effect_forest": lambda data: pyrfa.effect_forest("y ~ w | x1 + x2", data),
    "pmtree": lambda data: ports.pmtree("y ~ w | x1 + x2", data),
    "pmforest": lambda data: ports.pmforest("y ~ w | x1 + x2", data),
}
FAULTS = {
    "no column 'x2'. Did you mean 'X2'": lambda data: data.rename(columns={"x2": "X2"}),
    "treatment 'w' is constant: it is 1": lambda data: data.assign(w=1),
    "treatment 'w' is constant: it is a": lambda data: data.assign(w="a"),
    "'w' is constant: it is 0": lambda data: data.assign(y=data["y"].mask(data["w"] == 1)),
    "numeric, but 'y' holds text": lambda data: data.assign(y=data["kind"].astype(str)),
    "empty: 0 rows": lambda data: data[:0],
    "'y' is missing in every row": lambda data: data.assign(y=np.nan),
    "'x1' holds an infinite value": lambda data: data.assign(x1=np.inf),
    "'x1' holds numbers and the text 'n.a.'": lambda data: data.assign(
        x1=["n.a.", *data["x1"][1:]]
    ),
}


@pytest.fixture
def no_fitting(monkeypatch):
    def fail(*args):
        raise AssertionError("fitting began")

    monkeypatch.setattr("pyrfa.trees.regression_forest.spread_batches", fail)
    monkeypatch.setattr("pyrfa.trees.forest.spread_batches", fail)
    monkeypatch.setattr("pyrfa.nuisance.ridge.run_batches", fail)


@pytest.mark.parametrize("message", FAULTS)
@pytest.mark.parametrize("door", DOORS)
def test_bad_data(door, message, no_fitting):
    with pytest.raises(ValueError, match=message):
        DOORS[door](FAULTS[message](mixed()))


@pytest.mark.parametrize("door", ["rfa", "rfa 2020", "rfa 0.2", "effect_forest"])
@pytest.mark.parametrize("rule", ["x1 > 0.3", "x1 + 2 * x2 > 1"])
def test_a_treatment_that_the_covariates_determine(door, rule):
    data = mixed()
    with pytest.raises(ValueError, match="'w' is determined by"):
        DOORS[door](data.assign(w=data.eval(rule)))


@pytest.mark.parametrize(
    ("formula", "keywords", "message"),
    [
        ("y ~ w", {}, "no covariates"),
        ("y ~ .", {}, "first term must be the treatment"),
        ("y ~ w * x1", {}, "treatment 'w' cannot be among the covariates"),
        ("y ~ w + log(y + 9)", {}, "outcome 'y' cannot be among the covariates"),
        ("y ~ arms + x1", {}, "'arms' has 3 levels"),
        ("y ~ w + x1", {"covariates": "~ x2"}, "not in both"),
        ("y ~ w + x1 + (1 | group)", {}, "go in fes_and_res"),
        ("y ~ w + x1", {"se_type": "CR2"}, "without clusters"),
        ("y ~ w + x1", {"se_type": "HC2", "clusters": "group"}, "with clusters"),
        ("y ~ w + x1", {"clusters": np.zeros(300)}, "At least 2 clusters"),
        ("y ~ w + x1", {"weights": "x1"}, "must not be negative"),
        ("y ~ w + x1", {"weights": [1, 2]}, "each of the 300 rows"),
        ("y ~ w + x1", {"ntree": 5}, "'ntree' is not supported"),
        ("y ~ w + x1", {"num_trees": 0}, "num_trees must be"),
        ("y ~ w + x1", {"learner": Ridge(), "mtry": 1}, "which learner replaces"),
        ("y ~ w + x1", {"learner": "ridge"}, "scikit-learn estimator"),
        ("y ~ w + x1", {"random_state": -1}, "random_state must be"),
    ],
)
def test_bad_rfa_arguments(formula, keywords, message, no_fitting):
    with pytest.raises((TypeError, ValueError), match=message):
        pyrfa.rfa(formula, mixed(), **keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"family": "gamma"}, "family must be one of"),
        ({"centering": "robin"}, "centering must be one of"),
        ({"propensity": 1.2}, "between 0 and 1"),
        ({"centering": "none", "propensity": 0.5}, "propensity is not used"),
        ({"ntree": 0}, "ntree must be"),
        ({"min_size_group": -1}, "min_size_group must be"),
    ],
)
def test_bad_forest_arguments(keywords, message, no_fitting):
    with pytest.raises(ValueError, match=message):
        pyrfa.effect_forest("y ~ w | x1", mixed(), **keywords)
