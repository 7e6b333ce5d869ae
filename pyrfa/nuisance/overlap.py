"""Refusing a treatment that the covariates determine: no data could then show its effect."""

from collections.abc import Sequence

import numpy as np

from pyrfa.arrays import Bools, Floats
from pyrfa.data.columns import Column
from pyrfa.data.roles import Treatment
from pyrfa.nuisance.features import dense_matrix

_NO_VARIATION_LEFT = 1e-4
_ROWS_PER_TERM = 10


def _refusal(treatment: Treatment, cause: str) -> ValueError:
    return ValueError(
        f"The treatment {treatment.name!r} is determined by {cause}, so no rows are comparable "
        "and its effect cannot be estimated."
    )


def _separates(column: Column, treated: Bools) -> bool:
    if column.kind == "factor":
        shared = np.intersect1d(column.codes[treated], column.codes[~treated])
        return len(shared) == 0 and len(column.levels) <= len(treated) / 2
    first, second = column.values[treated], column.values[~treated]
    return bool(first.max() < second.min() or second.max() < first.min())


def each_arm(treatment: Treatment) -> list[Treatment]:
    """A treatment for each of the effect's terms: that arm against all others."""
    return [Treatment(treatment.name, term, ()) for term in treatment.terms.T]


def require_no_separation(treatment: Treatment, columns: Sequence[Column]) -> None:
    """The check that needs no fit: one covariate alone tells the arms apart, or is the dose."""
    for column in columns:
        if treatment.is_binary:
            determined = _separates(column, treatment.values == treatment.values.max())
        else:
            determined = np.array_equal(column.values, treatment.values)
        if determined:
            raise _refusal(treatment, f"the covariate {column.name!r}")


def _linearly_separable(x: Floats, treated: Bools) -> bool:
    from scipy.optimize import linprog

    signed = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300)])
    signed *= np.where(treated, -1.0, 1.0)[:, None]
    margins = -np.ones(len(x))
    return linprog(np.zeros(signed.shape[1]), signed, margins, bounds=(None, None)).status == 0


def require_variation_left(
    treatment: Treatment, target: Floats, residuals: Floats, columns: Sequence[Column]
) -> None:
    """The check after predicting `target`, the treatment less any group effects, out of sample."""
    values = treatment.values
    if np.nanvar(residuals) < _NO_VARIATION_LEFT * target.var():
        raise _refusal(treatment, "the covariates")
    if not treatment.is_binary:
        return
    treated, predicted = (
        values == values.max(),
        np.nan_to_num(values - residuals, nan=values.mean()),
    )
    # Only look for an exact rule when the predictions all but tell the arms apart.
    if np.quantile(predicted[treated], 0.1) > np.quantile(predicted[~treated], 0.9):
        x = dense_matrix(columns)
        smaller_arm = min(treated.sum(), (~treated).sum())
        if smaller_arm > _ROWS_PER_TERM * x.shape[1] / 2 and _linearly_separable(x, treated):
            raise _refusal(treatment, "a linear rule in the covariates")
