"""R's rules for expanding a formula into terms."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pyrfa.data.syntax import Expr, parse

MAX_TERMS = 20_000

Term = tuple[Expr, ...]


@dataclass(frozen=True)
class Terms:
    """One side of a formula. A term is a product of variables; main effects come first."""

    terms: tuple[Term, ...] = ()
    offsets: tuple[Expr, ...] = ()
    random: tuple[Expr, ...] = ()
    intercept: bool = True

    @property
    def variables(self) -> list[Expr]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    def names(self) -> set[str]:
        """The columns that this side reads."""
        return names_in([*self.variables, *self.offsets, *self.random])

    def only_variables(self, where: str) -> "Terms":
        """Refuse offsets and random effects, which mean nothing in this place."""
        for extra in (*self.offsets, *self.random):
            raise ValueError(f"{str(extra)!r} cannot be used in {where}: it takes variables only.")
        return self


def names_in(expressions: Iterable[Expr]) -> set[str]:
    return set().union(*(expr.names() for expr in expressions))


def two_sided(text: str) -> tuple[Expr, Expr]:
    """The outcome and the right-hand side."""
    expr = parse(text)
    if not expr.is_operator("~") or len(expr.args) != 2:
        raise ValueError(f"The formula {text!r} needs an outcome, then ~, then its terms.")
    return expr.args[0], expr.args[1]


def leading(side: Expr) -> Expr:
    """What a right-hand side starts with."""
    while side.is_operator("+", "-", "*", ":") and len(side.args) == 2:
        side = side.args[0]
    return side


def one_sided(text: str | Sequence[str], argument: str) -> Expr:
    """The terms of "~ a + b". The tilde may be left out, and a list of columns works too."""
    if not isinstance(text, str):
        text = " + ".join(f"`{name}`" for name in text)
    expr = parse(text)
    if not expr.is_operator("~"):
        return expr
    if len(expr.args) == 2:
        raise ValueError(f'{argument} takes a formula with no left-hand side, such as "~ a + b".')
    return expr.args[0]


def expand(side: Expr, dot: Sequence[str] = ()) -> Terms:
    """Expand one side of a formula; `.` stands for the columns in `dot`."""
    expansion = _Expansion(dot)
    terms, offsets, random = [], [], []
    for term in expansion.terms(side):
        if len(term) == 1 and term[0].is_call("offset") and len(term[0].args) == 1:
            offsets.append(term[0])
        elif len(term) == 1 and term[0].is_operator("|", "||"):
            random.append(term[0])
        else:
            terms.append(term)
    return Terms(tuple(sorted(terms, key=len)), tuple(offsets), tuple(random), expansion.intercept)


def _unique(terms: Iterable[Term]) -> list[Term]:
    found: dict[frozenset[Expr], Term] = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
        if len(found) > MAX_TERMS:
            raise ValueError(f"The formula expands to more than {MAX_TERMS:,} terms.")
    return list(found.values())


def _products(left: list[Term], right: list[Term]) -> list[Term]:
    return _unique(a + b for a in left for b in right)


def _summands(expr: Expr) -> list[tuple[str, Expr]]:
    """The signed parts of a sum. A loop, as sums can have thousands of them."""
    parts = []
    while expr.is_operator("+", "-") and len(expr.args) == 2:
        parts.append((expr.text, expr.args[1]))
        expr = expr.args[0]
    parts.append((expr.text, expr.args[0]) if expr.is_operator("+", "-") else ("+", expr))
    return parts[::-1]


class _Expansion:
    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.intercept = True

    def terms(self, expr: Expr) -> list[Term]:
        found: list[Term] = []
        for sign, part in _summands(expr):
            if part.kind == "number" and part.text in ("0", "1"):
                self.intercept = (part.text == "1") == (sign == "+")
            elif sign == "+":
                found += self.product(part)
            else:
                found = self.without(found, part)
        return _unique(found)

    def without(self, terms: list[Term], part: Expr) -> list[Term]:
        # A misspelt `- id` would otherwise leave the column in, unnoticed.
        unknown = part.names() - names_in(variable for term in terms for variable in term)
        if unknown:
            raise ValueError(f"The formula removes {min(unknown)!r}, which is not among its terms.")
        removed = {frozenset(term) for term in self.product(part)}
        return [term for term in terms if frozenset(term) not in removed]

    def product(self, expr: Expr) -> list[Term]:
        if expr == Expr("name", "."):
            return [(Expr("name", name),) for name in self.dot]
        if expr.is_operator("+", "-"):
            return self.terms(expr)
        if expr.is_call("") and len(expr.args) == 1:
            return self.terms(expr.args[0])
        if expr.is_operator("^"):
            return self.power(*expr.args)
        if not expr.is_operator(":", "*", "/"):
            return [(expr,)]
        left, right = (self.terms(arg) for arg in expr.args)
        if expr.text == ":":
            return _products(left, right)
        if expr.text == "*":
            return left + right + _products(left, right)
        return left + _products([sum(left, ())], right)

    def power(self, base: Expr, degree: Expr) -> list[Term]:
        if not degree.text.isdigit():
            raise ValueError(f"The power in a formula must be a whole number, not {str(degree)!r}.")
        found = factors = self.terms(base)
        for _ in range(min(int(degree.text), len(factors)) - 1):
            found = _unique(found + _products(found, factors))
        return found
