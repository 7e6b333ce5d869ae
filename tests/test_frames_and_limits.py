"""Other kinds of frame, changes that must not matter, limits, and scikit-learn's conventions."""

import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.utils import estimator_checks

import pyrfa
from pyrfa import ports
from tests.frames import mixed

NAMES = ["x1", "x2", "count", "site"]
DATA = mixed(200, missing=0.03)[["y", "w", *NAMES]].astype({"site": object})


def covariates(names):
    return " + ".join(f"`{name}`" for name in names)


def forest(data, names=NAMES):
    fit = pyrfa.effect_forest(f"y ~ w | {covariates(names)}", data, ntree=20, random_state=1)
    return fit.predict(data)


def average(data, names=NAMES):
    return pyrfa.rfa(f"y ~ w + {covariates(names)}", data, num_trees=30, random_state=1).ate


def port(data, names=NAMES):
    fit = ports.pmforest(f"y ~ w | {covariates(names)}", data, ntree=10, random_state=1)
    return ports.pmodel(fit, data).to_numpy()[:, 1]


DOORS = pytest.mark.parametrize("door", [forest, average, port])
KINDS = {
    "nullable": DATA.convert_dtypes,
    "arrow": lambda: DATA.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda: pl.from_pandas(DATA),
    "polars types": lambda: pl.from_pandas(DATA).cast({"site": pl.Categorical, "w": pl.Boolean}),
    "structured": lambda: DATA.to_records(index=False),
    "dict": lambda: {name: column.to_numpy() for name, column in DATA.items()},
}


@DOORS
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_frame_gives_the_same(door, kind):
    np.testing.assert_array_equal(door(KINDS[kind]()), door(DATA))


@DOORS
@settings(max_examples=4)
@given(st.permutations(list(DATA)), st.permutations(["PHN.C1", "age group", "Größe", "class"]))
def test_the_frames_order_and_names_do_not_matter(door, order, names):
    data = DATA[order].rename(columns=dict(zip(NAMES, names, strict=True)))
    np.testing.assert_array_equal(door(data, names), door(DATA))


@DOORS
@settings(max_examples=4)
@given(st.sampled_from(NAMES[:3]), st.integers(-9, 9), st.integers(-1000, 1000))
def test_a_covariates_units_do_not_matter(door, name, power, origin):
    data = DATA.assign(**{name: (DATA[name] + origin) * 10.0**power})
    np.testing.assert_allclose(door(data), door(DATA), 1e-5, 1e-6)


@DOORS
def test_swapping_the_arms_flips_the_sign(door):
    np.testing.assert_allclose(door(DATA.assign(w=1 - DATA["w"])), -door(DATA), 1e-6, 1e-8)


@DOORS
def test_constant_and_empty_covariates_alone_or_beside_others(door):
    data = DATA.assign(same=1.0, nothing=np.nan)
    assert np.isfinite(door(data, ["x1", "same", "nothing"])).all()
    assert np.ptp(door(data, ["same"])) < 0.5 and np.isfinite(door(data[:12], ["x1"])).all()


@pytest.mark.parametrize(
    "fit", [lambda d: pyrfa.rfa("y ~ w + .", d), lambda d: pyrfa.effect_forest("y ~ w | .", d)]
)
def test_an_id_column_caught_by_the_dot_is_named(fit):
    with pytest.raises(ValueError, match="'patient'"):
        fit(DATA.assign(patient=[f"P{k}" for k in range(200)]))


WIDE = pd.DataFrame(np.eye(4, 5003)).add_prefix("v")
LONG = pd.DataFrame(
    {"y": np.arange(300_000.0), "w": np.arange(300_000) % 2, "x": np.arange(300_000) // 2}
)


@pytest.mark.parametrize(
    ("message", "request_"),
    [
        ("5,001 covariates; the limit is 5,000", lambda: pyrfa.effect_forest("v0 ~ v1 | .", WIDE)),
        ("150,000 levels in", lambda: pyrfa.rfa("y ~ w + factor(x)", LONG)),
        ("trees; the limit", lambda: pyrfa.rfa("y ~ w + x1", DATA, num_trees=10**9)),
        (
            "would need about",
            lambda: pyrfa.effect_forest("y ~ w | x", pd.concat([LONG] * 20), ntree=100_000),
        ),
        ("terms", lambda: pyrfa.rfa(f"v0 ~ v1 + {' * '.join(WIDE.columns[2:40])}", WIDE)),
        ("deep", lambda: pyrfa.rfa(f"y ~ w + {'(' * 5000}x1{')' * 5000}", DATA)),
    ],
)
def test_past_a_limit_a_request_is_refused_at_once(message, request_):
    started = time.process_time()
    with pytest.raises((ValueError, MemoryError), match=message):
        request_()
    assert time.process_time() - started < 10


@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "get_params_invariance",
        "set_params",
        "no_attributes_set_in_init",
        "parameters_default_constructible",
        "do_not_raise_errors_in_init_or_set_params",
        "estimators_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_fit_without_a_treatment(check):
    getattr(estimator_checks, f"check_{check}")("ModelForest", pyrfa.ModelForest())


def test_a_clone_refits_to_the_same_and_fitting_changes_no_input():
    x = DATA[NAMES[:3]].to_numpy()
    x.flags.writeable = False
    fitted = pyrfa.ModelForest(ntree=20, random_state=1).fit(x, DATA["y"], DATA["w"])
    twin = clone(fitted)
    assert not hasattr(twin, "forest_") and twin.get_params() == fitted.get_params()
    np.testing.assert_array_equal(twin.fit(x, DATA["y"], DATA["w"]).predict(x), fitted.predict(x))
