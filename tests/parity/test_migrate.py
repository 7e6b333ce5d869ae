"""R scripts, workspaces and stored fits become Python that gives their results."""

import json
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import pyrfa
from pyrfa import parity
from pyrfa.cli.main import main
from r_reference import MissingPackage, RError

EXAMPLES = Path(__file__).parents[2] / "examples" / "r"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def script(text, name="analysis.R"):
    Path(name).write_text(text, "utf-8")
    return name


def verdicts(report):
    return {c.name: {stage.name: stage.verdict for stage in c.stages} for c in report.comparisons}


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "fit", "stage", "verdict"),
    [
        ("turnout", "phone", "estimate", "equivalent"),
        ("als_survival", "forest", "trees", "identical"),
        ("als_handwriting", "forest", "trees", "identical"),
    ],
)
def test_the_examples_migrate(request, reference, monkeypatch, name, fit, stage, verdict):
    path = EXAMPLES / f"{name}.R"
    pyrfa.datasets.als(600).to_csv("als.csv", index=False)

    def send(message):
        reference.close()  # a script needs an R of its own, started in this folder
        reply, source = reference.send(message, key=path.read_text())
        reference.close()
        request.node.user_properties.append(("R", (source, request.node.name, reply["versions"])))
        return {"seconds": 0.0} | reply

    worker = nullcontext(SimpleNamespace(send=send))
    monkeypatch.setattr("pyrfa.parity.migration.RWorker", lambda timeout: worker)
    report = parity.migrate(path, "out")
    assert report.passed and verdicts(report)[fit][stage] == verdict, report
    assert json.loads(Path("out/report.json").read_text())["passed"]
    assert len(Path("out/analysis.py").read_text().splitlines()) < 60
    with pytest.raises(FileExistsError, match="out already exists"):
        parity.migrate(path, "out")


def test_a_partykit_script_migrates_and_its_stored_forest_converts(live_r, capsys):
    assert main(["migrate", str(EXAMPLES / "air_quality.R"), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    found = {c["name"]: c["verdict"] for c in report["comparisons"]}
    exact = dict.fromkeys(["tree", "fits_ozone", "fits_heat"], "identical")
    assert found == exact | {"parallel": "equivalent"}
    assert [line.split(":")[0] for line in report["not_carried_over"]] == ["line"]
    heat = pd.read_parquet("air_quality_pyrfa/fits_heat.parquet")["Heat"]
    assert heat.cat.ordered and list(heat.cat.categories) == ["mild", "warm", "hot"]
    run = subprocess.run([sys.executable, "air_quality_pyrfa/analysis.py"], capture_output=True)
    assert run.returncode == 0 and b"Temp" in run.stdout, run.stderr
    stored = parity.migrate("parallel.rds")
    assert stored.passed and "cannot be replayed: it was stored" in repr(stored)


def test_a_converted_forest_predicts_as_r_does_and_needs_no_r_once_saved(live_r, monkeypatch):
    name = script("""
        forest <- partykit::cforest(mpg ~ wt + log(hp) + factor(am), mtcars, ntree = 20,
                                    minsplit = 6, minbucket = 3)
        new <- transform(mtcars, wt = rev(wt) + 0.01, hp = hp - 3)
        write.csv(cbind(new, expected = predict(forest, new)), "new.csv")
        tree <- partykit::ctree(Species ~ ., iris)
        save.image("all.RData")
    """)
    with pytest.raises(ValueError, match="name must be one of"):
        parity.from_r(name)
    parity.from_r("all.RData", "forest").save("forest.pyrfa")
    monkeypatch.setenv("PYRFA_R_PYTHON", "nowhere")
    new = pyrfa.read_data("new.csv")
    np.testing.assert_allclose(pyrfa.load("forest.pyrfa").predict(new), new["expected"], 1e-12)


def test_a_forest_from_another_generator_is_compared_over_seeds(live_r):
    name = script("""
        set.seed(1, "L'Ecuyer-CMRG")
        forest <- partykit::cforest(Sepal.Length ~ ., iris, ntree = 40)
    """)
    report = parity.migrate(name, "out")
    assert report.passed and "default generator" in report.comparisons[0].notes[0], report


def test_odd_names_stay_text_and_unsupported_settings_are_named(live_r):
    name = script(r"""
        library(partykit)
        d <- setNames(iris[1:3], c("y", "a\"); import os #", "<i>Größe"))
        `fit'); 1/0 #` <- ctree(y ~ ., d)
        surrogates <- ctree(y ~ ., d, maxsurrogate = 2)
        multiway <- ctree(Sepal.Length ~ Species, iris, multiway = TRUE)
        warning("mind the <gap>")
    """)
    report = parity.migrate(name, "out")
    assert report.passed and len(report.comparisons) == 2
    assert report.not_carried_over == [
        "surrogates: the setting maxsurrogate = 2",
        "multiway: multiway splits are not supported",
    ]
    page = Path("out/report.html").read_text("utf-8")
    assert "mind the &lt;gap&gt;" in page and "<i>" not in page


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ('stop("no such patient")', RError, "no such patient"),
        ("library(nosuchpackage)", MissingPackage, "nosuchpackage"),
        ("x <- (", RError, "unexpected end of input"),
    ],
)
def test_a_failing_script_writes_nothing(live_r, code, error, message):
    with pytest.raises(error, match=message):
        parity.migrate(script(code), "out")
    assert not Path("out").exists()


def test_a_script_without_fits_does_not_pass(live_r, capsys):
    assert main(["migrate", script("x <- 1")]) == 1
    assert "nothing to compare" in capsys.readouterr().out
