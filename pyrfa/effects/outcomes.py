"""Personalised coefficients, and outcome distributions under each arm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column, level_label
from pyrfa.data.table import Table
from pyrfa.effects.analysis import Analysis, further_terms
from pyrfa.families.base import Fits
from pyrfa.families.laws import Law

NOT_REACHED = "not reached during follow-up"

Query = Callable[[Fits, Ints], Any]


@dataclass(frozen=True)
class Targets:
    """All that a predictor needs at some rows, but the treatment."""

    index: pd.Index
    centres: Floats
    centring_offset: Floats
    further: Floats
    offset: Floats
    strata: Ints | None


def read_targets(
    analysis: Analysis, frame: pd.DataFrame | None, x: Floats | None, offset: Any, *given: Any
) -> Targets:
    """`given` are the user's propensity and linear predictor. Without a frame: the rows used."""
    sample, n_effects = analysis.sample, analysis.n_effects
    if frame is None or x is None:
        if any(value is not None for value in (offset, *given)):
            raise ValueError(
                "The rows used have their offset and nuisances; give these only with X."
            )
        strata = None if sample.strata is None else sample.strata.codes
        further, centres = analysis.base.data.design.matrix[:, n_effects:], analysis.centres
        return Targets(
            sample.index, centres.treatment, centres.offset, further, sample.offset, strata
        )
    table = Table(frame, allow_empty=True)
    if offset is None and sample.has_offset_argument:
        raise ValueError("The fit had an offset, so pass offset= for these rows too.")
    offsets = table.offset(sample.model.offsets) + (
        0 if offset is None else table.numbers(offset, "offset").values
    )
    if np.isnan(offsets).any():
        raise ValueError("The offset is part of the model, so it cannot be missing.")
    regressors = sample.read_columns(dict(list(sample.regressors.items())[1:]), table)
    parts = [part.matrix for part in further_terms(sample.model, regressors)]
    further, centres = (
        np.hstack([np.empty((len(x), 0)), *parts]),
        analysis.centring.at(x, table, *given),
    )
    return Targets(
        frame.index, centres.treatment, centres.offset, further, offsets, sample.read_strata(table)
    )


def outcome_values(outcome: Column, values: Any) -> Floats:
    """One row of values of the outcome; classes are given by their labels."""
    listed = np.atleast_1d(np.asarray(values, dtype=object if outcome.levels else np.float64))
    if listed.ndim != 1 or pd.isna(listed).any():
        raise ValueError(
            f"Give the values of {outcome.name!r} as one list without missing entries."
        )
    if not outcome.levels:
        return listed[None]
    for label in {level_label(value) for value in listed} - set(outcome.levels):
        raise ValueError(f"{outcome.name!r} has no class {label!r}.")
    return np.array(
        [[outcome.levels.index(level_label(value)) for value in listed]], dtype=np.float64
    )


class Outcomes:
    """Tables with one row per target. Columns go by arm and then, for a curve, by value.

    Rows that are not identified follow the overall model, given their own propensity and prognosis.
    A `refined` effect replaces the local fit's, which keeps its prediction at the mean treatment.
    """

    def __init__(
        self,
        analysis: Analysis,
        targets: Targets,
        doses: Any,
        refined: Floats | None,
        from_fits: Callable[[Query, bool], Floats],
    ) -> None:
        self._analysis, self._targets, self._from_fits = analysis, targets, from_fits
        self._refined, treatment = refined, analysis.treatment
        self._mean_terms = analysis.terms.mean(axis=0)
        if treatment.arms and doses is not None:
            raise ValueError(f"{treatment.name!r} has arms, so doses cannot be given.")
        if treatment.arms:
            self.arms, self._terms = list(treatment.arms), np.eye(len(treatment.arms))[:, 1:]
        else:
            doses = (
                np.unique(np.quantile(treatment.values, [0.25, 0.75])) if doses is None else doses
            )
            self._terms = np.array(doses, dtype=np.float64).reshape(-1, 1)
            self.arms = self._terms[:, 0].tolist()

    def _changes(self, fits: Fits, rows: Ints) -> Floats:
        """From the local fits' effects to the refined ones."""
        local = np.nan_to_num(self._analysis.base.slopes(fits))[:, : self._analysis.n_effects]
        return np.zeros_like(local) if self._refined is None else self._refined[rows] - local

    def _laws(self, fits: Fits, rows: Ints) -> list[Law]:
        base, targets, laws = self._analysis.base, self._targets, []
        offset, changes = (
            targets.offset[rows] + targets.centring_offset[rows],
            self._changes(fits, rows),
        )
        strata = None if targets.strata is None else targets.strata[rows]
        for terms in self._terms:
            centred = terms - targets.centres[rows]
            shifted = offset + (changes * (centred - self._mean_terms)).sum(axis=1)
            predictor = base.predictor(fits, np.hstack([centred, targets.further[rows]]), shifted)
            laws.append(base.law(fits, predictor, strata))
        return laws

    def _table(
        self, value: Callable[[Law], Floats], labels: Any = None, name: str = ""
    ) -> pd.DataFrame:
        def query(fits: Fits, rows: Ints) -> Floats:
            return np.column_stack([value(law) for law in self._laws(fits, rows)])

        columns = pd.Index(self.arms, name=self._analysis.treatment.name)
        if labels is not None:
            columns = pd.MultiIndex.from_product(
                [columns, pd.Index(np.atleast_1d(labels), name=name)]
            )
        return pd.DataFrame(self._from_fits(query, True), self._targets.index, columns)

    def _curve(self, method: str, values: Any) -> pd.DataFrame:
        outcome = self._analysis.sample.outcome
        at = outcome_values(outcome, values)
        return self._table(lambda law: getattr(law, method)(at), values, outcome.name)

    def coefficients(self) -> pd.DataFrame:
        """`mu`, the predictor in the reference arm; the slopes; and any baseline or dispersion."""
        base, targets, n_effects = self._analysis.base, self._targets, self._analysis.n_effects
        is_glm = base.baseline_names == ["(Intercept)"]
        baseline, dispersion = (
            [] if is_glm else base.baseline_names,
            ["dispersion"] * base.has_dispersion,
        )

        def query(fits: Fits, rows: Ints) -> Floats:
            slopes, changes = np.nan_to_num(base.slopes(fits)), self._changes(fits, rows)
            slopes[:, :n_effects] += changes
            centring = (
                targets.centring_offset[rows]
                - changes @ self._mean_terms
                - (slopes[:, :n_effects] * targets.centres[rows]).sum(axis=1)
            )
            rest = [*fits.parameters.T[: len(baseline)], *[fits.extra] * len(dispersion)]
            return np.column_stack([base.level(fits) + centring, slopes, *rest])

        names = [
            "mu",
            *base.data.design.names,
            *(f"baseline {name}" for name in baseline),
            *dispersion,
        ]
        return pd.DataFrame(self._from_fits(query, False), targets.index, names)

    def mean(self) -> pd.DataFrame:
        return self._table(lambda law: law.mean())

    def probabilities(self) -> pd.DataFrame:
        """Of each class."""
        outcome = self._analysis.sample.outcome
        return self._table(
            lambda law: law.class_probabilities(), list(outcome.levels or (0, 1)), outcome.name
        )

    def distribution(self, values: Any) -> pd.DataFrame:
        return self._curve("distribution", values)

    def density(self, values: Any) -> pd.DataFrame:
        return self._curve("density", values)

    def survival(self, times: Any) -> pd.DataFrame:
        return self._curve("survival", times)

    def hazard(self, times: Any) -> pd.DataFrame:
        return self._curve("hazard", times)

    def cumulative_hazard(self, times: Any) -> pd.DataFrame:
        return self._curve("cumulative_hazard", times)

    def quantile(self, probabilities: Any) -> pd.DataFrame:
        """Classes come as their labels. A quantile beyond follow-up is marked as infinite."""
        at = np.array(probabilities, dtype=np.float64).reshape(1, -1)
        if not ((at > 0) & (at < 1)).all():
            raise ValueError("Probabilities must lie between 0 and 1.")
        table = self._table(lambda law: law.quantile(at), probabilities, "probability")
        levels = self._analysis.sample.outcome.levels
        return table.map(lambda position: levels[int(position)]) if levels else table

    def _differences(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.iloc[:, 1:].sub(table.iloc[:, 0], axis=0)

    def median_difference(self) -> pd.DataFrame:
        """Each arm's median less the reference's. Where it is NaN, `reason` says why."""
        if self._analysis.sample.outcome.levels:
            raise ValueError("Classes have no difference in medians; use probabilities().")
        medians = self._table(lambda law: law.quantile(np.array([[0.5]])))
        differences = self._differences(medians.where(np.isfinite(medians)))
        return differences.assign(reason=np.where(differences.isna().any(axis=1), NOT_REACHED, ""))

    def restricted_mean(self, horizon: float) -> pd.DataFrame:
        """The mean survival time up to the horizon."""
        if not 0 < horizon < np.inf:
            raise ValueError(f"horizon must be a time above zero; got {horizon!r}.")
        return self._table(lambda law: law.restricted_mean(float(horizon)))

    def restricted_mean_difference(self, horizon: float) -> pd.DataFrame:
        return self._differences(self.restricted_mean(horizon))
