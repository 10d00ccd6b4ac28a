"""The lines of an ARFF file: declarations of attributes, and dense or sparse rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
# Weka parts values by any run of commas and white space. Other programs write files in which only
# commas do, so that a value may hold a space or be empty.
_WEKA_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_COMMA_FIELD = re.compile(rf"\s*({_QUOTED}|[^,%]*?)\s*(,|%.*|$)")
_BEYOND_COMMAS = re.compile(r"""[\s'"{}%]""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}

Kind = Literal["nominal", "numeric", "string", "date"]
_KINDS: dict[str, Kind] = {
    "numeric": "numeric",
    "real": "numeric",
    "integer": "numeric",
    "string": "string",
    "date": "date",
}

# Runs of letters in Java's SimpleDateFormat, and their equals for strptime. The first to fit wins.
_DATE_FIELDS = {
    "yy": "%y",
    "y+": "%Y",
    "MM?": "%m",
    "MMM": "%b",
    "M+": "%B",
    "d+": "%d",
    "D+": "%j",
    "E{1,3}": "%a",
    "E+": "%A",
    "H+": "%H",
    "h+": "%I",
    "a+": "%p",
    "m+": "%M",
    "s+": "%S",
    "S+": "%f",
    "Z+|X+": "%z",
    "z+": "%Z",
}
_DATE_PIECE = re.compile(r"'((?:[^']|'')*)'|([a-zA-Z])\2*|.")


class ArffError(Exception):
    """What is wrong with a line."""


@dataclass(frozen=True)
class Attribute:
    """A declared column."""

    name: str
    kind: Kind
    absent: str = ""  # what a sparse row means by leaving it out
    levels: frozenset[str] = (
        frozenset()
    )  # of a nominal one, with the empty text for a missing value
    date_format: str | None = None  # as declared


def parse_attribute(line: str) -> Attribute | None:
    """The attribute that a line of the header declares, if any."""
    match = _ATTRIBUTE.match(line)
    if not match:
        return None
    name = _unquote(match[1])
    word, *rest = _tokens(match[2])
    if word == "{":
        levels = [_unquote(token) for token in rest if token != "}"]
        listed = match[2][1 : match[2].rfind("}")]
        if "," in listed:
            levels = _comma_fields(listed) + levels
        return Attribute(name, "nominal", levels[0] if levels else "", frozenset(["", *levels]))
    kind = _KINDS.get(re.split(r"\W", word.lower())[0])  # a range may follow, as in real[0,1]
    if kind is None:
        raise ArffError(f"declares {name!r} as {word}, which is not supported")
    if kind == "date":
        declared = " ".join(map(_unquote, rest))
        return Attribute(name, kind, "1970-01-01", date_format=declared or None)
    return Attribute(name, kind, "0" if kind == "numeric" else "")


def parse_row(line: str, attributes: Sequence[Attribute]) -> tuple[list[str], str]:
    """A row's values, of which missing ones are empty, and its weight."""
    if not _BEYOND_COMMAS.search(line) and line.count(",") == len(attributes) - 1:
        return ["" if field == "?" else field for field in line.split(",")], "1"
    line, weight = split_weight(line)
    tokens = _tokens(line)
    if tokens[:1] == ["{"]:
        return _sparse_row(tokens, attributes), weight
    fields = _comma_fields(line)
    splits_quotes = any(field.startswith(("'", '"')) for field in fields)
    if len(tokens) == len(attributes) and (splits_quotes or len(fields) != len(attributes)):
        return list(map(_unquote, tokens)), weight
    if len(fields) == len(attributes):
        return fields, weight
    found = len(fields) if len(fields) > 1 else len(tokens)
    raise ArffError(f"has {found} fields, not {len(attributes)}")


def split_weight(line: str) -> tuple[str, str]:
    """A row without the weight in braces that it may end in, and that weight."""
    if line.find("{", 1) > 0:
        tokens = [token for token in _WEKA_TOKEN.finditer(line) if token[0][0] != "%"]
        if len(tokens) > 3 and tokens[-3][0] == "{" and tokens[-1][0] == "}":
            return line[: tokens[-3].start()].rstrip(", \t"), tokens[-2][0]
    return line, "1"


def strptime_format(java_format: str) -> str:
    """The format for `datetime.strptime` that reads what a SimpleDateFormat writes."""
    pieces = []
    for piece in _DATE_PIECE.finditer(java_format):
        if piece[2]:
            pieces.append(_date_field(piece[0]))
        elif piece[1] is None:
            pieces.append(piece[0].replace("%", "%%"))
        else:
            pieces.append(piece[1].replace("''", "'").replace("%", "%%") or "'")
    return "".join(pieces)


def _date_field(letters: str) -> str:
    for pattern, directive in _DATE_FIELDS.items():
        if re.fullmatch(pattern, letters):
            return directive
    raise ArffError(f"has a date whose format holds {letters!r}, which is not supported")


def _sparse_row(tokens: list[str], attributes: Sequence[Attribute]) -> list[str]:
    entries = tokens[1:-1]
    if tokens[-1] != "}" or len(entries) % 2:
        raise ArffError("is not a sparse row such as {0 x, 3 y}; is it cut short?")
    row = [attribute.absent for attribute in attributes]
    for position, value in zip(entries[::2], entries[1::2], strict=True):
        if not position.isdecimal() or int(position) >= len(row):
            raise ArffError(f"has the index {position}, but they run from 0 to {len(row) - 1}")
        row[int(position)] = _unquote(value)
    return row


def _tokens(text: str) -> list[str]:
    return [token for token in _WEKA_TOKEN.findall(text) if token[0] != "%"]


def _comma_fields(text: str) -> list[str]:
    fields = []
    for field, ending in _COMMA_FIELD.findall(text):
        fields.append(_unquote(field))
        if ending != ",":
            break
    return fields


def _unquote(token: str) -> str:
    if len(token) > 1 and token[0] in "'\"" and token[-1] == token[0]:
        return _ESCAPE.sub(_unescape, token[1:-1])
    return "" if token == "?" else token


def _unescape(match: re.Match[str]) -> str:
    if len(match[1]) > 1:
        return chr(int(match[1][1:], 16))
    return _ESCAPED.get(match[1], match[1])
