"""Checks on the part that each variable plays in an analysis."""

from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column, level_label
from pyrfa.data.formula import names_in
from pyrfa.data.syntax import Expr
from pyrfa.limits import MAX_COVARIATES, MAX_LEVELS, require_at_most


@dataclass(frozen=True)
class Treatment:
    """A dose, or the position of each row's arm among `arms`, whose first is the reference."""

    name: str
    values: Floats
    arms: tuple[str, ...]

    @property
    def is_binary(self) -> bool:
        """True for any two values, also if they are not coded 0 and 1."""
        return bool(np.isin(self.values, (self.values.min(), self.values.max())).all())

    @property
    def is_discrete(self) -> bool:
        """Whether it has arms, or is a dose with only two values."""
        return bool(self.arms) or self.is_binary

    @property
    def terms(self) -> Floats:
        """One column per effect: the dose, or a mark for each arm but the reference."""
        return (
            np.eye(len(self.arms))[self.values.astype(int), 1:]
            if self.arms
            else self.values[:, None]
        )

    @property
    def term_names(self) -> list[str]:
        return [f"{self.name}[{arm}]" for arm in self.arms[1:]] or [self.name]

    @property
    def contrast(self) -> str:
        """What an effect compares, for printouts and plots."""
        if self.arms:
            return f"{self.name} = {', '.join(self.arms[1:])} against the reference {self.arms[0]}"
        return f"per unit of {self.name}"


def require_variation(column: Column, role: str) -> None:
    if np.ptp(column.values) == 0:
        value = column.levels[0] if column.has_levels else level_label(column.values[0])
        raise ValueError(
            f"The {role} {column.name!r} is constant: it is {value} in every row used."
        )


def as_treatment(column: Column, max_arms: int = 2) -> Treatment:
    """Levels, True/False and 0/1 are arms; any other numbers are a dose, and keep their units."""
    require_variation(column, "treatment")
    if len(column.levels) > max_arms:
        raise ValueError(
            f"The treatment {column.name!r} has {len(column.levels)} levels; it can have at most "
            f"{max_arms} arms here, or be numeric."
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


def require_modest(covariates: list[Column]) -> None:
    require_at_most(MAX_COVARIATES, len(covariates), "covariates")
    for column in covariates:
        require_at_most(MAX_LEVELS, len(column.levels), f"levels in {column.name!r}")
