"""The R package RFA."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pyrfa.average.distortion import Distortion
from pyrfa.average.final_stage import BOOTSTRAP
from pyrfa.average.inference import check_se_type
from pyrfa.average.plain import adjust_with_model_matrix, adjust_with_whole_factors
from pyrfa.average.result import RFAResult
from pyrfa.average.study import OneSided, read_study
from pyrfa.data.checks import whole_number
from pyrfa.nuisance.crossfit import check_learner
from pyrfa.ports.arguments import drop_inert
from pyrfa.trees.regression_forest import RegressionSettings
from pyrfa.trees.streams import as_seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_R_NAMES = {
    "std_error": "std.error",
    "p_value": "p.value",
    "lower": "conf.low",
    "upper": "conf.high",
}
_STARS = {0.001: "***", 0.01: "**", 0.05: "*", 0.1: "."}


def rfa(
    formula: str,
    data: Any,
    *,
    covariates: OneSided | None = None,
    fes_and_res: OneSided | None = None,
    se_type: str | None = None,
    clusters: Any = None,
    weights: Any = None,
    case_weights: Any = None,
    learner: Any = None,
    r_quirks: bool = False,
    random_state: Any = None,
    n_jobs: int | None = None,
    **ranger: Any,
) -> RFAResult:
    """R's `RFA::rfa`.

    Covariates in the formula run the version of January 2020; `covariates=` runs version 0.2, whose
    default `se_type` is "stata". `case_weights` are ranger's sampling probabilities. `weights` and
    `learner` are as in `pyrfa.rfa`. `r_quirks` makes the older version's p-value one-sided, as R's.
    """
    seed = as_seed(ranger.pop("seed", random_state))
    n_jobs = ranger.pop("num_threads", n_jobs)
    drop_inert(ranger, {"splitrule": "variance"}, cosmetic=("verbose", "write_forest"))
    settings = RegressionSettings().updated(ranger)
    check_learner(learner, ranger if case_weights is None else {"case_weights": case_weights})
    if covariates is None:
        newer = {"fes_and_res": fes_and_res, "se_type": se_type, "clusters": clusters}
        for name in (name for name, value in newer.items() if value is not None):
            raise ValueError(
                f"{name} needs RFA 0.2: give the covariates as covariates='~ x1 + x2'."
            )
    else:
        se_type = check_se_type(se_type or "stata", clusters is not None)
    study = read_study(
        formula, data, covariates, fes_and_res, clusters, weights, case_weights, True
    )
    if se_type is None:
        fit = adjust_with_whole_factors(study, settings, learner, seed, n_jobs)
        return replace(fit, one_sided=r_quirks)
    return adjust_with_model_matrix(study, settings, learner, se_type, seed, n_jobs)


def summary_rfa(model: RFAResult) -> pd.DataFrame:
    """R's table for the version that was run, unrounded."""
    table = model.coefficients().drop(columns="df").rename(columns=_R_NAMES)
    if model.se_type == BOOTSTRAP:
        stars = next((mark for level, mark in _STARS.items() if model.p_value <= level), " ")
        return table.iloc[1:, :4].set_axis(["ATE"]).assign(stars=stars)
    for role, value in model.r_squared.items():
        table[f"OOB.{role}"] = [np.nan, value]
    return table.reset_index(names="term")


def plot_rfa(model: RFAResult, varname: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """The histogram of `bootate` for the older version, the coefficient plot otherwise."""
    if model.se_type == BOOTSTRAP and varname is None:
        return model.plot("histogram", ax)
    ax = model.plot("coefficient", ax)
    if varname is not None:
        ax.set_yticks([0], [varname], parse_math=False)
    return ax


def get_importance(rfa: RFAResult) -> pd.DataFrame:
    """Each covariate's importance for the outcome (`response`) and the treatment (`predictor`)."""
    if rfa.importance is None:
        raise ValueError('The fit has no importance; pass importance="impurity" or "permutation".')
    return rfa.importance.copy()


def get_cod(
    rfa: RFAResult, include_se: bool = True, bootsims: int = 1000, random_state: Any = 0
) -> pd.DataFrame:
    """Each covariate's coefficient of distortion, with bootstrap errors."""
    residuals, weights = rfa.residuals["xres"].to_numpy(), rfa.study.row_weights[rfa.used]
    distortion = Distortion(rfa.covmat.to_numpy(), residuals, weights)
    table = pd.DataFrame({"term": rfa.covmat.columns, "estimate": distortion.estimates()})
    if include_se:
        resamples = distortion.bootstrap(
            whole_number("bootsims", bootsims, 2), as_seed(random_state)
        )
        table["std.error"] = pd.DataFrame(resamples).std()
        table["statistic"] = table["estimate"] / table["std.error"]
        table["p.value"] = 2 * ndtr(-table["statistic"].abs())
        table["conf.low"] = table["estimate"] - 1.96 * table["std.error"]
        table["conf.high"] = table["estimate"] + 1.96 * table["std.error"]
    return table
