"""Checks on the part that each variable plays in an analysis."""

from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column, level_label
from pyrfa.data.formula import names_in
from pyrfa.data.syntax import Expr


@dataclass(frozen=True)
class Treatment:
    """A treatment as numbers. With two arms, `arms` holds their labels, the reference first."""

    name: str
    values: Floats
    arms: tuple[str, ...]

    @property
    def is_binary(self) -> bool:
        """True for any two values, also if they are not coded 0 and 1."""
        return bool(np.isin(self.values, (self.values.min(), self.values.max())).all())

    @property
    def contrast(self) -> str:
        """What an effect compares, for printouts and plots."""
        if self.arms:
            return f"{self.name} = {self.arms[1]} against the reference {self.arms[0]}"
        return f"per unit of {self.name}"


def require_variation(column: Column, role: str) -> None:
    if np.ptp(column.values) == 0:
        value = column.levels[0] if column.has_levels else level_label(column.values[0])
        raise ValueError(
            f"The {role} {column.name!r} is constant: it is {value} in every row used."
        )


def as_treatment(column: Column) -> Treatment:
    """Two arms become 0 and 1; any other numbers are a dose, and keep their units."""
    require_variation(column, "treatment")
    if len(column.levels) > 2:
        raise ValueError(
            f"The treatment {column.name!r} has {len(column.levels)} levels; it must have two arms "
            "or be numeric. Keep two arms at a time."
        )
    arms = column.levels
    if not arms and np.isin(column.values, (0, 1)).all():
        arms = ("FALSE", "TRUE") if column.kind == "logical" else ("0", "1")
    return Treatment(column.name, column.values, arms)


def require_clusters(column: Column) -> Ints:
    if len(column.levels) < 2:
        raise ValueError(f"At least 2 clusters are needed, but {column.name!r} has only one.")
    return column.codes


def require_covariates(covariates: list[Expr], outcome: Expr, treatments: list[Expr]) -> None:
    """There must be a covariate, and none may be the outcome or a treatment in another form."""
    if not covariates:
        raise ValueError("The formula has no covariates; at least one is needed.")
    if outcome in treatments:
        raise ValueError(f"{str(outcome)!r} cannot be both the outcome and the treatment.")
    available = names_in(covariates)
    # A change score such as I(after - before) may be adjusted for `before`.
    for role, expr in [("outcome", outcome), *(("treatment", expr) for expr in treatments)]:
        if expr.names() and expr.names() <= available:
            raise ValueError(f"The {role} {str(expr)!r} cannot be among the covariates too.")
