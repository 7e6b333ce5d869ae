"""The result of an RFA fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from pyrfa.arrays import Bools, Floats
from pyrfa.average.inference import Line
from pyrfa.average.study import Study
from pyrfa.data.checks import choice, confidence_level
from pyrfa.data.design import Design, model_matrix
from pyrfa.text import Summary, rows_used, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class RFAResult:
    """An average effect, as a mean difference.

    `residuals` has the columns `yres` (outcome) and `xres` (treatment) under the data's row labels.
    `r_squared` holds the out-of-sample R squared of both, as `response` and `predictor`.
    `importance` has one row per covariate, if the fit was asked for it.
    """

    study: Study
    line: Line
    se_type: str
    residuals: pd.DataFrame
    r_squared: dict[str, float]
    importance: pd.DataFrame | None
    n_never_out_of_bag: int
    resample: Callable[[], Floats]
    used: Bools  # which of the study's rows are in the final regression
    design: Design | None = None
    one_sided: bool = False

    @property
    def ate(self) -> float:
        return float(self.line.estimates[1])

    @property
    def std_error(self) -> float:
        return float(self.line.std_errors[1])

    @property
    def df(self) -> float:
        return float(self.line.df[1])

    @property
    def statistic(self) -> float:
        return float(self.coefficients()["statistic"].iloc[1])

    @property
    def p_value(self) -> float:
        return float(self.coefficients()["p_value"].iloc[1])

    @property
    def n(self) -> int:
        """Rows in the final regression."""
        return len(self.residuals)

    @property
    def n_dropped(self) -> int:
        """Rows left out for a missing value."""
        return self.study.n_dropped

    @cached_property
    def bootate(self) -> Floats:
        """The effect in 999 residual resamples."""
        return self.resample()

    @cached_property
    def covmat(self) -> pd.DataFrame:
        """The covariates as a model matrix; from the port, with group effects removed."""
        design = self.design or model_matrix(self.study.terms, self.study.covariates)
        return pd.DataFrame(
            design.matrix[self.used], index=self.residuals.index, columns=design.names
        )

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """The final regression: its intercept, and the effect as `xres`."""
        line = self.line
        with np.errstate(divide="ignore", invalid="ignore"):
            statistics = line.estimates / line.std_errors
        margins = stdtrit(line.df, (1 + confidence_level(level)) / 2) * line.std_errors
        table = {
            "estimate": line.estimates,
            "std_error": line.std_errors,
            "statistic": statistics,
            "p_value": (1 if self.one_sided else 2) * stdtr(line.df, -np.abs(statistics)),
            "lower": line.estimates - margins,
            "upper": line.estimates + margins,
            "df": line.df,
        }
        return pd.DataFrame(table, index=["(Intercept)", "xres"])

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        effect = self.coefficients(level).iloc[1]
        return float(effect["lower"]), float(effect["upper"])

    @property
    def scale(self) -> str:
        return f"mean difference in {self.study.outcome.name}, {self.study.treatment.contrast}"

    def summary(self) -> Summary:
        lower, upper = self.conf_int()
        df = f", {self.df:,.1f} df" if np.isfinite(self.df) else ""
        fit = self.r_squared
        lines = {
            "scale": self.scale,
            "effect": f"{self.ate:.4g}",
            "standard error": f"{self.std_error:.4g} ({self.se_type}{df})",
            "95% interval": f"{lower:.4g} to {upper:.4g}",
            "p-value": f"{self.p_value:.3g} ({'one' if self.one_sided else 'two'}-sided)",
            "out-of-bag R2": f"outcome {fit['response']:.3f}, treatment {fit['predictor']:.3f}",
            "rows": rows_used(self.n, self.n_dropped, self.n_never_out_of_bag),
        }
        return summarise("Random Forest Adjustment", lines)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def plot(self, kind: str = "histogram", ax: "Axes | None" = None) -> "Axes":
        """`kind` is "histogram" (of `bootate`), "coefficient" or "residuals"."""
        from pyrfa import plots

        kind = choice("kind", kind, ("histogram", "coefficient", "residuals"))
        return getattr(plots, "plot_resamples" if kind == "histogram" else f"plot_{kind}")(self, ax)


def r_squared(target: Floats, residuals: Floats, weights: Floats) -> float:
    """As ranger has it: one less the mean squared residual over the sample variance."""
    known = ~np.isnan(residuals)
    error = np.average(residuals[known] ** 2, weights=weights[known])
    return float(1 - error / np.cov(target, aweights=weights))
