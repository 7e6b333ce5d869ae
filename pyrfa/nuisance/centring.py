"""Centring the treatment by its propensity, and the outcome by its conditional mean."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.data.partitioned import Sample
from pyrfa.data.roles import Treatment
from pyrfa.data.table import Table
from pyrfa.nuisance.crossfit import cross_fit, require_learner
from pyrfa.nuisance.features import dense_matrix
from pyrfa.nuisance.overlap import require_no_separation, require_variation_left
from pyrfa.nuisance.stacking import Stack
from pyrfa.trees.streams import Seed, child_seed

CENTERINGS = ("none", "treatment", "robinson")


@dataclass(frozen=True)
class Nuisances:
    """Out-of-sample predictions at the training rows; None where the centring needs none."""

    propensity: Floats | None = None
    outcome_mean: Floats | None = None


def _read_given(given: Any, argument: str, table: Table, sample: Sample) -> Any:
    """The values at the rows used; or the estimator or None, as it came."""
    if given is None:
        return None
    if hasattr(given, "fit"):
        require_learner(given, argument)
        return given
    if isinstance(given, Real):
        given = np.full(len(table), given)
    values = table.numbers(given, argument).values[sample.keep]
    if np.isnan(values).any():
        raise ValueError(f"{argument} is missing in {np.isnan(values).sum()} of the rows used.")
    return values


def predict_nuisances(
    centering: str,
    table: Table,
    sample: Sample,
    treatment: Treatment,
    propensity: Any,
    outcome_mean: Any,
    seed: Seed,
    n_jobs: int | None,
) -> Nuisances:
    """`propensity` and `outcome_mean` are the user's: None, a number, values or an estimator."""
    targets = {
        "propensity": treatment.values,
        "outcome_mean": sample.outcome.values - sample.offset,
    }
    needed = list(targets)[: CENTERINGS.index(centering)]
    found = {"propensity": propensity, "outcome_mean": outcome_mean}
    for name, given in found.items():
        if given is not None and name not in needed:
            raise ValueError(f"{name} is not used with centering={centering!r}.")
        found[name] = _read_given(given, name, table, sample)
    given_values = isinstance(found["propensity"], np.ndarray)
    if given_values and treatment.arms and (np.abs(found["propensity"] - 0.5) > 0.5).any():
        raise ValueError("propensity must lie between 0 and 1.")
    require_no_separation(treatment, sample.columns)
    for name in (name for name in needed if hasattr(found[name], "fit")):
        x = dense_matrix(sample.columns)
        found[name] = cross_fit(
            found[name], x, targets[name], sample.weights, sample.clusters, seed
        )
    open_names = [name for name in needed if found[name] is None]
    if open_names:
        stack = Stack(sample.columns, sample.weights, sample.clusters, n_jobs)
        matrix = np.column_stack([targets[name] for name in open_names])
        for name, residuals in zip(
            open_names, stack.residuals(matrix, child_seed(seed, 0)), strict=True
        ):
            found[name] = targets[name] - residuals.values
    if needed:
        values = treatment.values
        require_variation_left(treatment, values, values - found["propensity"], sample.columns)
        found["propensity"] = np.clip(found["propensity"], values.min(), values.max())
    return Nuisances(**found)
