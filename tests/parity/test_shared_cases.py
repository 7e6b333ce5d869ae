"""Further forests recorded from R, where a folder of them lies beside the project."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyrfa import ports

FOLDER = Path(__file__).parents[3] / "shared" / "cases"

# survreg with lookahead is compared over seeds instead: R's iteration itself shapes those trees.
NAMES = [
    f"{model}_{control}"
    for model in ("lm", "binomial", "coxph", "polr", "tram_Survreg")
    for control in ("default", "paper")
]
NAMES += ["poisson_default", "seed_lm"]
TOLERANCES = {"lm": 1e-8, "glm": 1e-6, "coxph": 1e-6, "polr": 1e-3, "Survreg": 1e-3}


def read_frame(path, factors):
    frame = pd.read_csv(path, dtype=dict.fromkeys(factors, str))
    for name, factor in factors.items():
        frame[name] = pd.Categorical(frame[name], factor["levels"], ordered=factor["ordered"])
    return frame


@pytest.mark.skipif(not FOLDER.exists(), reason="the folder of extra cases is absent")
@pytest.mark.parametrize("name", NAMES)
def test_case(name):
    case = json.loads((FOLDER / name / "case.json").read_text())
    train, test = (
        read_frame(FOLDER / name / f"{s}.csv", case["factors"]) for s in ("train", "test")
    )
    inbag, leaves, coef = (
        pd.read_csv(FOLDER / name / f"{s}.csv") for s in ("inbag", "leaves", "coef")
    )
    draws = {"r_seed": case["r_seed"]} if name.startswith("seed") else {"inbag": inbag}
    forest = getattr(ports, case["function"])(
        case["formula"], train, **case["args"], **draws, r_quirks=name == "polr_paper"
    )
    used = np.asarray(inbag) > 0
    assert_array_equal(forest.apply(train)[used], np.asarray(leaves)[used])
    ours = ports.pmodel(forest, test)
    assert list(ours.columns) == list(coef.columns)
    effect = case["effect_column"]
    assert_allclose(ours[effect], coef[effect], atol=TOLERANCES[case["args"]["model"]])
