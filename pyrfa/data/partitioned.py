"""Reading "outcome ~ treatment + regressors | covariates" against a frame."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.columns import Column, as_column
from pyrfa.data.covariates import Covariate, describe
from pyrfa.data.formula import Terms, expand, two_sided
from pyrfa.data.roles import require_clusters, require_covariates
from pyrfa.data.syntax import Expr
from pyrfa.data.table import Table


@dataclass(frozen=True)
class Variables:
    """An analysis's columns in all rows of the table. The first regressor is the treatment."""

    table: Table
    outcome: Column
    model: Terms
    regressors: dict[Expr, Column]
    covariates: dict[Expr, Column]
    offset: Column


@dataclass(frozen=True)
class Sample:
    """The rows that a tree or forest uses: those marked in `keep`, with the labels `index`."""

    outcome: Column
    model: Terms
    regressors: dict[Expr, Column]
    offset: Floats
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


def read_variables(formula: str, data: Any, has_model: bool, elsewhere: list[Any]) -> Variables:
    """Without a model the formula is "outcome ~ covariates". `.` leaves out names `elsewhere`."""
    table, (outcome, right) = Table(data), two_sided(formula)
    model = Terms()
    if has_model:
        left, right = right.args if right.is_operator("|") else (right, Expr("name", "."))
        if "." in left.names():
            raise ValueError('Name the treatment before the bar, as in "y ~ treatment | x1 + x2".')
        model = expand(left)
        if not model.terms or model.random or not model.intercept:
            raise ValueError(
                "Before the bar, the formula needs a treatment, keeps its intercept and takes no "
                'random effects, as in "y ~ treatment | x1 + x2".'
            )
    dot = table.other_names([*elsewhere, *outcome.names(), *model.names()])
    covariates = expand(right, dot).only_variables("the covariates").variables
    variables = Variables(
        table,
        table.column(outcome),
        model,
        {variable: table.column(variable) for variable in model.variables},
        {variable: table.column(variable) for variable in covariates},
        Column("offset", table.offset(model.offsets)),
    )
    require_covariates(covariates, outcome, model.variables[:1])
    return variables


def variables_from_arrays(x: Any, y: Any, treatment: Any) -> Variables:
    """scikit-learn's form. A matrix's columns are named x0, x1, ..."""
    if not isinstance(x, pd.DataFrame):
        if np.ndim(x) != 2:
            raise ValueError(f"X must be a frame or a matrix; its shape is {np.shape(x)}.")
        labelled = isinstance(y, pd.Series) and len(y) == len(x)
        x = pd.DataFrame(x, index=y.index if labelled else None).add_prefix("x")
    table = Table(x)
    outcome, arms = table.vector(y, "y"), table.vector(treatment, "treatment")
    names = [Expr("name", name) for name in table.other_names([y, treatment])]
    treatment_name = Expr("name", arms.name)
    return Variables(
        table,
        as_column(outcome.name, outcome),
        Terms(((treatment_name,),)),
        {treatment_name: as_column(arms.name, arms)},
        {name: table.column(name) for name in names},
        Column("offset", np.zeros(len(table))),
    )


def with_offset(variables: Variables, offset: Any) -> Variables:
    """Add an `offset=` argument to the formula's own."""
    if offset is None:
        return variables
    extra = variables.table.numbers(offset, "offset").values
    return replace(variables, offset=Column("offset", variables.offset.values + extra))


def select_rows(
    variables: Variables, weights: Any = None, clusters: Any = None, complete_only: bool = False
) -> Sample:
    """Drop rows that lack a model variable or have no weight. Missing covariates stay.

    With `complete_only`, one such row makes all rows with any missing value go, as in model4you.
    """
    table = variables.table
    weight = table.weights(weights)
    cluster = None if clusters is None else table.groups(clusters, "clusters")
    required = [variables.outcome, *variables.regressors.values(), variables.offset, cluster]
    keep, n_dropped = table.usable_rows(required, [weight])
    if complete_only and n_dropped:
        complete = Column("a complete row", np.where(table.frame.isna().any(axis=1), np.nan, 0))
        keep, n_dropped = table.usable_rows([*required, complete], [weight])
    columns = [column.take(keep) for column in variables.covariates.values()]
    return Sample(
        variables.outcome.take(keep),
        variables.model,
        {variable: column.take(keep) for variable, column in variables.regressors.items()},
        variables.offset.values[keep],
        describe(list(variables.covariates), columns),
        columns,
        None if weight is None else weight.values[keep],
        None if cluster is None else require_clusters(cluster.take(keep)),
        keep,
        table.frame.index[keep],
        n_dropped,
    )
