import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyrfa.data.formula import expand, one_sided, two_sided
from pyrfa.data.syntax import parse
from pyrfa.data.table import Table


def labels(text, dot=()):
    return [":".join(map(str, term)) for term in expand(parse(text), dot).terms]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b + a", ["a", "b"]),
        ("a * b:c", ["a", "b:c", "a:b:c"]),
        ("a:b + b:a + c", ["c", "a:b"]),
        ("(a + b + c)^2 - a:c", ["a", "b", "c", "a:b", "b:c"]),
        ("a / b", ["a", "a:b"]),
        ("a - a + a", ["a"]),
        (". - y", ["x", "z"]),
        ("PHN.C1 + `age group` + Größe + class", ["PHN.C1", "age group", "Größe", "class"]),
        ("I(a^2) + log(a+1)", ["I(a^2)", "log(a + 1)"]),
    ],
)
def test_terms_expand_as_in_r(text, expected):
    assert labels(text, dot=["x", "y", "z"]) == expected


def test_offsets_random_effects_and_the_intercept_are_set_apart():
    terms = expand(parse("a + offset(o) + (1 | g) - 1"))
    assert [str(e) for e in (*terms.variables, *terms.offsets, *terms.random)] == [
        "a",
        "offset(o)",
        "1 | g",
    ]
    assert not terms.intercept


def test_thousands_of_terms():
    assert len(labels(" + ".join(f"x{i}" for i in range(5000)))) == 5000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ a +", "ends too early"),
        ("y ~ age group", "backticks"),
        ("y ~ (a", "ends too early"),
        ("y ~ a$b", r"unexpected '\$'"),
        ("y = a", "unexpected '='"),
        ("~ a", "needs an outcome"),
        ("y ~ a - b", "removes 'b'"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "nests more than"),
        ("y ~ (" + " + ".join(f"x{i}" for i in range(40)) + ")^9", "more than 20,000 terms"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_formula_names_its_fault(text, message):
    with pytest.raises(ValueError, match=message):
        expand(two_sided(text)[1])


def test_one_sided_forms_agree():
    assert one_sided("~ a + b", "") == one_sided("a + b", "") == one_sided(["a", "b"], "")


TABLE = Table(pd.DataFrame({"a": [1.0, 4.0, np.nan], "b": [2, 0, 5], "s": ["u", "v", None]}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I(-a^2 + 2^-1)", [-0.5, -15.5, np.nan]),
        ("I(2^b^2)", [16, 1, 2**25]),
        ("sqrt(a) / (b + 1) - 1", [-2 / 3, 1, np.nan]),
        ("I(a > 2 | b == 2)", [1, 1, np.nan]),
        ('I(s == "v")', [0, 1, np.nan]),
        ("factor(b)", [1, 0, 2]),
    ],
)
def test_transforms(text, expected):
    assert_allclose(TABLE.column(parse(text)).values, expected)


def test_a_transform_may_not_lose_rows():
    with pytest.raises(ValueError, match=r"log\(b\) is not finite in 1 rows"):
        TABLE.column(parse("log(b)"))


@pytest.mark.parametrize(
    "template", ["open('{}', 'w')", "I(__import__('os').mkdir('{}'))", "{{{}}}"]
)
def test_code_in_a_formula_is_not_run(template, tmp_path):
    with pytest.raises(ValueError, match=r"cannot call|Cannot read"):
        TABLE.column(parse(template.format(tmp_path / "made")))
    assert not list(tmp_path.iterdir())
