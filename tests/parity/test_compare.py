"""`pyrfa.parity.compare` passes for every port, and finds each injected defect at its stage."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pyrfa import parity
from pyrfa.average import inference, plain
from pyrfa.cli.main import main
from pyrfa.data import design, partitioned
from pyrfa.families import hazards, transformed
from pyrfa.nuisance.stacking import Residuals
from pyrfa.parity import rfa_stages
from pyrfa.ports import base_models, controls, model_parties
from pyrfa.ports.parties import Parties
from pyrfa.trees.control import TreeControl
from tests.frames import with_outcomes

DATA = with_outcomes(200)
GAPPY = with_outcomes(200, missing=0.05)
Z = "x1 + x2 + count + grade + site"
SMALL = {"ntree": 16}
ANALYSES = {
    "rfa 2020": ("rfa", f"y ~ arm + {Z}", GAPPY, {}),
    "rfa": (
        "rfa",
        "y ~ arm",
        GAPPY,
        {"covariates": Z, "fes_and_res": "period", "clusters": "group", "se_type": "CR2"},
    ),
    "rfa, random": (
        "rfa",
        "y ~ dose",
        DATA,
        {"covariates": "x1 + log(x2)", "fes_and_res": "(1 | group)"},
    ),
    "ctree": ("ctree", f"kind ~ {Z}", GAPPY, {"alpha": 0.5}),
    "ctree, weights": ("ctree", f"y ~ {Z} + I(flag == 'yes')", DATA, {"weights": "hits"}),
    "cforest": ("cforest", f"y ~ {Z}", GAPPY, SMALL),
    "cforest, weights": ("cforest", f"y ~ {Z}", DATA, {"ntree": 40, "weights": "weight"}),
    "cforest, ties": ("cforest", f"answer ~ {Z}", DATA, {"ntree": 100}),
    "pmtree": ("pmtree", f"success ~ w | {Z}", GAPPY, {"model": "glm", "family": "binomial"}),
    "lm": ("pmforest", f"y ~ arm + offset(main) | {Z}", DATA, SMALL),
    "polr": (
        "pmforest",
        f"stage ~ centred + offset(shift) | {Z}",
        DATA,
        {"ntree": 16, "model": "polr", "minbucket": 25},
    ),
    "coxph": (
        "pmforest",
        f"Surv(month, status) ~ arm | {Z}",
        DATA,
        {**SMALL, "model": "coxph", "min_size_group": 5},
    ),
    "survreg": ("pmforest", f"Surv(time, status) ~ arm | {Z}", DATA, {**SMALL, "model": "survreg"}),
    "trafotree": ("trafotree", f"y ~ arm | {Z}", DATA, {"model": "Colr", "order": 3}),
    "traforest": (
        "traforest",
        f"stage ~ arm + offset(shift) | {Z}",
        DATA,
        {**SMALL, "model": "Polr", "minbucket": 25},
    ),
}


def compare(name, **more):
    function, formula, data, arguments = ANALYSES[name]
    return parity.compare(function, formula, data, **arguments, **more)


def verdicts(report):
    return {stage.name: stage.verdict for stage in report.comparisons[0].stages}


@pytest.mark.parametrize("name", ANALYSES)
def test_every_port_passes(r_side, name):
    report = compare(name)
    assert report.passed, report
    if name in ("ctree", "cforest", "pmtree", "lm", "coxph"):
        assert verdicts(report)["trees"] == "identical"
        assert report.verdict in ("identical", "within tolerance")


def wrap(monkeypatch, owner, name, change):
    """Pass a function's result, and its arguments, through `change`."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: change(original(*a, **k), *a))


def flipped_sign(patch):
    wrap(patch, base_models.RModel, "coefficients", lambda values, *_: -values)


def ties_not_efrons(patch):
    """Breaking ties by row order is neither Efron's rule nor Breslow's."""
    wrap(
        patch,
        hazards,
        "_rank_times",
        lambda _, times: (np.sort(times), times.argsort(kind="stable").argsort()),
    )


def ignored_offset(patch):
    wrap(
        patch,
        base_models.RModel,
        "observations",
        lambda data, *_: replace(data, offset=0 * data.offset),
    )


def another_reference_level(patch):
    original = design.code_column

    def reversed_levels(column, *more):
        flipped = replace(column, values=len(column.levels) - 1 - column.values)
        return original(flipped if column.kind == "factor" else column, *more)

    patch.setattr(design, "code_column", reversed_levels)


def a_lost_row(patch):
    wrap(
        patch,
        partitioned.Table,
        "usable_rows",
        lambda found, *_: (found[0] & (np.arange(200) != 7), found[1]),
    )


def scores_without_the_thresholds(patch):
    wrap(patch, transformed.Transformed, "chosen_scores", lambda scores, *_: scores[-1:])


def changed_rules(**changes):
    def defect(patch):
        wrap(patch, TreeControl, "rules", lambda rules, *_: rules._replace(**changes))

    return defect


def smaller_subsamples(patch):
    original = controls.random_samples
    patch.setattr(
        controls, "random_samples", lambda n, ntree, _, *more: original(n, ntree, 0.6, *more)
    )


def unscaled_weights(patch):
    wrap(patch, Parties, "weights", lambda weights, *_: weights.sign())


def shrunken_effects(patch):
    wrap(
        patch,
        model_parties.ModelParties,
        "fits",
        lambda fits, *_: replace(fits, parameters=0.999 * fits.parameters),
    )


def ignored_fixed_effects(patch):
    patch.setattr(plain, "FixedEffects", lambda *_: lambda values: values - values.mean(axis=0))


def in_sample_residuals(patch):
    def refitted(_, study, patterns, targets, settings, seed, n_jobs):
        forests = (
            plain.out_of_bag_forest(patterns, t, settings, seed, keep=True).forest
            for t in targets.T
        )
        x = patterns.x[patterns.of_row]
        return [
            Residuals(t - forest.predict(x)) for t, forest in zip(targets.T, forests, strict=True)
        ]

    wrap(patch, plain, "_forest_residuals", refitted)


def unclustered_errors(patch):
    patch.setattr(rfa_stages, "fit_line", lambda x, y, *_: inference.fit_line(x, y, "HC2"))


def inflated_estimate(patch):
    wrap(
        patch,
        plain,
        "conclude",
        lambda fit, *_: replace(fit, line=replace(fit.line, estimates=1.2 * fit.line.estimates)),
    )


DEFECTS = {
    "a lost row": (a_lost_row, "lm", "rows used"),
    "another reference level": (another_reference_level, "lm", "design"),
    "a flipped sign": (flipped_sign, "polr", "base model"),
    "other ties than Efron's": (ties_not_efrons, "coxph", "base model"),
    "an ignored offset": (ignored_offset, "lm", "base model"),
    "scores without the thresholds": (scores_without_the_thresholds, "traforest", "scores"),
    "no split allowed": (changed_rules(maxdepth=0), "ctree", "first split"),
    "minbucket off by one": (changed_rules(minbucket=8.0), "lm", "trees"),
    "minbucket off by one, with missing values": (changed_rules(minbucket=8.0), "cforest", "trees"),
    "minbucket off by one, with no seed": (
        changed_rules(minbucket=8.0),
        "cforest, weights",
        "cuts in R's trees",
    ),
    "smaller subsamples": (smaller_subsamples, "lm", "trees"),
    "unscaled weights": (unscaled_weights, "lm", "weights"),
    "shrunken effects": (shrunken_effects, "lm", "effects"),
    "ignored fixed effects": (ignored_fixed_effects, "rfa", "demeaning"),
    "in-sample residuals": (in_sample_residuals, "rfa", "outcome residuals"),
    "unclustered errors": (unclustered_errors, "rfa", "regression on R's residuals"),
    "an estimate 20% too large": (inflated_estimate, "rfa 2020", "estimate"),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_is_caught_at_its_stage(r_side, monkeypatch, defect):
    inject, analysis, stage = DEFECTS[defect]
    inject(monkeypatch)
    report = compare(analysis)
    assert not report.passed and report.first_difference.name == stage, report
    if defect == "minbucket off by one":
        assert re.search(
            r"tree \d+, node \d+ .*R splits at .*Python splits at", report.first_difference.detail
        )


def test_rounding_in_rs_demeaning_is_told_from_a_defect(r_side):
    """With two 0/1 covariates, rounding is all that R's trees can split on further."""
    data = with_outcomes(1000).assign(big=lambda frame: (frame["x1"] > 0) * 1.0)
    arguments = {"covariates": "big + flag", "fes_and_res": "site", "num_trees": 1000}
    report = parity.assert_parity("rfa", "y ~ w", data, **arguments)
    assert report.verdict == "known difference" and "rounds apart" in str(report.to_dict())


def test_a_recording_replays_without_r_and_only_for_its_own_analysis(r_side, monkeypatch, tmp_path):
    path = tmp_path / "r.json.gz"
    live = compare("lm", record=path)
    monkeypatch.delattr("pyrfa.parity.comparing.RWorker")
    function, formula, data, arguments = ANALYSES["lm"]
    replayed = parity.assert_parity(function, formula, data, against=path, **arguments)
    assert verdicts(replayed) == verdicts(live) and "a recording" in repr(replayed)
    with pytest.raises(ValueError, match="The data is not the one"):
        parity.compare(function, formula, data[1:], against=path, **arguments)
    with pytest.raises(ValueError, match="The analysis is not the one"):
        compare("lm", against=path, seed=2)
    ignored_offset(monkeypatch)
    with pytest.raises(AssertionError, match="first at: base model"):
        parity.assert_parity(function, formula, data, against=path, **arguments)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged"):
        compare("lm", against=path)


def test_a_recording_of_format_1_still_replays():
    assert compare(
        "pmtree", against=Path(__file__).parents[1] / "stored" / "recording-1.json.gz"
    ).passed


def test_names_and_values_stay_text_and_the_page_holds_no_rows(r_side, tmp_path):
    odd, level = "<b>a \"'); stop('x')", "<script>ä"
    data = DATA[["y", "x1", "site"]].rename(columns={"x1": odd}).set_axis([0] * 200)
    data["site"] = data["site"].cat.rename_categories({"a": level})
    report = parity.assert_parity("ctree", f"y ~ `{odd}` + site", data)
    for include_data in (False, True):
        report.to_html(tmp_path / "page.html", include_data)
        page = (tmp_path / "page.html").read_text("utf-8")
        assert "<b>a" not in page and "<script" not in page and "http" not in page
        assert (f"{DATA['y'][3]:.6f}" in page) == include_data
    assert report.to_dict()["comparisons"][0]["data SHA-256"] in page


def test_the_exit_status_follows_the_verdict(r_side, monkeypatch, tmp_path, capsys):
    DATA.to_parquet(tmp_path / "d.parquet")
    command = [
        "validate",
        str(tmp_path / "d.parquet"),
        ANALYSES["lm"][1],
        "--ntree",
        "16",
        "--json",
    ]
    assert main(command) == 0 and json.loads(capsys.readouterr().out)["passed"]
    ignored_offset(monkeypatch)
    assert main(command) == 1
    assert json.loads(capsys.readouterr().out)["comparisons"][0]["first_difference"] == "base model"
    assert main([*command, "--set", "subset=x1 > 0"]) == 2 and "subset" in capsys.readouterr().err
