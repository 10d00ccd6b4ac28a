"""Delimited text is split as Python's csv module writes it, whatever a field's length."""

import csv
import io
import random

import tan_pipelines as tan
from tan_pipelines.sources.text.records import split_records


def test_random_fields_come_back_as_written():
    chance = random.Random(0)
    for delimiter in ",;\t|" * 50:
        rows = [
            [
                "".join(chance.choices('ab"\n\r,;\t| ', k=chance.randrange(5))).strip(" ")
                for _ in "xyz"
            ]
            for _ in range(5)
        ]
        text = io.StringIO(newline="")
        csv.writer(text, delimiter=delimiter).writerows(rows)
        records = list(split_records(text.getvalue(), delimiter, "strict"))
        assert [record.fields for record in records] == rows
        assert records[-1].last_line == len(text.getvalue().splitlines())


def test_a_very_long_field_needs_no_change_to_the_process(tmp_path):
    long = "word\n" * 100_000 + "end"
    (tmp_path / "a.csv").write_text("x,y\n" + f'"{long}",a\nshort,b\n' * 2)
    model = tan.fit(tmp_path / "a.csv", "y", categorical="x")
    assert long in model.trained.model.schema.variables[0].values
    assert csv.field_size_limit() < len(long)
