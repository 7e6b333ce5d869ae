"""Files as people save them give the clean file's frame, or a message that names the cause."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from pyrfa import read_data
from pyrfa.data.columns import as_column

CLEAN = pd.DataFrame(
    {
        "y": [1.5, -0.25, np.nan, 1234.5, 3.0, 0.125],
        "arm": ["drug", "placebo", "drug", "placebo", np.nan, "drug"],
        "Größe": [170, 181, 165, 158, 190, 177],
    }
)
TEXT = CLEAN.to_csv(index=False)
GERMAN = CLEAN.to_csv(index=False, sep=";", decimal=",")
NAMED = CLEAN.set_axis(list("abcdef"))
FORMS = {
    "plain": TEXT,
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "write.csv": NAMED.to_csv(na_rep="NA", quoting=2).replace('"NA"', "NA"),
    "write.csv2": NAMED.to_csv(na_rep="NA", sep=";", decimal=","),
    "write.table": NAMED.to_csv(na_rep="NA", sep="\t", index_label=False),
    "write.table, spaces": NAMED.to_csv(na_rep="NA", sep=" ", index_label=False),
    "Excel in German": "\ufeff" + GERMAN.replace("\n", "\r\n") + ";;\r\n;;\r\n",
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "blank rows": "\n" + TEXT.replace("\n", "\n\n"),
    "a title": "Trial 7, final data\n\n" + GERMAN,
    "a title in a sheet": "Trial 7,,\n,,\n" + TEXT,
    "a title with a comma": "Trial 7, final data\n" + TEXT,
    "Excel's separator line": "sep=;\n" + GERMAN,
    "spaces": TEXT.replace(",", ", "),
    "an empty last column": TEXT.replace("\n", ",\n"),
}


def assert_clean(frame):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), CLEAN, check_dtype=False)


@pytest.mark.parametrize("form", FORMS)
def test_text_files(tmp_path, form):
    (tmp_path / "DATA.CSV").write_bytes(FORMS[form].encode())
    frame = read_data(tmp_path / "DATA.CSV")
    assert_clean(frame)
    assert list(frame.index) == (list("abcdef") if "write" in form else list(range(6)))


def test_compressed_and_otherwise_encoded_text(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    assert_clean(read_data(tmp_path / "a.csv.gz"))
    (tmp_path / "b.csv").write_bytes(TEXT.encode("cp1252"))
    with pytest.raises(ValueError, match=r"not utf-8 text.*cp1252"):
        read_data(tmp_path / "b.csv")
    assert_clean(read_data(tmp_path / "b.csv", encoding="cp1252"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "empty"),
        ("a.csv", "y;n\n1;1,234\n2;12,500\n", "1,234 may mark decimals or thousands"),
        ("a.csv", "y,,x\n1,2,3\n4,5,6\n", "column 2 has values but no name"),
        ("a.doc", TEXT, "suffix is none of"),
        *(
            (f"a.{suffix}", TEXT, f"Cannot read .*a.{suffix}")
            for suffix in ("rds", "xlsx", "sav", "parquet")
        ),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(ValueError, match=message):
        read_data(tmp_path / name)


def test_an_ambiguous_comma_can_be_settled(tmp_path):
    (tmp_path / "a.csv").write_text("y;n\n1;1,234\n2;12,500\n")
    assert read_data(tmp_path / "a.csv", decimal=",")["n"].tolist() == [1.234, 12.5]
    assert read_data(tmp_path / "a.csv", decimal=".")["n"].tolist() == [1234, 12500]


def test_workbooks(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "Trial 7"
        CLEAN[:2].to_excel(book, sheet_name="pilot")
    with pytest.raises(ValueError, match=r"table must be one of.*pilot"):
        read_data(tmp_path / "a.xlsx")
    assert_clean(read_data(tmp_path / "a.xlsx", table="data"))


@pytest.mark.parametrize("suffix", ["parquet", "sav", "dta"])
def test_levels_keep_their_order(tmp_path, suffix):
    path, labels = tmp_path / f"a.{suffix}", {1: "low", 2: "high"}
    coded = pd.DataFrame({"y": [0.5, np.nan, 2.0], "dose": [2, 1, np.nan]})
    frame = coded.assign(
        dose=pd.Categorical(coded["dose"].map(labels), ["low", "high"], suffix != "dta")
    )
    writers = {
        "parquet": lambda: frame.to_parquet(path),
        "sav": lambda: pyreadstat.write_sav(
            coded,
            path,
            variable_value_labels={"dose": labels},
            variable_measure={"dose": "ordinal"},
        ),
        "dta": lambda: pyreadstat.write_dta(coded, path, variable_value_labels={"dose": labels}),
    }
    writers[suffix]()
    pd.testing.assert_frame_equal(read_data(path).reset_index(drop=True), frame)


@pytest.mark.parametrize("name", ["tibble.rds", "with_a_model_and_a_function.RData"])
def test_files_that_r_wrote(name):
    frame = read_data(Path(__file__).parents[1] / "stored" / name)
    assert list(frame["dose"].cat.categories) == ["low", "high"] and frame["dose"].cat.ordered
    assert frame.iloc[0].tolist() == [0.5, "high", pd.Timestamp("2020-01-01"), 1, True, "ä", "10"]
    assert frame.isna().sum().tolist() == [1, 1, 1, 1, 1, 1, 0]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"])
def test_dates_in_any_spelling_that_leaves_no_doubt(tmp_path, form):
    days = pd.to_datetime(["2020-01-02", "2020-03-25", "2021-12-01"], utc=True)
    pd.DataFrame({"y": 1, "day": days.strftime(form)}).to_csv(tmp_path / "a.csv", index=False)
    assert read_data(tmp_path / "a.csv")["day"].tolist() == days.tolist()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("01/02/2020 03/04/2020 05/06/2021", "dates as text"),
        ("drug DRUG placebo", "both 'drug' and 'DRUG'"),
        ("1.5 2.5 3.5 #DIV/0!", "numbers and the text '#DIV/0!'"),
    ],
)
def test_doubtful_cells_are_named_when_their_column_is_used(tmp_path, cells, message):
    pd.DataFrame({"y": 1, "x": cells.split()}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(ValueError, match=message):
        as_column("x", read_data(tmp_path / "a.csv")["x"])


def test_codes_that_turn_out_to_be_text_late_in_a_long_file(tmp_path):
    (tmp_path / "a.csv").write_text("y,code\n" + "1,07\n" * 300_000 + "1,A\n1,07\n")
    assert read_data(tmp_path / "a.csv")["code"].value_counts().to_dict() == {"07": 300_001, "A": 1}


def test_a_single_column(tmp_path):
    (tmp_path / "a.csv").write_text("age\n61\n7.5\n")
    assert read_data(tmp_path / "a.csv").to_dict("list") == {"age": [61, 7.5]}


def test_sas_and_coded_columns(tmp_path):
    pyreadstat.write_xport(CLEAN.rename(columns={"Größe": "size"}), tmp_path / "a.xpt")
    assert_clean(read_data(tmp_path / "a.xpt").rename(columns={"size": "Größe"}))
    sizes = read_data(tmp_path / "a.xpt", factors=["size"])["size"]
    assert list(sizes.cat.categories[:2]) == ["158", "165"] and sizes[0] == "170"
