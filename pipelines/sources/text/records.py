"""Splitting delimited text into records, strictly and with line numbers.

Python's `csv` module refuses long fields unless a limit is raised for the whole process, which a
library must not do.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

# What a quote that does not enclose a whole field is: an error, or a character like any other.
# With "plain", no quote encloses anything.
Quoting = Literal["strict", "lenient", "plain"]

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


class Record(NamedTuple):
    """The fields of one row, and the lines that it spans, counted from 1."""

    fields: list[str]
    first_line: int
    last_line: int


class MalformedRecord(Exception):
    """What is wrong with the record that starts on a line."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def split_records(text: str, delimiter: str, quoting: Quoting) -> Iterator[Record]:
    """Each record of a text. An empty line has no fields. Spaces around quotes are left out."""
    mark = re.escape(delimiter)
    padding = "" if delimiter == " " else " *+"
    inside_quotes = '(?:[^"]++|"")*+'
    bare = f'(?!")[^{mark}\r\n]*+'
    field = f' *+(?:"{inside_quotes}"{padding}|{bare})'
    quoted_record = re.compile(rf"({field}(?:{mark}{field})*+)(?:\r\n|\r|\n|\Z)")
    next_field = re.compile(f' *+(?:"({inside_quotes})"{padding}|({bare})){mark}')
    separator = re.compile(f"{mark} *")

    position = 0
    line = 1
    while position < len(text):
        match = _LINE.match(text, position)
        assert match  # any text starts with a line
        quoted = None
        if quoting != "plain" and '"' in match[1]:
            quoted = quoted_record.match(text, position)
            if not quoted and quoting == "strict":
                raise MalformedRecord(line, "has an unclosed quote, or text after a closing one")
        last_line = line
        if quoted:
            match = quoted
            found = next_field.findall(match[1] + delimiter)
            fields = [plain or enclosed.replace('""', '"') for enclosed, plain in found]
            last_line += len(_LINE_BREAK.findall(match[1]))
        elif match[1]:
            fields = separator.split(match[1].lstrip(" "))
        else:
            fields = []
        yield Record(fields, line, last_line)
        position = match.end()
        line = last_line + 1
