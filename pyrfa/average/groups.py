"""Reading `fes_and_res`: fixed effects as a sparse design, random effects as lme4 writes them."""

from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy import sparse

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.columns import Column, crossed, lie_within
from pyrfa.data.design import model_matrix
from pyrfa.data.formula import Term, Terms, expand
from pyrfa.data.syntax import Expr
from pyrfa.data.table import Table


@dataclass(frozen=True)
class GroupTerm:
    """Every group has its own coefficient for each column of `values`."""

    name: str
    codes: Ints
    values: Floats

    @property
    def n_groups(self) -> int:
        return int(self.codes.max()) + 1

    def design(self) -> sparse.csr_array:
        n_rows, width = self.values.shape
        columns = self.codes[:, None] * width + np.arange(width)
        parts = self.values.ravel(), columns.ravel(), np.arange(n_rows + 1) * width
        return sparse.csr_array(parts, shape=(n_rows, self.n_groups * width))


def plain_term(name: str, values: Floats) -> GroupTerm:
    """Ordinary regressors: one group that holds all rows."""
    return GroupTerm(name, np.zeros(len(values), dtype=np.intp), values)


def intercept_only(n_rows: int) -> "GroupEffects":
    return GroupEffects([plain_term("(Intercept)", np.ones((n_rows, 1)))], [])


def joint_design(terms: list[GroupTerm]) -> sparse.csr_array:
    return sparse.hstack([term.design() for term in terms], format="csr")


@dataclass(frozen=True)
class GroupEffects:
    """`fixed` always starts with the intercept."""

    fixed: list[GroupTerm]
    random: list[GroupTerm]

    def leverage(self, weights: Floats, clusters: Ints | None) -> Floats:
        """How much of each row's own noise its group effects take up.

        Exact for one fixed effect. Groups that lie within clusters count as none, as clustered
        errors allow for them.
        """
        kept = np.ones(len(weights))
        for term in [*self.fixed[1:], *self.random]:
            if clusters is not None and lie_within(term.codes, clusters):
                continue
            for values in term.values.T:
                squares = weights * values**2
                kept *= (
                    1 - squares / np.maximum(np.bincount(term.codes, squares), 1e-300)[term.codes]
                )
        return 1 - kept


class GroupFormula:
    """The variables of `fes_and_res`, read in all rows, before it is known which rows stay."""

    def __init__(self, terms: Terms, table: Table, whole_numbers_are_groups: bool) -> None:
        if terms.offsets or not terms.intercept:
            raise ValueError("fes_and_res takes no offset, and always has an intercept.")
        self.bars = [(bar, expand(bar.args[0]), expand(bar.args[1])) for bar in terms.random]
        slopes = [variable for _, left, _ in self.bars for variable in left.variables]
        groups = [variable for _, _, right in self.bars for variable in right.variables]
        self.slopes = {variable: table.column(variable) for variable in slopes}
        self.groups = {variable: table.factor(variable) for variable in groups}
        self.fixed = [_read_fixed(term, table, whole_numbers_are_groups) for term in terms.terms]

    @property
    def columns(self) -> list[Column]:
        return [*chain(*self.fixed), *self.slopes.values(), *self.groups.values()]

    def effects(self, keep: Bools) -> GroupEffects:
        fixed = intercept_only(keep.sum()).fixed
        fixed += [fixed_term([column.take(keep) for column in term]) for term in self.fixed]
        random = [term for bar in self.bars for term in self._random_terms(*bar, keep)]
        return GroupEffects(fixed, random)

    def _random_terms(self, bar: Expr, left: Terms, right: Terms, keep: Bools) -> list[GroupTerm]:
        values = np.ones((keep.sum(), int(left.intercept)))
        if left.terms:
            slopes = {variable: self.slopes[variable].take(keep) for variable in left.variables}
            values = np.hstack([values, model_matrix(left, slopes).matrix])
        if values.shape[1] == 0 or not right.terms or not np.abs(values).max(axis=0).all():
            raise ValueError(f"The random effect ({bar}) has no term that varies, or no groups.")
        values = values / np.sqrt((values**2).mean(axis=0))
        blocks = np.hsplit(values, values.shape[1]) if bar.text == "||" else [values]
        terms = []
        for variables in right.terms:
            groups = crossed([self.groups[variable].take(keep) for variable in variables])
            if not 1 < len(groups.levels) < len(values):
                raise ValueError(
                    f"A random effect needs at least 2 groups and fewer groups than rows, but "
                    f"{groups.name!r} has {len(groups.levels)} in {len(values)} rows."
                )
            terms += [GroupTerm(groups.name, groups.codes, block) for block in blocks]
        return terms


def _read_fixed(term: Term, table: Table, whole_numbers_are_groups: bool) -> list[Column]:
    columns = [table.grouping(variable, whole_numbers_are_groups) for variable in term]
    for variable, column in zip(term, columns, strict=True):
        if len(term) > 1 and column.kind != table.grouping(variable, False).kind:
            raise ValueError(
                f"In fes_and_res, {column.name!r} within an interaction could be groups or a slope. "
                f"Write factor({column.name}) or I({column.name})."
            )
    return columns


def fixed_term(columns: list[Column]) -> GroupTerm:
    factors = [column for column in columns if column.has_levels]
    values = np.ones(len(columns[0].values))
    for column in columns:
        values = values if column.has_levels else values * column.values
    if not factors:
        return plain_term(columns[0].name, (values - values.mean())[:, None])
    groups = crossed(factors)
    return GroupTerm(groups.name, groups.codes, values[:, None])
