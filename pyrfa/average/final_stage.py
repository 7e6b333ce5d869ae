"""From the two sets of residuals to the result."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.average.inference import fit_line
from pyrfa.average.resampling import pooled_resamples, wild_resamples
from pyrfa.average.result import RFAResult, r_squared
from pyrfa.average.study import MIN_ROWS, Study
from pyrfa.nuisance.overlap import require_variation_left
from pyrfa.nuisance.stacking import Residuals
from pyrfa.trees.streams import Seed

BOOTSTRAP = "residual bootstrap"


def conclude(
    study: Study,
    targets: Floats,
    residuals: list[Residuals],
    names: list[str],
    se_type: str,
    clusters: Ints | None,
    absorbed: Floats | None,
    seed: Seed,
) -> RFAResult:
    """`targets` and `residuals` are the outcome's, then the treatment's; `names` label importance.

    Rows without a residual, which every tree saw, are left out and counted.
    """
    outcome, treatment = residuals
    known = ~np.isnan(outcome.values + treatment.values)
    if clusters is not None:
        clusters = pd.factorize(clusters[known])[0]
    if known.sum() < MIN_ROWS or (clusters is not None and clusters.max() == 0):
        raise ValueError(f"Only {known.sum()} rows were ever out of bag; grow more trees.")
    require_variation_left(
        study.treatment, targets[:, 1], treatment.values, list(study.covariates.values())
    )
    y, x, weights = outcome.values[known], treatment.values[known], study.row_weights
    absorbed = None if absorbed is None else absorbed[known]
    variance_type = "classical" if se_type == BOOTSTRAP else se_type
    line = fit_line(x, y, variance_type, weights[known], clusters, absorbed)
    resample = partial(wild_resamples, line, clusters, seed)
    if se_type == BOOTSTRAP:
        bootate = pooled_resamples(line, seed)
        std_errors = np.array([line.std_errors[0], bootate.std(ddof=1)])
        line, resample = (
            replace(line, std_errors=std_errors, df=np.full(2, np.inf)),
            partial(np.copy, bootate),
        )
    importance = None
    if outcome.importance is not None:
        columns = {"term": names, "response": outcome.importance, "predictor": treatment.importance}
        importance = pd.DataFrame(columns)
    return RFAResult(
        study=study,
        line=line,
        se_type=se_type,
        residuals=pd.DataFrame({"yres": y, "xres": x}, index=study.index[known]),
        r_squared={
            "response": r_squared(targets[:, 0], outcome.values, weights),
            "predictor": r_squared(targets[:, 1], treatment.values, weights),
        },
        importance=importance,
        n_never_out_of_bag=max(int((~known).sum()), *(r.n_never_out_of_bag for r in residuals)),
        resample=resample,
        used=known,
    )
