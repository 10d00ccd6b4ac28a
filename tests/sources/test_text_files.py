"""A table saved in any ordinary way gives the model and scores of the clean one."""

import gzip
import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.sources.text import decoding
from tests.support import churn, cli, cli_json, contents, refused, shared

CLEAN = churn(400).with_columns(
    pl.col("spend").mul(37).round(2), pl.col("plan").replace("plus", "café crème")
)
CHINESE = CLEAN.with_columns(
    pl.col("plan").replace({"basic": "基本套餐", "café crème": "高级会员"})
)


def text(frame=CLEAN, **options):
    return frame.write_csv(**options)


def respelled(name, spell, frame=CLEAN):
    return frame.with_columns(
        pl.Series(name, [None if v is None else spell(v) for v in frame[name]])
    )


def lines(change, content=None):
    header, *rows = (content or text()).splitlines()
    return "\n".join(change(header, rows)) + "\n"


def arff(frame):
    kinds = {pl.String: "string", pl.Date: 'date "yyyy-MM-dd"'}
    head = [f"@attribute '{n}' {kinds.get(t, 'NUMERIC')}" for n, t in frame.schema.items()]
    body = frame.write_csv(
        include_header=False, null_value="?", quote_char="'", quote_style="non_numeric"
    )
    return "\n".join(["% comment", "@relation churn", *head, "", "@DATA", body])


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "tabs.tsv": text(separator="\t"),
    "pipes.txt": text(separator="|"),
    "quoted.csv": text(quote_style="always"),
    "zipped.csv.gz": gzip.compress(text().encode()),
    "zipped.tsv.gz": gzip.compress(text(separator="\t").encode("utf-16")),
    "lines.jsonl": CLEAN.write_ndjson(),
    "sparse.jsonl": "".join(
        json.dumps({k: v for k, v in r.items() if v is not None}, default=str) + "\n\n"
        for r in CLEAN.to_dicts()
    ),
    "weka.arff": arff(CLEAN),
    "decimal_commas.csv": text(separator=";", decimal_comma=True),
    "thousands.csv": text(respelled("spend", "{:,.2f}".format)),
    "european_thousands.csv": text(respelled("spend", european), separator=";"),
    "spaced_thousands.csv": text(
        respelled("spend", lambda v: european(v).replace(".", "\u00a0")), separator=";"
    ),
    "currency.csv": text(respelled("spend", "${:,.2f}".format)),
    "decomposed_accents.csv": text().replace("é", "e\u0301", 20),
    "sheet_errors.csv": text(CLEAN.with_columns(pl.col("spend").cast(str).fill_null("#DIV/0!"))),
    "bom.csv": text(include_bom=True),
    "crlf.csv": text(line_terminator="\r\n"),
    "cr.csv": text(line_terminator="\r"),
    "no_final_newline.csv": text().rstrip(),
    "utf16.csv": text().encode("utf-16"),
    "utf16_no_bom.csv": text().encode("utf-16-le"),
    "cp1252.csv": text().encode("cp1252"),
    "titles.csv": "Churn report\nExported by finance, January\n\n" + text(),
    "padded_titles.csv": "Churn report,,,,,,\n,,,,,,\n" + text(),
    "sep_line.csv": "sep=;\n" + text(separator=";"),
    "blank_rows.csv": lines(lambda h, r: [h, "", *r[:9], "  ", ",,,,,,", *r[9:], "", ",,,,,,"]),
    "repeated_header.csv": lines(lambda h, r: [h, *r[:200], h, *r[200:]]),
    "trailing_commas.csv": lines(lambda h, r: [h, *(row + "," for row in r)]),
    "comma_space.csv": text().replace(",", ", "),
    "comma_space_quoted.csv": text(quote_style="non_numeric").replace(",", ", "),
    "stray_spaces.csv": text().replace(",", " , "),
    "question_marks.csv": text(null_value="?"),
    "space_for_missing.csv": text(null_value=" "),
    "na_among_numbers.csv": text(CLEAN.with_columns(pl.col("spend").cast(str).fill_null("N/A"))),
    "us_dates.csv": text(respelled("joined", lambda d: f"{d.month}/{d.day}/{d.year}")),
    "uk_dates.csv": text(date_format="%d/%m/%Y"),
    "german_dates.csv": text(date_format="%d.%m.%y"),
    "named_dates.csv": text(date_format="%d-%b-%Y"),
    "long_dates.csv": text(respelled("joined", lambda d: f"{d:%B} {d.day}, {d.year}")),
    "midnight_dates.csv": text(respelled("joined", "{} 00:00:00".format)),
}


def written(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_reads_as(path, clean=CLEAN, **options):
    expected = tan.fit(clean, "churned")
    assert contents(tan.fit(path, "churned", **options)) == contents(expected)
    assert expected.predict_proba(path, **options).equals(expected.predict_proba(clean))


@pytest.mark.parametrize("name", FORMS)
def test_form(name, tmp_path):
    assert_reads_as(written(tmp_path, name, FORMS[name]))


@pytest.mark.parametrize(
    "name", ["quoted.csv", "utf16.csv", "titles.csv", "decimal_commas.csv", "lines.jsonl"]
)
def test_form_in_many_pieces(name, tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 4096)
    assert_reads_as(written(tmp_path, name, FORMS[name]))


def test_gbk_and_a_named_encoding(tmp_path):
    assert_reads_as(written(tmp_path, "a.csv", text(CHINESE).encode("gbk")), CHINESE)
    russian = CLEAN.with_columns(pl.col("plan").replace("café crème", "базовый"))
    assert_reads_as(
        written(tmp_path, "b.csv", text(russian).encode("koi8-r")), russian, encoding="koi8-r"
    )


@pytest.mark.parametrize(
    "word", ["Müller", "São Paulo", "Zürich", "naïve", "£5 plan", "Köln–Süd", "Ñandú", "上海", "是"]
)
def test_a_few_accents_are_enough(word, tmp_path):
    frame = CLEAN.with_columns(pl.col("plan").replace("café crème", word))
    for encoding in ("utf-8", "gbk" if word > "\u4e00" else "cp1252"):
        assert_reads_as(written(tmp_path, "a.csv", text(frame).encode(encoding)), frame)


def test_workbooks(tmp_path):
    from xlsxwriter import Workbook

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


def test_nominal_and_sparse_arff(tmp_path):
    head = "@relation r\n@attribute code {1,2}\n@attribute 'a b' real\n"
    head += "@attribute y{'it\\'s',no}\n@data\n"
    model = tan.fit(
        written(tmp_path, "a.arff", head + "2, 1.5, no % note\n{1 3, 2 'it\\'s'}\n{0 2}\n"), "y"
    )
    assert contents(model) == contents(
        tan.fit({"code": ["2", "1", "2"], "a b": [1.5, 3, 0], "y": ["no", "it's", "it's"]}, "y")
    )


def test_no_header(tmp_path):
    path = written(tmp_path, "a.csv", text(include_header=False))
    assert "--no-header" in refused("train", path, "--target", "churned", "--model", tmp_path / "m")
    numbered = CLEAN.rename({name: f"column_{i}" for i, name in enumerate(CLEAN.columns, 1)})
    for target in (7, -1, "column_7"):
        assert contents(tan.fit(path, target, header=False)) == contents(
            tan.fit(numbered, "column_7")
        )


def test_letter_case_and_spaces_in_headers_and_values(tmp_path):
    loud = CLEAN.with_columns(pl.col("plan").str.to_uppercase()).rename(
        lambda name: f" {name.title()} "
    )
    path, expected = written(tmp_path, "a.csv", text(loud)), tan.fit(CLEAN, "churned")
    assert expected.predict_proba(path).equals(expected.predict_proba(CLEAN))
    assert tan.fit(path, "churned", key="ID").summary()["columns"] == [
        "Joined",
        "Plan",
        "Region",
        "Spend",
        "Tenure",
    ]


def test_types_follow_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "PIECE_BYTES", 4096)
    rows = [
        f"{10000 + i % 3},{i % 2},{['NA', 'ZA'][i % 2]},{i % 4}.5,{['yes', 'no'][i % 2]}"
        for i in range(3000)
    ]
    content = "\n".join(["postcode,amount,country,grade,y", *rows, "00123,1.6,NA,top,yes"])
    schema = tan.fit(written(tmp_path, "a.csv", content), "y").trained.model.schema
    amount, country, grade, postcode = schema.variables
    assert (
        postcode.values[0] == "00123"
        and country.values == ("NA", "ZA")
        and grade.values[-2:] == ("3.5", "top")
    )
    assert amount.size == 3 and schema.classes == ("no", "yes")


def test_types_follow_all_files_of_a_folder(tmp_path):
    written(tmp_path, "1.csv", "code,n,y\n" + "12,1,a\n13,2,b\n" * 5)
    written(tmp_path, "2.csv", "N,Code,y\n" + "1.5,012,a\n,12,b\n" * 5)
    code, n = tan.fit(tmp_path, "y").trained.model.schema.variables
    assert code.values == ("012", "12", "13") and n.size == 4


def test_timestamps_in_several_spellings(tmp_path):
    moments = [datetime(2024, 1 + i % 12, 1 + i % 28, i % 24, i % 60) for i in range(200)]
    clean = pl.DataFrame({"at": moments, "churned": [m.hour > 11 for m in moments]})
    for spelling in ("%Y-%m-%dT%H:%M:%S.000Z", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S"):
        assert_reads_as(written(tmp_path, "a.csv", text(clean, datetime_format=spelling)), clean)
    shifted = clean.with_columns(
        pl.col("at").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Kolkata")
    )
    assert_reads_as(written(tmp_path, "a.csv", text(shifted)), clean)


def test_line_breaks_and_quotes_inside_values(tmp_path):
    frame = CLEAN.with_columns(
        pl.col("plan").replace({"basic": 'two\nlines, "quoted" , too', "pro": '5" nail'})
    )
    assert_reads_as(written(tmp_path, "a.csv", text(frame)), frame)
    frame = CLEAN.with_columns(pl.col("plan").replace({"basic": '"so-called', "pro": '5" nail'}))
    assert_reads_as(
        written(tmp_path, "a.tsv", text(frame, separator="\t", quote_style="never")), frame
    )


def test_a_row_of_nulls_is_scored_when_rows_are_known_only_by_position(tmp_path):
    frame = pl.DataFrame({"a": ["x", None, "z"] * 4, "b": [1, None, 2] * 4, "y": [0, 1, 1] * 4})
    for columns in (["a", "b"], ["a"]):
        model = tan.fit(frame.select(*columns, "y"), "y")
        assert model.predict_proba(written(tmp_path, "a.csv", text(frame[columns]))).equals(
            model.predict_proba(frame)
        )


AMBIGUOUS = {
    "date_order": (
        "when,y\n01/02/2024,a\n03/04/2024,b\n",
        "dmy",
        datetime(2024, 2, 1, tzinfo=UTC).timestamp(),
    ),
    "decimal": ("when;y\n1.234;a\n2.345;b\n", ",", 1234),
}


@pytest.mark.parametrize("setting", AMBIGUOUS)
def test_ambiguity_names_the_setting_that_resolves_it(setting, tmp_path):
    content, value, first = AMBIGUOUS[setting]
    path = written(tmp_path, "a.csv", content)
    with pytest.raises(tan.TanError, match=f"a.csv: column 'when', data row 1: .* set {setting}"):
        tan.fit(path, "y")
    assert (
        first
        <= tan.fit(path, "y", **{setting: value}).trained.model.schema.variables[0].edges[0]
        < 1.7 * first
    )


BROKEN = {
    "empty.csv": ("", "is empty"),
    "header_only.csv": (text(CLEAN[:0]), "no rows"),
    "one_class.csv": (text(CLEAN.filter(churned="no")), "single class"),
    "no_labels.csv": (text(CLEAN.with_columns(churned=None)), "none of its rows has a value"),
    "twice.csv": (text().replace("region", "plan", 1), "'plan' appears 2 times"),
    "other.csv": (text().replace("churned", "churn", 1), "did you mean 'churn'"),
    "cut.csv": (text()[:-22], "line 401 has"),
    "ragged.csv": (
        lines(lambda h, r: [h, *r[:100], r[100] + ",x", *r[101:]]),
        "line 102 has 8 fields, not 7",
    ),
    "open_quote.csv": (
        lines(lambda h, r: [h, *r[:100], r[100][:-2] + ',"x', *r[101:]]),
        "line 102 has an unclosed quote",
    ),
    "stray_word.csv": (
        lines(lambda h, r: [h, *r, "400,pro,east,oops,1.5,2021-01-01,no"]),
        "'tenure', data row 401: 'oops' is not a number",
    ),
    "cut.csv.gz": (FORMS["zipped.csv.gz"][:-200], "cannot be read"),
    "cut.jsonl": (FORMS["lines.jsonl"][:-9], "line 400 is not JSON"),
    "cut.arff": (FORMS["weka.arff"][:-25], "fields, not 7"),
    "cut.parquet": (b"PAR1" + bytes(200), "cannot be read"),
    "fake.xlsx": (text(), "cannot be read"),
    "binary.csv": (np.random.default_rng(0).bytes(4000), "text"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_broken_input_gets_one_line(name, tmp_path):
    path = written(tmp_path, name, BROKEN[name][0])
    assert BROKEN[name][1] in refused(
        "train", path, "--target", "churned", "--model", tmp_path / "m"
    )


def test_the_remedies_for_a_stray_word(tmp_path):
    path = written(tmp_path, "a.csv", BROKEN["stray_word.csv"][0])
    assert tan.fit(path, "churned", missing="oops").trained.model.schema.variables[-1].has_null
    assert (
        "oops"
        in tan.fit(path, "churned", categorical="tenure").trained.model.schema.variables[-1].values
    )


@pytest.mark.parametrize(
    ("name", "flags", "rows", "numbers"),
    [
        ("Telco-Customer-Churn.csv", ["--target", "Churn"], 7043, 4),
        ("bank-additional-full.csv", ["--target", "y"], 41188, 10),
        ("adult.data", ["--target", "-1", "--no-header"], 32561, 6),
    ],
)
def test_files_as_published(name, flags, rows, numbers, tmp_path):
    path = shared(f"data/raw/{name}")
    assert cli_json("train", path, *flags, "--model", tmp_path)["rows"] == rows
    assert (
        sum(v.edges is not None for v in tan.load(tmp_path).trained.model.schema.variables)
        == numbers
    )
    cli("audit", "--model", tmp_path, "--source", path)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["+1", "-1", "NA"], [-1, 1]),
        (["1.0", "0.0", "?"], [0, 1]),
        (["10%", "5%", ""], ["10%", "5%"]),
        (["1/2/2024", "3/4/2024", ""], ["1/2/2024", "3/4/2024"]),
        (["007", "7", ""], ["007", "7"]),
    ],
)
def test_labels_stay_as_written_unless_they_are_bare_numbers(labels, classes, tmp_path):
    rows = "".join(f"v{position},{label}\n" for position, label in enumerate(labels))
    path = written(tmp_path, "a.csv", "x,y\n" + rows * 9)
    model = tan.fit(path, "y")
    assert model.classes == classes and model.evaluate(path)["accuracy"] == 1
