"""What workbooks and JSON store as numbers, booleans and dates wins over any guess."""

import json
from datetime import date

import pytest
from xlsxwriter import Workbook

import tan_pipelines as tan
from tests.sources.reading import read
from tests.sources.text.samples import (
    CLEAN,
    assert_reads_as,
)


def test_workbooks(tmp_path):
    with Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("About").write_column(0, 0, ["Notes", "None"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 1, "Churn report")
        CLEAN.write_excel(book, sheet, position=(2, 1))
    assert_reads_as(tmp_path / "a.xlsx")
    with Workbook(tmp_path / "b.xlsx") as book:
        CLEAN[:50].write_excel(book, "Old")
        CLEAN.write_excel(book, "New")
    assert_reads_as(tmp_path / "b.xlsx", table="New")
    with pytest.raises(tan.TanError, match="Old, New"):
        tan.fit(tmp_path / "b.xlsx", "churned")


def saved(folder, kind, cells):
    """A file whose column `v` has these cells, each stored as its Python type."""
    path = folder / f"a.{kind}"
    if kind == "jsonl":
        path.write_text("".join(json.dumps({"v": v, "k": "p"}, default=str) + "\n" for v in cells))
        return path
    with Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["v", *cells])
        sheet.write_column(0, 1, ["k"] + ["p"] * len(cells))
    return path


@pytest.mark.parametrize("kind", ["jsonl", "xlsx"])
@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        ([1.234, "1,50", 2], {}, [1.234, 1.5, 2.0]),
        ([1.234, 2.5], {"decimal": ","}, [1.234, 2.5]),
        ([1.234, "1.234"], {"decimal": ","}, [1.234, 1234.0]),
        ([0.125, "2.000,75", "n/a", None], {}, [0.125, 2000.75, None, None]),
        ([1e20, 2.5], {}, [1e20, 2.5]),
        ([7, -999], {"missing": "-999"}, [7, None]),
        ([12, "007"], {}, ["12", "007"]),
        ([True, False, None, "TRUE"], {}, [True, False, None, True]),
        (["true", "false"], {}, ["true", "false"]),
        ([date(2024, 2, 1), "31/01/2024"], {}, [date(2024, 2, 1), date(2024, 1, 31)]),
    ],
)
def test_stored_values_win(kind, cells, options, values, tmp_path):
    found = read(saved(tmp_path, kind, cells), **options)["v"]
    assert found == values and list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize("kind", ["jsonl", "xlsx"])
def test_stored_numbers_do_not_settle_ambiguous_text(kind, tmp_path):
    with pytest.raises(tan.TanError, match="data row 2: '1,234' can be read in two ways"):
        read(saved(tmp_path, kind, [1.5, "1,234"]))


def test_json_strings_are_text_unless_a_number_is_asked_for(tmp_path):
    path = saved(tmp_path, "jsonl", ["12", "13"])
    notes = []
    assert read(path, notes=notes)["v"] == ["12", "13"]
    assert notes == ["v is text, since its numbers are in quotes"]
    assert read(path, {"v": "number"})["v"] == [12, 13]
    assert read(saved(tmp_path, "xlsx", ["12", "13"]))["v"] == [12, 13]
