"""Model matrices, with R's contrasts and column names."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.data.columns import Column
from pyrfa.data.formula import Term, Terms
from pyrfa.data.syntax import Expr

MAX_CELLS = 2**30


@dataclass(frozen=True)
class Design:
    """Named numeric columns, without an intercept."""

    names: list[str]
    matrix: Floats


def polynomial_contrasts(n_levels: int) -> Floats:
    """Orthonormal polynomials of degree 1 to n_levels - 1 on equally spaced levels."""
    position = np.arange(n_levels) - (n_levels - 1) / 2
    basis = np.full((n_levels, 1), n_levels**-0.5)
    for _ in range(n_levels - 1):
        higher = position * basis[:, -1]
        higher -= basis @ (basis.T @ higher)
        basis = np.column_stack([basis, higher / np.linalg.norm(higher)])
    # Rounding must not separate levels that a symmetric polynomial gives one value.
    return basis[:, 1:].round(14)


def _require_room(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise ValueError(
            f"Coding {name!r} takes {columns:,} columns for {rows:,} rows, over the limit of "
            f"{MAX_CELLS:,} cells. Use it as a fixed effect, or merge its levels."
        )


def code_column(column: Column, all_levels: bool = False) -> Design:
    """One variable's columns: indicators, or polynomials if it is ordered."""
    if not column.has_levels:
        suffix = "TRUE" if column.kind == "logical" else ""
        return Design([column.name + suffix], column.values[:, None])
    n_levels = len(column.levels)
    _require_room(column.name, len(column.values), n_levels)
    if column.kind == "ordered" and not all_levels:
        matrix = polynomial_contrasts(max(n_levels, 1))[column.codes]
        suffixes = [(".L", ".Q", ".C")[d - 1] if d < 4 else f"^{d}" for d in range(1, n_levels)]
    else:
        first = 0 if all_levels else 1
        matrix = (column.values[:, None] == np.arange(first, n_levels)).astype(np.float64)
        suffixes = list(column.levels[first:])
    matrix[column.missing] = np.nan
    return Design([column.name + suffix for suffix in suffixes], matrix)


def code_term(term: Term, terms: Terms, columns: Mapping[Expr, Column]) -> Design:
    """A term's columns. A factor keeps all levels unless the rest of the term is in the model."""
    present = {frozenset(other) for other in terms.terms} if len(term) > 1 else set()
    parts = [
        code_column(
            columns[variable], len(term) > 1 and frozenset(term) - {variable} not in present
        )
        for variable in term
    ]
    design = parts[0]
    for part in parts[1:]:
        names = [f"{first}:{second}" for second in part.names for first in design.names]
        _require_room(":".join(map(str, term)), len(part.matrix), len(names))
        products = part.matrix[:, :, None] * design.matrix[:, None, :]
        design = Design(names, products.reshape(len(products), -1))
    return design


def model_matrix(terms: Terms, columns: Mapping[Expr, Column]) -> Design:
    """There must be at least one term."""
    parts = [code_term(term, terms, columns) for term in terms.terms]
    names = [name for part in parts for name in part.names]
    return Design(names, np.hstack([part.matrix for part in parts]))
