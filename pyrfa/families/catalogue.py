"""The families by name: which outcomes suit each, and the model and scale that it stands for."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrfa.arrays import Bools
from pyrfa.data.checks import choice, whole_number
from pyrfa.data.columns import Column, as_factor
from pyrfa.data.outcomes import Censored, Proportion, exact
from pyrfa.data.roles import require_variation
from pyrfa.families.base import BaseModel, Observations
from pyrfa.families.baselines import Polynomial, central_range
from pyrfa.families.gaussian import Gaussian
from pyrfa.families.generalised import Generalised
from pyrfa.families.hazards import ProportionalHazards
from pyrfa.families.transformed import Continuous, Ordinal
from pyrfa.models.errors import EXTREME, LOGISTIC, MAX_EXTREME, NORMAL
from pyrfa.models.glm import LOG_GAUSSIAN, POISSON, QUASI_POISSON

MAX_CLASSES = 100
MAX_ORDER = 30

_ERRORS = {"logit": LOGISTIC, "probit": NORMAL, "cloglog": EXTREME, "loglog": MAX_EXTREME}
_EFFECTS = {
    "identity": "mean difference",
    "logit": "log odds ratio",
    "probit": "probit shift",
    "cloglog": "cloglog shift",
    "loglog": "loglog shift",
}
# The links of each family, the default first.
LINKS = {
    "gaussian": ("identity", "log"),
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log",),
    "quasipoisson": ("log",),
    "ordinal": ("logit", "probit", "cloglog", "loglog"),
    "cox": ("cloglog",),
    "weibull": ("cloglog",),
    "lognormal": ("probit",),
    "loglogistic": ("logit",),
    "lm": ("probit", "logit"),
    "boxcox": ("probit",),
    "colr": ("logit",),
    "coxph": ("cloglog",),
}
_ALIASES = {"polr": "ordinal", "survreg": "weibull"}
_STRAIGHT_IN_LOG_TIME = ("weibull", "lognormal", "loglogistic")
_SMOOTH = ("boxcox", "colr", "coxph")
_EARLIER_EVENTS = ("cox", "coxph", *_STRAIGHT_IN_LOG_TIME)


@dataclass(frozen=True)
class Family:
    """`order`, `support`, `prob` and `log_first` set a Bernstein baseline, as in tram.

    `direction` is 1 if a larger predictor means larger outcomes, and -1 if smaller ones.
    """

    name: str
    link: str
    direction: float
    order: int = 6
    support: tuple[float, float] | None = None
    prob: tuple[float, float] = (0.1, 0.9)
    log_first: bool | None = None

    @property
    def is_smooth(self) -> bool:
        return self.name in _SMOOTH

    def scale(self, outcome: Column) -> str:
        """What an effect is, for printouts and plots."""
        if self.link == "log":
            return f"log {'mean' if self.name == 'gaussian' else 'rate'} ratio of {outcome.name}"
        if self.name == "gaussian":
            return f"mean difference in {outcome.name}"
        if self.direction < 0:
            effect = "log hazard ratio" if self.link == "cloglog" else _EFFECTS[self.link]
            return f"{effect} of {outcome.name} (positive: earlier events)"
        higher = "higher classes" if self.name == "ordinal" else "larger values"
        if self.name == "binomial":
            higher = f"more {outcome.levels[1]}" if outcome.levels else "more successes"
        return f"{_EFFECTS[self.link]} of {outcome.name} (positive: {higher})"

    def _refuse(self, outcome: Column, needs: str) -> ValueError:
        return ValueError(
            f"The outcome {outcome.name!r} does not suit the family {self.name!r}: {needs}."
        )

    def checked(self, outcome: Column, strata: Column | None = None) -> Column:
        """The outcome as the model reads it, or an error that names it and the family."""
        if strata is not None and self.name != "cox":
            raise ValueError(f"strata() needs the Cox model, not the family {self.name!r}.")
        if isinstance(outcome, Proportion) and self.name != "binomial":
            raise self._refuse(outcome, "cbind() is for binomial counts")
        if self.name in ("gaussian", "poisson", "quasipoisson", "binomial", "ordinal"):
            if isinstance(outcome, Censored):
                raise self._refuse(
                    outcome, "it is censored; use cox, weibull or a transformation model"
                )
            require_variation(outcome, "outcome")
        if self.name == "ordinal":
            return self._classes(outcome)
        if self.name == "binomial":
            if not isinstance(outcome, Proportion) and not np.isin(outcome.values, (0, 1)).all():
                raise self._refuse(
                    outcome, "it must be 0/1, True/False, two classes or cbind() counts"
                )
            return outcome
        if outcome.has_levels:
            shown = ", ".join(map(repr, outcome.levels[:3]))
            raise self._refuse(
                outcome,
                f"it must be numeric, but {outcome.name!r} holds text or categories ({shown})",
            )
        if self.name in ("gaussian", "poisson", "quasipoisson"):
            self._check_numbers(outcome)
        else:
            self._check_times(exact(outcome))
        return outcome

    def _classes(self, outcome: Column) -> Column:
        if outcome.kind == "factor" and len(outcome.levels) > 2:
            raise self._refuse(outcome, "its classes have no order; make it an ordered categorical")
        classes = outcome if outcome.has_levels else as_factor(outcome.name, outcome.series(), True)
        if len(classes.levels) > MAX_CLASSES:
            raise self._refuse(outcome, f"it has more than {MAX_CLASSES} classes; try colr")
        return classes

    def _check_numbers(self, outcome: Column) -> None:
        values = outcome.values
        if self.name != "gaussian" and (values < 0).any():
            raise self._refuse(outcome, "it has negative values")
        if self.name == "poisson" and (values != values.round()).any():
            raise self._refuse(outcome, "it has values that are not whole; try quasipoisson")
        if self.link == "log" and values.mean() <= 0:
            raise self._refuse(outcome, "the log link needs a positive mean")

    def _check_times(self, outcome: Censored) -> None:
        if not outcome.events.any():
            raise self._refuse(outcome, "it has no events")
        if self.name == "cox":
            if not outcome.is_right_censored:
                raise self._refuse(
                    outcome, "it is left- or interval-censored; use weibull or coxph"
                )
            return
        if outcome.entry is not None:
            raise self._refuse(outcome, "delayed entry needs the family 'cox'")
        if (self.name in _STRAIGHT_IN_LOG_TIME or self.log_first) and (outcome.upper <= 0).any():
            raise self._refuse(outcome, "its logarithm is taken, so it must be above zero")
        if np.ptp(outcome.values[outcome.events]) == 0:
            raise self._refuse(outcome, "all its observed values are equal")

    def _baseline(self, outcome: Column) -> Polynomial:
        times, is_survival = exact(outcome), isinstance(outcome, Censored)
        on_log_scale = self.name in _STRAIGHT_IN_LOG_TIME or bool(self.log_first)
        if self.log_first is None and self.is_smooth:
            on_log_scale = is_survival and bool((times.upper > 0).all())
        support = np.array(
            self.support or central_range(times, self.prob, is_survival), dtype=float
        )
        if self.support is None and (support[0] == support[1] or not self.is_smooth):
            observed = times.values[times.events]
            support = np.array([observed.min(), observed.max()])
        if not (
            support.shape == (2,) and (0 if on_log_scale else -np.inf) < support[0] < support[1]
        ):
            raise ValueError(
                f"support must be two rising values of the outcome; got {self.support}."
            )
        low, high = np.log(support) if on_log_scale else support
        return Polynomial(
            self.order if self.is_smooth else 1, float(low), float(high), on_log_scale
        )

    def needed_rows(self, outcome: Column) -> list[Bools]:
        """Kinds of row of which each arm needs some, or its effect is infinite."""
        values = outcome.values
        if isinstance(outcome, Censored):
            return [outcome.events, outcome.lower > -np.inf]
        if self.name in ("binomial", "ordinal"):
            return [values > 0, values < max(len(outcome.levels) - 1, 1)]
        return [values > 0] if self.link == "log" else []

    def model(self, data: Observations) -> BaseModel:
        """The outcome must have been `checked`."""
        if self.link == "identity":
            return Gaussian(data)
        if self.link == "log":
            kinds = {"gaussian": LOG_GAUSSIAN, "poisson": POISSON, "quasipoisson": QUASI_POISSON}
            return Generalised(data, kinds[self.name])
        if self.name == "cox":
            return ProportionalHazards(data)
        error = _ERRORS[self.link]
        if self.name == "binomial":
            return Generalised(data, error)
        if self.name == "ordinal":
            return Ordinal(data, error)
        return Continuous(data, error, self._baseline(data.outcome), self.direction)


def find_family(name: Any, link: str | None = None, **baseline: Any) -> Family:
    """Case, hyphens and underscores in the name do not matter. Settings that are None are left out."""
    key = name.lower().replace("-", "").replace("_", "") if isinstance(name, str) else name
    key = choice("family", _ALIASES.get(key, key) if isinstance(key, str) else key, LINKS)
    link = choice(f"For the family {key!r}, link", link or LINKS[key][0], LINKS[key])
    settings = {setting: value for setting, value in baseline.items() if value is not None}
    if settings and key not in _SMOOTH:
        raise ValueError(f"{min(settings)} sets a smooth baseline, which {name!r} does not have.")
    if whole_number("order", settings.get("order", 1)) > MAX_ORDER:
        raise ValueError(f"order must be at most {MAX_ORDER}.")
    if "support" in settings:
        settings["support"] = tuple(np.ravel(settings["support"]).tolist())
    return replace(Family(key, link, -1.0 if key in _EARLIER_EVENTS else 1.0), **settings)
