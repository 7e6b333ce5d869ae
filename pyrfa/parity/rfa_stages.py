"""Comparing Random Forest Adjustment with R's. Its forests draw their own numbers, so seeds differ."""

from collections.abc import Iterator
from typing import Any

import numpy as np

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


def rfa_stages(call: Call, fit: RFAResult, theirs: dict[str, Any], n_seeds: int) -> list[Stage]:
    stages = [compare_rows(theirs["rows"].astype(int) - 1, fit.study.index)]
    if stages[0].verdict == Verdict.DIFFERENT:
        return stages
    stages += _exact_stages(fit, theirs)
    fits = [fit, *(call.fit(random_state=seed) for seed in range(2, max(n_seeds, 3) + 1))]
    if fit.se_type == BOOTSTRAP:
        stages.append(
            Stage("residuals", Verdict.SKIPPED, "RFA of January 2020 does not return them")
        )
    else:
        for role, column in (("outcome", "yres"), ("treatment", "xres")):
            ours = np.array([f.residuals[column].reindex(fit.study.index) for f in fits])
            stages.append(beside_spread(f"{role} residuals", theirs[column], ours).unplotted())
        stages.append(_final_regression(fit, theirs))
    for name, figure in (("estimate", "ate"), ("standard error", "std_error")):
        stages.append(
            beside_spread(name, theirs[figure], np.array([[getattr(f, figure)] for f in fits]))
        )
    return stages
