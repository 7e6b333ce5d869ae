"""The command line gives what Python gives."""

import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyrfa
from pyrfa.cli.main import main, make_parser
from tests.frames import with_outcomes

DATA = with_outcomes(300)
COX = "Surv(time, status) ~ arm | x1 + x2 + site + count"


@pytest.fixture(autouse=True)
def data_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("d.csv", index=False)


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        found, printed = main(shlex.split(command)), capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


def is_self_contained(path, n_plots):
    page = Path(path).read_text("utf-8")
    return page.count('src="data:image/png') == page.count("src=") >= n_plots and "href" not in page


def test_rfa(run):
    command = 'rfa d.csv "y ~ w + x1 + count" --factor count --clusters group --seed 3'
    fit = pyrfa.rfa(
        "y ~ w + x1 + factor(count)", DATA, clusters=DATA["group"].astype(str), random_state=3
    )
    figures = json.loads(run(f"{command} --json --report r.html"))
    for name in ("ate", "std_error", "p_value", "n"):
        assert figures[name] == pytest.approx(getattr(fit, name))
    assert f"{fit.ate:.3f}"[:-1] in run(command) and is_self_contained("r.html", 3)


def test_forest_and_predict(run):
    outputs = "--effects e.csv --save m.pyrfa --report r.html"
    assert "log hazard ratio" in run(
        f'forest d.csv "{COX}" --family cox --seed 1 --set ntree=50 {outputs}'
    )
    forest = pyrfa.effect_forest(COX, pd.read_csv("d.csv"), "cox", ntree=50, random_state=1)
    written = pd.read_csv("e.csv", index_col="row")
    np.testing.assert_allclose(written["estimate"], forest.predict())
    assert written.index[0] == 1 and is_self_contained("r.html", 6)
    DATA[["site", "count", "x2", "x1"]][:9].to_csv("new.csv", sep=";", decimal=",", index=False)
    predicted = pd.read_csv(io.StringIO(run("predict m.pyrfa new.csv")))
    np.testing.assert_allclose(predicted["upper"], forest.predict_interval(DATA[:9])["upper"])


def test_tree_and_row_names_that_look_like_formulas(run):
    DATA.set_axis([f"=cmd({k})" for k in range(300)]).to_csv("named.csv")
    figures = json.loads(
        run('tree named.csv "y ~ arm | x2 + flag" --seed 1 --json --effects e.csv --report r.html')
    )
    assert sum(leaf["n"] for leaf in figures["leaves"]) == 300 and is_self_contained("r.html", 2)
    assert pd.read_csv("e.csv")["row"][0] == "'=cmd(0)"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ('rfa none.csv "y ~ w + x1"', "no file none.csv"),
        ('rfa d.csv "y ~ w + X1"', "Did you mean 'x1'"),
        ('rfa d.csv "y ~ w + (x1"', "formula"),
        ('rfa d.csv "y ~ w + x1" --factor ward', "no column 'ward'"),
        ('rfa d.csv "y ~ w + x1" --seed -1', "random_state"),
        ('rfa d.csv "y ~ w + x1" --report no/r.html', "folder does not exist"),
        ('forest d.csv "y ~ w | x1" --family gamma', "family must be one of"),
        ('forest d.csv "y ~ w | x1" --set trees=3', "trees"),
        ('forest d.csv "y ~ w | x1" --effects d.csv --overwrite', "named twice"),
        ('forest d.csv "y ~ w | x1" --effects old.csv', "--overwrite"),
        ("predict d.csv d.csv", "not a pyrfa model"),
        ("migrate d.csv", "not an R script"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_lost(run, command, cause):
    Path("old.csv").write_text("kept")
    message = run(command, status=2)
    assert cause in message and message.count("\n") == 1
    assert Path("old.csv").read_text() == "kept" and len(pd.read_csv("d.csv")) == 300


@pytest.mark.parametrize(
    "name", ["rfa", "forest", "tree", "predict", "validate", "migrate", "doctor"]
)
def test_each_help_has_an_example_that_parses(capsys, name):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    text = capsys.readouterr().out
    assert (
        make_parser().parse_args(shlex.split(re.search(r"example:\s+pyrfa (.*)", text)[1])).command
        == name
    )
    assert ("is executed" in " ".join(text.split())) == (name == "migrate")
