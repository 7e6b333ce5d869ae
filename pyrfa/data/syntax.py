"""R's expression grammar, as far as formulas use it. Parsing executes nothing."""

import re
from dataclasses import dataclass

MAX_NESTING = 50

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?L?)
      | (?P<name>(?:[^\W\d]|\.)[\w.]*)
      | `(?P<quoted>[^`]+)`
      | (?P<string>"[^"]*"|'[^']*')
      | (?P<symbol>\*\*|\|\||[<>=!]=|[-+*/^:|&~(),<>!=])
    )""",
    re.VERBOSE,
)
_BINARY = {"~": 1, "|": 2, "||": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, ":": 8, "^": 10}
_BINARY |= dict.fromkeys(["<", ">", "<=", ">=", "==", "!="], 5)
_UNARY = {"~": 1, "!": 4, "+": 9, "-": 9}


@dataclass(frozen=True)
class Expr:
    """A name, number, string, call, named argument or operator. Brackets are calls to ""."""

    kind: str
    text: str
    args: tuple["Expr", ...] = ()

    def is_operator(self, *symbols: str) -> bool:
        return self.kind == "operator" and self.text in symbols

    def is_call(self, function: str) -> bool:
        return self.kind == "call" and self.text == function

    def names(self) -> set[str]:
        """The columns that the expression reads."""
        found, pending = set(), [self]
        while pending:
            expr = pending.pop()
            pending.extend(expr.args)
            if expr.kind == "name":
                found.add(expr.text)
        return found

    def __str__(self) -> str:
        parts = [str(arg) for arg in self.args]
        if self.kind == "call":
            return f"{self.text}({', '.join(parts)})"
        if self.kind == "argument":
            return f"{self.text} = {parts[0]}"
        if self.kind != "operator":
            return f'"{self.text}"' if self.kind == "string" else self.text
        if len(parts) == 1:
            return self.text + parts[0]
        return (self.text if self.text in ("^", ":", "/") else f" {self.text} ").join(parts)


def parse(text: str) -> Expr:
    """Parse a formula or an expression."""
    if not isinstance(text, str):
        raise TypeError(f'A formula is text, such as "y ~ z + x", not {type(text).__name__}.')
    parser = _Parser(text)
    expr = parser.expression(0, 0)
    parser.expect("")
    return expr


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self.position = 0
        self.kind = self.token = ""
        self.advance()

    def fail(self, problem: str) -> ValueError:
        return ValueError(
            f"Cannot read the formula {self.text[:200]!r}: {problem}. "
            "Put column names with spaces or symbols between backticks."
        )

    def advance(self) -> None:
        if self.position == len(self.text):
            self.kind, self.token = "symbol", ""
            return
        match = _TOKEN.match(self.text, self.position)
        if match is None or match.lastgroup is None:
            raise self.fail(f"unexpected {self.text[self.position :].lstrip()[0]!r}")
        self.kind, self.token, self.position = match.lastgroup, match[match.lastgroup], match.end()
        if self.at("**"):
            self.token = "^"

    def at(self, symbol: str) -> bool:
        return self.kind == "symbol" and self.token == symbol

    def unexpected(self) -> ValueError:
        return self.fail(f"unexpected {self.token!r}" if self.token else "it ends too early")

    def expect(self, symbol: str) -> None:
        if not self.at(symbol):
            raise self.unexpected()
        self.advance()

    def expression(self, floor: int, depth: int) -> Expr:
        if depth > MAX_NESTING:
            raise self.fail(f"it nests more than {MAX_NESTING} levels deep")
        left = self.operand(depth)
        while self.kind == "symbol" and _BINARY.get(self.token, 0) > floor:
            symbol = self.token
            self.advance()
            groups_right = symbol == "^"
            right = self.expression(_BINARY[symbol] - groups_right, depth + 1)
            left = Expr("operator", symbol, (left, right))
        return left

    def operand(self, depth: int) -> Expr:
        kind, token = self.kind, self.token
        if self.at("("):
            return Expr("call", "", self.arguments(depth))
        if kind == "symbol" and token not in _UNARY:
            raise self.unexpected()
        self.advance()
        if kind == "symbol":
            return Expr("operator", token, (self.expression(_UNARY[token], depth + 1),))
        if kind == "name" and self.at("("):
            return Expr("call", token, self.arguments(depth))
        if kind == "string":
            return Expr("string", token[1:-1])
        return Expr("number", token.rstrip("L")) if kind == "number" else Expr("name", token)

    def argument(self, depth: int) -> Expr:
        expr = self.expression(0, depth + 1)
        if expr.kind != "name" or not self.at("="):
            return expr
        self.advance()
        return Expr("argument", expr.text, (self.expression(0, depth + 1),))

    def arguments(self, depth: int) -> tuple[Expr, ...]:
        self.expect("(")
        found = [self.argument(depth)]
        while self.at(","):
            self.advance()
            found.append(self.argument(depth))
        self.expect(")")
        return tuple(found)
