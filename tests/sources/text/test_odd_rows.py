"""Missing headers, second headers and totals are caught, and clean files left alone."""

import random

import pytest
from xlsxwriter import Workbook

import tan_pipelines as tan
from tan_pipelines.sources.text import decoding
from tests.sources.reading import read
from tests.sources.text.samples import (
    CLEAN,
    assert_reads_as,
    lines,
    text,
    written,
)
from tests.support import cli, cli_json, contents, refused


def test_no_header(tmp_path):
    path = written(tmp_path, "a.csv", text(include_header=False))
    assert "--no-header" in refused("train", path, "--target", "churned", "--model", tmp_path / "m")
    numbered = CLEAN.rename({name: f"column_{i}" for i, name in enumerate(CLEAN.columns, 1)})
    for target in (7, -1, "column_7"):
        assert contents(tan.fit(path, target, header=False)) == contents(
            tan.fit(numbered, "column_7")
        )


WEATHER = "sunny,hot,high,false,no\nrainy,hot,normal,true,yes\nsunny,mild,high,false,yes\n"
WEATHER += "overcast,cool,normal,true,no\nrainy,mild,high,false,yes\n"


def saved(folder, kind, content):
    if kind == "csv":
        return written(folder, "a.csv", content)
    with Workbook(folder / "a.xlsx", {"strings_to_numbers": True}) as book:
        sheet = book.add_worksheet()
        for position, line in enumerate(content.splitlines()):
            sheet.write_row(position, 0, line.split(","))
    return folder / "a.xlsx"


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("target", [-1, "no", "play"])
@pytest.mark.parametrize("content", [WEATHER, text(include_header=False)], ids=["words", "mixed"])
def test_a_first_row_of_data_is_refused(content, target, kind, tmp_path):
    with pytest.raises(tan.TanError, match="looks like data: pass --no-header"):
        tan.fit(saved(tmp_path, kind, content), target)


def test_a_header_can_be_insisted_on(tmp_path):
    path = written(tmp_path, "a.csv", WEATHER)
    flags = ["--target", "no", "--header", "--model", tmp_path / "m"]
    assert cli_json("train", path, *flags)["rows"] == 4
    cli("audit", "--model", tmp_path / "m", "--source", path)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "content",
    [
        lines(lambda h, r: [h, ",,,months,EUR,,", *r]),
        lines(lambda h, r: [h, "Nr,Tarif,Gebiet,Dauer,Umsatz,Beitritt,Weg", *r]),
        "a,b,churned\nAussicht,Wind,Spielen\n" + "sun,calm,yes\nrain,gusty,no\n" * 5,
    ],
    ids=["units", "translation", "only words"],
)
def test_a_second_header_is_refused(content, kind, tmp_path):
    with pytest.raises(tan.TanError, match="looks like a second header"):
        tan.fit(saved(tmp_path, kind, content), "churned")


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize("start", ["Total,,", ",Grand total:,All", "合计,-,-"])
def test_a_closing_total_is_skipped_and_named(start, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 4096)
    total = f"{start},{CLEAN['tenure'].sum()},{CLEAN['spend'].sum():.2f},,\n,,,,,,\n"
    notes = []
    found = read(saved(tmp_path, kind, text() + total), notes=notes)
    assert found == CLEAN.to_dict(as_series=False) and "a total" in notes[0]


def test_a_total_that_does_not_add_up_is_refused(tmp_path):
    with pytest.raises(tan.TanError, match="looks like a total"):
        read(written(tmp_path, "a.csv", text() + "Total,,,5,6,,\n"))
    with pytest.raises(tan.TanError, match=r"line 402 .* a total"):
        read(written(tmp_path, "a.csv", text() + "Total,5\n"))


CLEAN_BUT_ODD = {
    "positions": "0,1,2\n" + "0,1,1\n1,0,2\n2,2,0\n" * 3,
    "years": "name,2019,2020\n" + "".join(f"n{i},{2000 + i},{2020 - i}\n" for i in range(9)),
    "product numbers": "877,12,1043,y\n" + "0,1,1,a\n1,0,0,b\n" * 4,
    "months and ranges": "2024-01,0-10,1\n" + "1,2,0\n3,4,1\n" * 3,
    "baskets": "bread,milk,eggs\n" + "bread,,eggs\n,milk,\nbread,milk,eggs2\n" * 4,
    "a name among its values": "other,kind,y\n" + "other,p,a\nsame,q,b\n" * 4,
    "a word first": "doors,y\n5more,a\n" + "2,b\n3,b\n" * 40 + "4,a\n",
    "a rare first row": "a,b,y\nfog,storm,no\n" + "sun,calm,yes\nrain,gusty,no\n" * 5,
    "a firm called Total": "firm,sales,y\nBP,1,a\nEni,2,b\nShell,3,a\nTotal,6,b\n",
    "the same, unlabelled": "firm,sales,y\nBP,1,a\nEni,2,b\nShell,3,a\nTotal,9,\n",
    "a last row that adds up": "n,y\n1,0\n2,1\n3,0\n6,1\n",
}


@pytest.mark.parametrize("name", CLEAN_BUT_ODD)
def test_clean_files_are_neither_refused_nor_cut(name, tmp_path):
    header, *rows = CLEAN_BUT_ODD[name].splitlines()
    names = header.split(",")
    found = read(
        written(tmp_path, "a.csv", CLEAN_BUT_ODD[name]), {names[-1]: "label"}, None, names[-1:]
    )
    assert list(found) == names and len(found[names[0]]) == len(rows)


def test_random_clean_files_are_read_whole(tmp_path):
    chance = random.Random(0)
    pools = [["a", "b"], ["x", "y", "z", ""], ["1", "2", "3", "4"], ["0.5", "2.25", "", "7"]]
    pools += [["Total", "BP", "Eni"], ["2024-01-02", "2023-05-06"], [f"n{i}" for i in range(99)]]
    for _ in range(150):
        columns = [*chance.choices(pools, k=chance.randint(1, 4)), pools[0]]
        rows = [",".join(map(chance.choice, columns)) for _ in range(chance.randint(1, 40))]
        header = ",".join(f"c{i}" for i in range(len(columns)))
        path = written(tmp_path, "a.csv", "\n".join([header, *rows]))
        assert len(read(path, {f"c{len(columns) - 1}": "label"})["c0"]) == len(rows)


def test_a_row_of_units_that_are_all_dashes_is_no_row(tmp_path):
    path = written(tmp_path, "a.csv", lines(lambda h, r: [h, ",,,-,-,,", *r]))
    assert_reads_as(path)
    signs = written(tmp_path, "b.csv", "a,y\n-,-\n" + "+,-\n-,+\n" * 3)
    assert len(read(signs)["a"]) == 7
    attributes = written(tmp_path, "c.csv", "plan,spend\n,-\n" + "pro,1.5\n" * 5)
    assert len(tan.fit(CLEAN["plan", "spend", "churned"], "churned").predict_proba(attributes)) == 6
