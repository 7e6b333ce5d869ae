"""The five centring strategies: what is taken off the treatment, and which offset is added."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.data.design import Design
from pyrfa.data.roles import Treatment
from pyrfa.data.table import Table
from pyrfa.families.base import BaseModel, Observations
from pyrfa.nuisance.given import is_estimator, is_row_wise, read_predictor, read_propensity
from pyrfa.nuisance.prognosis import (
    Learnt,
)

CENTERINGS = ("none", "treatment", "robinson", "gao_treatment", "gao")


@dataclass(frozen=True)
class Centres:
    """At some rows: the propensities, what is taken off the treatment's terms, and the offset."""

    propensity: Floats | None
    treatment: Floats
    offset: Floats


def centred_data(data: Observations, centres: Centres) -> Observations:
    """`data` has the treatment as its first terms."""
    matrix = data.design.matrix.copy()
    matrix[:, : centres.treatment.shape[1]] -= centres.treatment
    return replace(
        data, design=Design(data.design.names, matrix), offset=data.offset + centres.offset
    )


@dataclass
class Centring:
    """A strategy with its sources. Each is our own models, or else what the user gave."""

    strategy: str
    treatment: Treatment
    given: dict[str, Any]
    propensities: list[Learnt] = field(default_factory=list)
    prognosis: Learnt | None = None
    effects: list[Learnt] = field(default_factory=list)
    constant_effects: Floats = field(default_factory=lambda: np.empty(0))
    pilot: BaseModel | None = None  # its information weighs the arms in Gao's strategies
    pilot_shift: float = 0.0

    @property
    def needs(self) -> list[str]:
        return ["propensity", "linear_predictor"][: min(CENTERINGS.index(self.strategy), 2)]

    def bounded(self, propensity: Floats) -> Floats:
        if not self.treatment.arms:
            return np.clip(propensity, self.treatment.values.min(), self.treatment.values.max())
        propensity = np.clip(propensity, 0, 1)
        return propensity / np.maximum(propensity.sum(axis=1, keepdims=True), 1)

    def by_arm(self, propensity: Floats, predictor: Floats, effects: Floats) -> Floats:
        """Rows x arms, from the predictor at the mean treatment if that is all there is."""
        if predictor.shape[1] > 1:
            return predictor
        effects = np.broadcast_to(effects, propensity.shape)
        reference = predictor - (propensity * effects).sum(axis=1, keepdims=True)
        return np.hstack([reference, reference + effects])

    def combine(self, propensity: Floats, predictor: Floats | None, effects: Floats) -> Centres:
        no_offset = np.zeros(len(propensity))
        if predictor is None:
            return Centres(propensity, propensity, no_offset)
        shares = np.column_stack([np.maximum(1 - propensity.sum(axis=1), 0), propensity])
        if self.pilot is not None:
            predictor = self.by_arm(propensity, predictor, effects)
            shares = shares * np.maximum(
                self.pilot.information_at(predictor + self.pilot_shift), 1e-300
            )
            shares /= shares.sum(axis=1, keepdims=True)
        offset = predictor[:, 0] if predictor.shape[1] == 1 else (shares * predictor).sum(axis=1)
        return Centres(
            propensity, shares[:, 1:], no_offset if self.strategy == "gao_treatment" else offset
        )

    def _source(self, name: str, supplied: Any) -> Any:
        """What the user gives for new rows, or gave for all rows; None for our own models."""
        given = self.given[name]
        if supplied is None and given is not None:
            if is_estimator(given) or is_row_wise(given, len(self.treatment.arms)):
                raise ValueError(
                    f"The fit used your own {name}, so pass {name}= for these rows too."
                )
            return given
        return supplied

    def at(self, x: Floats, table: Table, propensity: Any, linear_predictor: Any) -> Centres:
        """At new rows."""
        n_terms, everything = len(self.treatment.term_names), np.ones(len(x), dtype=bool)
        if not self.needs:
            return Centres(None, np.zeros((len(x), n_terms)), np.zeros(len(x)))
        source = self._source("propensity", propensity)
        if source is None:
            shares = np.column_stack([model(x) for model in self.propensities])
        else:
            shares = read_propensity(source, table, everything, self.treatment)
        predictor = None
        if "linear_predictor" in self.needs:
            source = self._source("linear_predictor", linear_predictor)
            if source is not None:
                predictor = read_predictor(source, table, everything, self.treatment)
            elif self.prognosis is not None:
                predictor = self.prognosis(x)[:, None]
        effects = (
            np.column_stack([model(x) for model in self.effects])
            if self.effects
            else self.constant_effects
        )
        return self.combine(self.bounded(shares), predictor, effects)
