"""From a user's variables to the centred base model that trees are grown on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyrfa.arrays import Bools, Floats
from pyrfa.data.checks import choice, flag, whole_number
from pyrfa.data.columns import Column
from pyrfa.data.covariates import stacked, unordered_levels
from pyrfa.data.design import Design, code_term
from pyrfa.data.formula import Terms
from pyrfa.data.partitioned import Sample, Variables, read_variables
from pyrfa.data.roles import Treatment, as_treatment
from pyrfa.data.syntax import Expr
from pyrfa.data.table import Table
from pyrfa.families.base import BaseModel, Observations, Splitting
from pyrfa.families.catalogue import Family
from pyrfa.models.node import NodeModel
from pyrfa.nuisance.centring import CENTERINGS, Centres, Centring, centred_data
from pyrfa.nuisance.given import column_names
from pyrfa.nuisance.learning import fit_centring
from pyrfa.trees.control import Rules, arm_rule
from pyrfa.trees.grower import Problem
from pyrfa.trees.selection import make_inputs
from pyrfa.trees.streams import Seed

MAX_ARMS = 20


def further_terms(model: Terms, regressors: dict[Expr, Column]) -> list[Design]:
    """The base model's terms after the treatment."""
    return [code_term(term, model, regressors) for term in model.terms[1:]]


@dataclass(frozen=True)
class Analysis:
    sample: Sample
    family: Family
    treatment: Treatment
    centring: Centring
    centres: Centres
    base: BaseModel
    splits_on_scale: bool

    @property
    def n_effects(self) -> int:
        return len(self.treatment.term_names)

    @property
    def terms(self) -> Floats:
        """The treatment as the model has it."""
        return self.base.data.design.matrix[:, : self.n_effects]

    @property
    def scale(self) -> str:
        return f"{self.family.scale(self.base.data.outcome)}, {self.treatment.contrast}"

    def needed_rows(self) -> list[Bools]:
        """Kinds of row that a fit needs. Centring hides their absence from the solver."""
        values = self.treatment.values
        arms = np.unique(values) if self.treatment.is_discrete else np.empty(0)
        kinds = self.family.needed_rows(self.sample.outcome)
        return [kind & (values == arm) for kind in kinds if not kind.all() for arm in arms]

    def problem(self, rules: Rules, min_size_group: int | None) -> tuple[Problem, NodeModel]:
        treatment, columns = self.treatment, self.sample.columns
        dose = treatment.values if treatment.is_binary else self.terms[:, 0]
        arms = treatment.values.astype(np.intp) if treatment.arms else dose > dose.mean()
        rule = arm_rule(arms, min_size_group, needs_two=treatment.is_discrete)
        problem = Problem(
            make_inputs(stacked(columns), unordered_levels(columns)),
            np.ones(len(arms)),
            rules,
            rule,
        )
        splitting = Splitting(self.splits_on_scale, maximum_type=rules.maximum_type)
        return problem, self.base.node_model(splitting)


def _observations(sample: Sample, family: Family, treatment: Treatment) -> Observations:
    first, *others = sample.model.terms
    if len(first) > 1 or any(first[0] in term for term in others):
        raise ValueError(
            f"The treatment {treatment.name!r} cannot interact in the base model; "
            "put what changes its effect after the bar."
        )
    parts = [
        Design(treatment.term_names, treatment.terms),
        *further_terms(sample.model, sample.regressors),
    ]
    design = Design(
        [name for part in parts for name in part.names], np.hstack([part.matrix for part in parts])
    )
    weights = (
        np.ones(len(sample.index))
        if sample.weights is None
        else sample.weights / sample.weights.mean()
    )
    return Observations(
        family.checked(sample.outcome, sample.strata), design, sample.offset, weights, sample.strata
    )


def _splits_on_scale(requested: bool | None, family: Family) -> bool:
    """By default only an ordinal model does, on all its thresholds, as in the paper."""
    if requested is None:
        return family.name == "ordinal"
    if flag("split_on_scale", requested) and family.name in ("binomial", "poisson", "cox"):
        raise ValueError(f"The family {family.name!r} has no scale parameter to split on.")
    return bool(requested)


def read_formula(formula: str, data: Any, weights: Any, clusters: Any, settings: Any) -> Variables:
    """`.` leaves out the columns that an argument or a nuisance setting names."""
    nuisances = [*column_names(settings.propensity), *column_names(settings.linear_predictor)]
    return read_variables(formula, data, True, [weights, clusters, *nuisances])


def analyse(table: Table, sample: Sample, family: Family, settings: Any, seed: Seed) -> Analysis:
    """`settings` has the attributes that a forest and a tree share."""
    strategy = choice("centering", settings.centering, CENTERINGS)
    on_scale = _splits_on_scale(settings.split_on_scale, family)
    if settings.min_size_group is not None:
        whole_number("min_size_group", settings.min_size_group, 0)
    treatment = as_treatment(sample.treatment, MAX_ARMS)
    data = _observations(sample, family, treatment)
    given = {"propensity": settings.propensity, "linear_predictor": settings.linear_predictor}
    centring = Centring(strategy, treatment, given)
    centres = fit_centring(centring, table, sample, family, data, seed, settings.n_jobs)
    base = family.model(centred_data(data, centres))
    return Analysis(
        replace(sample, outcome=data.outcome), family, treatment, centring, centres, base, on_scale
    )
