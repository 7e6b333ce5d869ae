"""The arguments of an RFA call, read and checked before anything is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.average.groups import GroupEffects, GroupFormula
from pyrfa.data.columns import Column
from pyrfa.data.formula import Terms, expand, leading, one_sided, two_sided
from pyrfa.data.roles import (
    Treatment,
    as_treatment,
    require_clusters,
    require_covariates,
    require_modest,
    require_variation,
)
from pyrfa.data.syntax import Expr
from pyrfa.data.table import Table, numeric
from pyrfa.nuisance.overlap import require_no_separation

MIN_ROWS = 5

OneSided = str | Sequence[str]


@dataclass(frozen=True)
class Study:
    """The rows used. `index` holds their labels in the user's frame."""

    outcome: Column
    treatment: Treatment
    terms: Terms
    covariates: dict[Expr, Column]
    groups: GroupEffects | None
    clusters: Ints | None
    weights: Floats | None
    probabilities: Floats | None
    index: pd.Index
    n_dropped: int

    @property
    def targets(self) -> Floats:
        """The outcome and the treatment, as two columns."""
        return np.column_stack([self.outcome.values, self.treatment.values])

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.index)) if self.weights is None else self.weights


def _split_formula(
    formula: str, covariates: OneSided | None, table: Table, elsewhere: list[Any]
) -> tuple[Expr, Expr, Terms]:
    """The outcome, the treatment and the covariates' terms. `.` leaves out what is used elsewhere."""
    outcome, right = two_sided(formula)
    first = leading(right)
    if first.text == "." or not first.names() or first.is_operator("|"):
        raise ValueError('The first term must be the treatment, as in "y ~ treatment + x1 + x2".')
    dot = table.other_names([*elsewhere, *outcome.names(), *first.names()])
    terms = expand(right, dot).only_variables("an RFA formula (random effects go in fes_and_res)")
    others = replace(terms, terms=tuple(term for term in terms.terms if term != (first,)))
    if covariates is None:
        return outcome, first, others
    if others.terms:
        raise ValueError("Give the covariates in the formula or in covariates=, not in both.")
    return (
        outcome,
        first,
        expand(one_sided(covariates, "covariates"), dot).only_variables("covariates"),
    )


def read_study(
    formula: str,
    data: Any,
    covariates: OneSided | None,
    fes_and_res: OneSided | None,
    clusters: Any,
    weights: Any,
    case_weights: Any = None,
    as_r: bool = False,
) -> Study:
    """`as_r` drops rows with a missing covariate, and takes a numeric fixed effect as a slope."""
    table = Table(data)
    grouping = None if fes_and_res is None else expand(one_sided(fes_and_res, "fes_and_res"))
    elsewhere = [clusters, weights, case_weights, *(grouping.names() if grouping else ())]
    outcome_expr, treatment_expr, terms = _split_formula(formula, covariates, table, elsewhere)
    outcome = numeric(table.column(outcome_expr), "The outcome")
    treatment = table.column(treatment_expr)
    require_covariates(terms.variables, outcome_expr, [treatment_expr])
    columns = {variable: table.column(variable) for variable in terms.variables}
    groups = None if grouping is None else GroupFormula(grouping, table, not as_r)
    cluster = None if clusters is None else table.groups(clusters, "clusters")
    weight, probability = table.weights(weights), table.weights(case_weights, "case_weights")
    required = [outcome, treatment, cluster, probability, *(groups.columns if groups else ())]
    keep, n_dropped = table.usable_rows([*required, *(columns.values() if as_r else ())], [weight])
    if keep.sum() < MIN_ROWS:
        raise ValueError(f"RFA needs at least {MIN_ROWS} usable rows, but there are {keep.sum()}.")
    study = Study(
        outcome.take(keep),
        as_treatment(treatment.take(keep)),
        terms,
        {variable: column.take(keep) for variable, column in columns.items()},
        None if groups is None else groups.effects(keep),
        None if cluster is None else require_clusters(cluster.take(keep)),
        None if weight is None else weight.values[keep],
        None if probability is None else probability.values[keep],
        table.frame.index[keep],
        n_dropped,
    )
    require_modest(list(study.covariates.values()))
    require_variation(study.outcome, "outcome")
    require_no_separation(study.treatment, list(study.covariates.values()))
    return study


def require_not_absorbed(study: Study, outcome: Floats, treatment: Floats) -> None:
    """Check what is left of the outcome and the treatment once group effects are removed."""
    for role, left, before in (
        (f"treatment {study.treatment.name!r}", treatment, study.treatment.values),
        (f"outcome {study.outcome.name!r}", outcome, study.outcome.values),
    ):
        if left.std() <= 1e-6 * before.std():
            raise ValueError(f"The {role} does not vary within the groups of fes_and_res.")
