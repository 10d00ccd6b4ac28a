"""One table, saved in many ways."""

import gzip
import json

import polars as pl

import tan_pipelines as tan
from tests.support import churn, contents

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
