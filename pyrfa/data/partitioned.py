"""Reading "outcome ~ treatment + regressors | covariates" against a frame."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.columns import Column, as_column, crossed
from pyrfa.data.covariates import Covariate, describe
from pyrfa.data.design import Design, model_matrix
from pyrfa.data.formula import Terms, expand, names_in, two_sided
from pyrfa.data.outcomes import outcome_from_array, read_outcome
from pyrfa.data.roles import require_clusters, require_covariates, require_modest
from pyrfa.data.syntax import Expr, parse
from pyrfa.data.table import Table, has_names, numeric


@dataclass(frozen=True)
class Variables:
    """An analysis's columns in all rows of the table. The first regressor is the treatment."""

    table: Table
    outcome: Column
    model: Terms
    regressors: dict[Expr, Column]
    strata: dict[Expr, Column]
    covariates: dict[Expr, Column]
    offset: Column
    outcome_expr: Expr
    has_offset_argument: bool = False


@dataclass(frozen=True)
class Sample:
    """The rows that a tree or forest uses: those marked in `keep`, with the labels `index`."""

    outcome: Column
    outcome_expr: Expr
    model: Terms
    regressors: dict[Expr, Column]
    stratifiers: dict[Expr, Column]
    offset: Floats
    has_offset_argument: bool
    covariates: list[Covariate]
    columns: list[Column]
    weights: Floats | None
    clusters: Ints | None
    keep: Bools
    index: pd.Index
    n_dropped: int

    @property
    def treatment(self) -> Column:
        return next(iter(self.regressors.values()))

    @cached_property
    def design(self) -> Design:
        if not self.model.terms:
            return Design([], np.empty((len(self.index), 0)))
        return model_matrix(self.model, self.regressors)

    @cached_property
    def strata(self) -> Column | None:
        return crossed(list(self.stratifiers.values())) if self.stratifiers else None

    def read_columns(self, variables: dict[Expr, Column], table: Table) -> dict[Expr, Column]:
        """Some of the model's variables at new rows, which must all have them."""
        found = {}
        for expr, column in variables.items():
            values = Covariate(expr, column.kind, column.levels).read(table)
            if np.isnan(values).any():
                raise ValueError(f"{column.name!r} is part of the model, so it cannot be missing.")
            found[expr] = replace(column, values=values)
        return found

    def read_outcome(self, table: Table, like: Column) -> Column:
        """The outcome at new rows, with the classes of `like` if it has any."""
        if like.levels:
            return self.read_columns({self.outcome_expr: like}, table)[self.outcome_expr]
        outcome = numeric(read_outcome(self.outcome_expr, table), "The outcome")
        if outcome.missing.any():
            raise ValueError(
                f"{outcome.name!r} is missing in {outcome.missing.sum()} of the new rows."
            )
        return outcome

    def read_strata(self, table: Table) -> Ints | None:
        if self.strata is None:
            return None
        strata = crossed(list(self.read_columns(self.stratifiers, table).values()))
        for level in set(strata.levels) - set(self.strata.levels):
            raise ValueError(f"The fit never saw the stratum {level!r} of {strata.name}.")
        return np.array([self.strata.levels.index(level) for level in strata.levels])[strata.codes]


def _model_terms(left: Expr) -> tuple[Terms, list[Expr]]:
    """The base model's terms, and the variables inside any `strata()`."""
    if "." in left.names():
        raise ValueError('Name the treatment before the bar, as in "y ~ treatment | x1 + x2".')
    model = expand(left)
    if model.random or not model.intercept:
        raise ValueError(
            "Before the bar, the formula keeps its intercept and has no random effects."
        )
    strata = [term for term in model.terms if len(term) == 1 and term[0].is_call("strata")]
    others = tuple(term for term in model.terms if term not in strata)
    return replace(model, terms=others), [variable for (call,) in strata for variable in call.args]


def read_variables(formula: str, data: Any, has_treatment: bool, elsewhere: list[Any]) -> Variables:
    """A formula without a bar lists the model if it `has_treatment`, and else the covariates.

    `.` leaves out the names in `elsewhere`.
    """
    table, (outcome, right) = Table(data), two_sided(formula)
    left = Expr("number", "1")
    if right.is_operator("|"):
        left, right = right.args
    elif has_treatment:
        left, right = right, Expr("name", ".")
    model, strata = _model_terms(left)
    if has_treatment and not model.terms:
        raise ValueError('The formula needs a treatment, as in "y ~ treatment | x1 + x2".')
    dot = table.other_names([*elsewhere, *outcome.names(), *model.names(), *names_in(strata)])
    covariates = expand(right, dot).only_variables("the covariates").variables
    variables = Variables(
        table,
        read_outcome(outcome, table),
        model,
        {variable: table.column(variable) for variable in model.variables},
        {variable: table.factor(variable) for variable in strata},
        {variable: table.column(variable) for variable in covariates},
        Column("offset", table.offset(model.offsets)),
        outcome,
    )
    require_covariates(covariates, outcome, model.variables[:1])
    return variables


def variables_from_arrays(x: Any, y: Any, treatment: Any) -> Variables:
    """scikit-learn's form. A matrix's columns are named x0, x1, ..."""
    if not has_names(x):
        if np.ndim(x) != 2:
            raise ValueError(f"X must be a frame or a matrix; its shape is {np.shape(x)}.")
        labelled = [given for given in (y, treatment) if isinstance(given, pd.Series)]
        index = labelled[0].index if labelled and len(labelled[0]) == len(x) else None
        x = pd.DataFrame(x, index=index).add_prefix("x")
    table = Table(x)
    outcome, arms = outcome_from_array(y, table), table.vector(treatment, "treatment")
    names = [Expr("name", name) for name in table.other_names([y, treatment])]
    treatment_name = Expr("name", arms.name)
    return Variables(
        table,
        outcome,
        Terms(((treatment_name,),)),
        {treatment_name: as_column(arms.name, arms)},
        {},
        {name: table.column(name) for name in names},
        Column("offset", np.zeros(len(table))),
        Expr("name", outcome.name),
    )


def with_offset(variables: Variables, offset: Any) -> Variables:
    """Add an `offset=` argument to the formula's own."""
    if offset is None:
        return variables
    total = variables.offset.values + variables.table.numbers(offset, "offset").values
    return replace(variables, offset=Column("offset", total), has_offset_argument=True)


def _chosen_rows(table: Table, subset: Any) -> Column | None:
    """1 in the rows of a condition or mask, 0 in the others and where it is missing."""
    if subset is None:
        return None
    column = (
        table.column(parse(subset)) if isinstance(subset, str) else table.numbers(subset, "subset")
    )
    if column.kind != "logical":
        raise ValueError(
            'subset must be True or False in each row, or a condition such as "age > 50".'
        )
    return Column("subset", np.nan_to_num(column.values))


def select_rows(
    variables: Variables,
    weights: Any = None,
    clusters: Any = None,
    subset: Any = None,
    complete_only: bool = False,
) -> Sample:
    """Drop rows that lack a model variable or have no weight. Missing covariates stay.

    With `complete_only`, one such row makes all rows with any missing value go, as in model4you.
    """
    table = variables.table
    weight = table.weights(weights)
    cluster = None if clusters is None else table.groups(clusters, "clusters")
    model = [*variables.regressors.values(), *variables.strata.values(), variables.offset]
    required, selectors = (
        [variables.outcome, *model, cluster],
        [weight, _chosen_rows(table, subset)],
    )
    keep, n_dropped = table.usable_rows(required, selectors)
    if complete_only and n_dropped:
        complete = Column("a complete row", np.where(table.frame.isna().any(axis=1), np.nan, 0))
        keep, n_dropped = table.usable_rows([*required, complete], selectors)
    columns = [column.take(keep) for column in variables.covariates.values()]
    require_modest(columns)
    return Sample(
        variables.outcome.take(keep),
        variables.outcome_expr,
        variables.model,
        {variable: column.take(keep) for variable, column in variables.regressors.items()},
        {variable: column.take(keep) for variable, column in variables.strata.items()},
        variables.offset.values[keep],
        variables.has_offset_argument,
        describe(list(variables.covariates), columns),
        columns,
        None if weight is None else weight.values[keep],
        None if cluster is None else require_clusters(cluster.take(keep)),
        keep,
        table.frame.index[keep],
        n_dropped,
    )
