"""R's fitting functions by name: the family that each stands for, and how it reports coefficients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.data.checks import choice
from pyrfa.data.columns import Column
from pyrfa.data.outcomes import censored, exact
from pyrfa.data.partitioned import Sample
from pyrfa.families.base import BaseModel, Observations
from pyrfa.families.catalogue import Family, find_family
from pyrfa.ports.arguments import drop_inert

MODEL4YOU = ("lm", "glm", "polr", "coxph", "survreg")
TRAM = ("Lm", "BoxCox", "Colr", "Polr", "Survreg", "Coxph")

_METHODS = {"logistic": "logit", "probit": "probit", "cloglog": "cloglog", "loglog": "loglog"}
_DISTRIBUTIONS = {
    "weibull": ("weibull", None),
    "lognormal": ("lognormal", None),
    "loggaussian": ("lognormal", None),
    "loglogistic": ("loglogistic", None),
    "gaussian": ("lm", "probit"),
    "logistic": ("lm", "logit"),
}


@dataclass(frozen=True)
class RModel:
    name: str
    family: Family

    def observations(self, sample: Sample) -> Observations:
        outcome, offset = sample.outcome, sample.offset
        if self.family.name == "ordinal" and outcome.has_levels:
            outcome = replace(outcome, kind="ordered")
        outcome = self.family.checked(outcome, sample.strata)
        if self.name == "survreg":
            outcome, offset = self._less_offset(outcome, offset), np.zeros(len(offset))
        elif self.name in TRAM:
            # tram adds the offset to the transformation, whichever sign the slopes have there.
            offset = -self.family.direction * offset
        return Observations(outcome, sample.design, offset, np.ones(len(offset)), sample.strata)

    def _less_offset(self, outcome: Column, offset: Floats) -> Column:
        """survreg's offset is on the scale of the time, or of its logarithm."""
        times = exact(outcome)
        bounds = np.array([times.lower, times.upper])
        return censored(
            outcome.name,
            *(bounds - offset if self.family.name == "lm" else bounds / np.exp(offset)),
        )

    def names(self, base: BaseModel) -> list[str]:
        if self.name == "survreg":
            return ["(Intercept)", *base.data.design.names]
        return base.data.design.names if self.name == "polr" else base.names

    def coefficients(self, base: BaseModel, parameters: Floats) -> Floats:
        """What R's `coef` gives, one row per fit."""
        if self.name == "survreg":
            return np.column_stack([-parameters[:, 0], parameters[:, 2:]]) / parameters[:, 1:2]
        return parameters[:, len(base.names) - len(self.names(base)) :]

    def covariance(self, base: BaseModel, parameters: Floats, covariance: Floats) -> Floats:
        """Of `coefficients`, for one fit."""
        jacobian = np.eye(len(parameters))[len(parameters) - len(self.names(base)) :]
        if self.name == "survreg":
            jacobian[0, 0] = -1
            jacobian[:, 1] = -np.nan_to_num(self.coefficients(base, parameters[None])[0])
            jacobian /= parameters[1]
        return jacobian @ covariance @ jacobian.T


def _take_family(model: str, keywords: dict[str, Any]) -> Family:
    if model == "glm":
        name = choice(
            "family",
            keywords.pop("family", "gaussian"),
            ("gaussian", "binomial", "poisson", "quasipoisson"),
        )
        return find_family(name, keywords.pop("link", None))
    if model in ("polr", "Polr"):
        return find_family(
            "ordinal", _METHODS[choice("method", keywords.pop("method", "logistic"), _METHODS)]
        )
    if model in ("survreg", "Survreg"):
        distribution = choice("dist", keywords.pop("dist", "weibull"), _DISTRIBUTIONS)
        return replace(find_family(*_DISTRIBUTIONS[distribution]), direction=1.0)
    if model == "coxph":
        drop_inert(keywords, {"ties": "efron"}, cosmetic=())
        return find_family("cox")
    if model in ("lm", "Lm"):
        return find_family("gaussian" if model == "lm" else "lm")
    baseline = {name: keywords.pop(name, None) for name in ("order", "support", "prob")}
    family = find_family(model, log_first=keywords.pop("log_first", False), **baseline)
    return replace(family, direction=1.0 if model == "BoxCox" else -1.0)


def take_model(model: str, allowed: tuple[str, ...], keywords: dict[str, Any]) -> RModel:
    """Use up the fitting function's own arguments."""
    return RModel(model, _take_family(choice("model", model, allowed), keywords))
