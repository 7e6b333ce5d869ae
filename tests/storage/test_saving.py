"""Saved fits predict as before: now, in a new process, and in every later release."""

import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import pyrfa
from pyrfa import ports
from tests.frames import with_outcomes

STORED = Path(__file__).parents[1] / "stored"
DATA, NEW = with_outcomes(120, missing=0.03), with_outcomes(8, seed=1, missing=0.1)
Z, SURV = "x1 + x2 + grade + site", "Surv(time, status)"
OUTCOMES = {
    **dict.fromkeys(["gaussian", "Lm", "BoxCox", "Colr"], "y"),
    **dict.fromkeys(["poisson", "quasipoisson"], "visits"),
    **dict.fromkeys(["cox", "weibull", "lognormal", "loglogistic", "Coxph"], SURV),
    "binomial": "cbind(hits, misses)",
    "ordinal": "stage",
}
OTHERS = {
    "tree": lambda: pyrfa.effect_tree(
        f"y ~ arms | {Z}", DATA, clusters="group", minbucket=15, random_state=1, centering="none"
    ),
    "gao": lambda: forest("cox", centering="gao", refine=False),
    "ctree": lambda: ports.ctree(f"kind ~ {Z}", DATA, r_seed=1),
    "cforest": lambda: ports.cforest(f"y ~ {Z}", DATA, ntree=8, random_state=1),
    "pmtree": lambda: ports.pmtree(f"y ~ arm | {Z}", DATA),
    "pmforest": lambda: ports.pmforest(
        f"{SURV} ~ arm | {Z}", DATA, model="coxph", ntree=8, random_state=1
    ),
    "trafotree": lambda: ports.trafotree(f"y ~ arm | {Z}", DATA, model="BoxCox", order=3),
    "traforest": lambda: ports.traforest(
        f"stage ~ arm | {Z}", DATA, model="Polr", ntree=8, random_state=1
    ),
}


def forest(family, **settings):
    formula = f"{OUTCOMES[family]} ~ arm | {Z}"
    return pyrfa.effect_forest(formula, DATA, family, ntree=12, random_state=1, **settings)


def fit(kind):
    return forest(kind) if kind in OUTCOMES else OTHERS[kind]()


def answers(fit):
    """All that the fit predicts, as one list of numbers."""
    if hasattr(fit, "contrasts_"):
        outcomes, is_quasi = fit.outcomes(NEW), getattr(fit, "family", "") == "quasipoisson"
        parts = [
            fit.predict(),
            fit.predict(NEW),
            outcomes.coefficients(),
            outcomes.mean() if is_quasi else outcomes.distribution([1, 2]),
        ]
        if isinstance(fit, pyrfa.ModelForest) and fit.refine:
            parts += [fit.predict_interval(NEW), fit.average_effect().table()]
    elif hasattr(fit, "specification"):
        parts = [ports.pmodel(fit, NEW)]
    else:
        parts = [fit.predict(NEW, "prob" if fit.sample.outcome.levels else "response")]
    return np.concatenate([np.ravel(part) for part in [*parts, fit.apply(NEW)]], dtype=float)


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "ordinal", "cox", "Coxph", *OTHERS])
def test_a_saved_or_pickled_fit_answers_identically(tmp_path, kind):
    original = fit(kind)
    original.save(tmp_path / "fit")
    pickled, expected = pickle.loads(pickle.dumps(original)), answers(original)
    np.testing.assert_array_equal(answers(pyrfa.load(tmp_path / "fit")), expected)
    np.testing.assert_array_equal(answers(pickled), expected)


@pytest.mark.parametrize("kind", [*OUTCOMES, *OTHERS])
def test_files_of_format_1_still_open(kind):
    expected = json.loads((STORED / "answers-1.json").read_text())[kind]
    name = kind if kind in OTHERS else f"forest-{kind}"
    np.testing.assert_allclose(
        answers(pyrfa.load(STORED / f"{name}-1.pyrfa")), expected, 1e-7, 1e-9
    )


def test_a_new_process_predicts_identically(tmp_path):
    original = forest("gaussian", propensity=Ridge())
    original.save(tmp_path / "fit")
    NEW.to_parquet(tmp_path / "new.parquet")
    command = [sys.executable, "-m", "pyrfa", "predict", "fit", "new.parquet"]
    lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[1:]
    assert [float(line.split(",")[1]) for line in lines] == original.predict(NEW).tolist()


@pytest.mark.parametrize(
    "index",
    [
        pd.to_datetime(np.arange(120) ** 2, unit="D", utc=True),
        pd.MultiIndex.from_product([["ä", "b"], range(60)], names=["site", None]),
        pd.Index(["same"] * 120, name="id"),
    ],
)
def test_row_labels_are_kept(tmp_path, index):
    pyrfa.effect_tree("y ~ w | x1", DATA.set_axis(index), centering="none").save(tmp_path / "fit")
    pd.testing.assert_index_equal(pyrfa.load(tmp_path / "fit").index_, index)


def test_a_damaged_or_newer_file_is_named(tmp_path):
    whole, path = (STORED / "ctree-1.pyrfa").read_bytes(), tmp_path / "fit"
    flipped = whole[:9000] + bytes(byte ^ 1 for byte in whole[9000:9400]) + whole[9400:]
    for content in (b"", whole[:100], whole[:-1], flipped, pickle.dumps(DATA)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a pyrfa model, or it is cut short"):
            pyrfa.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("model.json", json.dumps({"format": "pyrfa model", "version": 99}))
    with pytest.raises(ValueError, match="newer pyrfa, in format 99"):
        pyrfa.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(*_, **__):
        raise OSError("No space left on device")

    (tmp_path / "fit").write_text("old")
    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(OSError, match="No space"):
        fit("ctree").save(tmp_path / "fit")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
