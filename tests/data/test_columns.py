import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyrfa.data.columns import as_column
from pyrfa.data.table import Table


@pytest.mark.parametrize(
    ("series", "kind", "values"),
    [
        (pd.Series([1, None, 3], dtype="Int64"), "numeric", [1, np.nan, 3]),
        (pd.Series([1, None, 2.5], dtype=object), "numeric", [1, np.nan, 2.5]),
        (pd.Series([True, None, False], dtype=object), "logical", [1, np.nan, 0]),
        (pd.Series([True, None, False], dtype="boolean"), "logical", [1, np.nan, 0]),
        (pd.Series(pd.to_datetime(["1970-01-03", None])), "numeric", [2, np.nan]),
        (pd.Series(["b", None, "C", "a"]), "factor", [1, np.nan, 2, 0]),
        (pd.Series(pd.Categorical([2, 9], [9, 2], ordered=True)), "ordered", [1, 0]),
    ],
)
def test_types(series, kind, values):
    column = as_column("x", series)
    assert column.kind == kind
    assert_array_equal(column.values, values)


def test_taking_rows_drops_unused_levels():
    column = as_column("x", pd.Series(pd.Categorical(["c", "b", None, "d"], list("abcd"))))
    kept = column.take(np.array([True, False, True, True]))
    assert kept.levels == ("c", "d")
    assert_array_equal(kept.values, [0, np.nan, 1])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, range(99)), "n/a"], "'x' holds numbers and the text 'n/a'"),
        ([*[1, 2, 3] * 20, "?"], "'x' holds numbers and the text '\\?'"),
        ([str(i / 7) for i in range(100)], "'x' holds numbers stored as text"),
        ([f"id{i}" for i in range(100)], "'x' looks like an identifier"),
        ([1.0, np.inf], "'x' holds an infinite value"),
    ],
)
def test_damaged_columns_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        as_column("x", pd.Series(values))


def test_a_series_in_another_row_order_is_refused():
    frame = pd.DataFrame({"a": [3.0, 1.0, 2.0]})
    for table, series in [(frame, frame["a"].sort_values()), (frame.sort_values("a"), frame["a"])]:
        with pytest.raises(ValueError, match="another order"):
            Table(table).vector(series, "weights")


def test_a_repeated_column_name_is_refused_only_if_used():
    table = Table(pd.DataFrame([[1, 2, 3]], columns=["a", "a", "b"]))
    assert table.series("b").tolist() == [3]
    with pytest.raises(ValueError, match="more than one column named 'a'"):
        table.series("a")
