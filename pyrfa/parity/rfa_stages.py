"""Comparing Random Forest Adjustment with R's. Its forests draw their own numbers, so seeds differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.average.final_stage import BOOTSTRAP
from pyrfa.average.inference import fit_line
from pyrfa.average.plain import without_group_effects
from pyrfa.average.result import RFAResult
from pyrfa.data.covariates import stacked
from pyrfa.data.design import model_matrix
from pyrfa.parity.calls import Call
from pyrfa.parity.verdicts import (
    EXACT,
    STOPS_EARLY,
    Stage,
    Verdict,
    beside_spread,
    compare_numbers,
    compare_rows,
)

_ROUNDING = (
    "R's trees split equal values that its demeaning rounds apart; on R's columns ours agree"
)


def _differ(stages: list[Stage]) -> bool:
    return any(stage.verdict == Verdict.DIFFERENT for stage in stages)


def _exact_stages(fit: RFAResult, theirs: dict[str, Any]) -> Iterator[Stage]:
    study = fit.study
    if fit.se_type == BOOTSTRAP:
        columns = list(study.covariates.values())
        codes = stacked(columns) + [column.has_levels for column in columns]
        yield compare_numbers("design", theirs["design"], codes, EXACT).unplotted()
        return
    design = model_matrix(study.terms, study.covariates).matrix
    yield compare_numbers("design", theirs["design"], design, EXACT).unplotted()
    # Columns that the groups explain are zero but for rounding, so gaps count beside the originals.
    originals, demeaned = (
        np.hstack([study.targets, design]),
        np.hstack(without_group_effects(study, design)),
    )
    expected = np.hstack([theirs["targets"], theirs["demeaned"].reshape(len(design), -1)])
    if expected.shape == originals.shape:
        expected, demeaned = np.vstack([expected, originals]), np.vstack([demeaned, originals])
    tolerance = STOPS_EARLY if study.groups is not None and study.groups.random else EXACT
    yield compare_numbers("demeaning", expected, demeaned, tolerance).unplotted()


def _final_regression(fit: RFAResult, theirs: dict[str, Any]) -> Stage:
    known, clusters = ~np.isnan(theirs["xres"][0] + theirs["yres"][0]), fit.study.clusters
    clusters = None if clusters is None else np.unique(clusters[known], return_inverse=True)[1]
    line = fit_line(theirs["xres"][0, known], theirs["yres"][0, known], fit.se_type, None, clusters)
    expected, found = (
        [theirs["ate"][0, 0], theirs["std_error"][0, 0]],
        [line.estimates[1], line.std_errors[1]],
    )
    return compare_numbers("regression on R's residuals", [expected], [found], EXACT).unplotted()


def _over_seeds(fits: list[RFAResult], theirs: dict[str, Any]) -> Iterator[Stage]:
    if fits[0].se_type == BOOTSTRAP:
        yield Stage("residuals", Verdict.SKIPPED, "RFA of January 2020 does not return them")
    else:
        for role, column in (("outcome", "yres"), ("treatment", "xres")):
            ours = np.array([f.residuals[column].reindex(f.study.index) for f in fits])
            yield beside_spread(f"{role} residuals", theirs[column], ours).unplotted()
    for name, figure in (("estimate", "ate"), ("standard error", "std_error")):
        yield beside_spread(name, theirs[figure], np.array([[getattr(f, figure)] for f in fits]))


def _on_rs_columns(call: Call, fit: RFAResult, theirs: dict[str, Any]) -> Call:
    """The same forests and regression, on the columns as R demeaned them."""
    data = pd.DataFrame(np.hstack([theirs["targets"], theirs["demeaned"]])).add_prefix("v")
    changes: dict[str, Any] = {"covariates": list(data.columns[2:]), "fes_and_res": None}
    changes |= {"clusters": fit.study.clusters, "case_weights": fit.study.probabilities}
    return Call("rfa", "v0 ~ v1", data, call.arguments | changes)


def rfa_stages(call: Call, fit: RFAResult, theirs: dict[str, Any], n_seeds: int) -> list[Stage]:
    stages = [compare_rows(theirs["rows"].astype(int) - 1, fit.study.index)]
    if stages[0].verdict == Verdict.DIFFERENT:
        return stages
    stages += _exact_stages(fit, theirs)
    seeds = range(1, max(n_seeds, 3) + 1)
    found = list(_over_seeds([fit, *(call.fit(random_state=seed) for seed in seeds[1:])], theirs))
    if fit.study.groups is not None and _differ(found) and not _differ(stages):
        exact = _on_rs_columns(call, fit, theirs)
        if not _differ(list(_over_seeds([exact.fit(random_state=seed) for seed in seeds], theirs))):
            found = [stage.excused(_ROUNDING) if _differ([stage]) else stage for stage in found]
    regression = [] if fit.se_type == BOOTSTRAP else [_final_regression(fit, theirs)]
    return stages + found[:-2] + regression + found[-2:]
