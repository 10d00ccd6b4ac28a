"""Laying out text for a terminal."""

from __future__ import annotations

import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Report = Mapping[str, Any]  # what a command's --json prints
SHOWN = 12  # items of a list, before "and 5 more"
LINE_WIDTH = 100
LABEL_WIDTH = 11
IDEOGRAPHIC_SPACE = "\u3000"


def printable(text: str) -> str:
    """Control characters in users' values must not reach the terminal."""
    characters = []
    for character in text:
        is_safe = character.isprintable() or character == IDEOGRAPHIC_SPACE
        characters.append(character if is_safe else repr(character)[1:-1])
    return "".join(characters)


def cell(value: Any) -> str:
    """One value of a table."""
    if value is None:
        return "-"
    if type(value) is int:
        return f"{value:,}"
    if not isinstance(value, float):
        return printable(str(value))
    is_a_count = value.is_integer() and abs(value) > 1
    return f"{value:,.0f}" if is_a_count else f"{value:.4f}"


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers are set right, text left."""
    columns = []
    for title, *values in zip(header, *rows, strict=True):
        is_numeric = all(value is None or isinstance(value, int | float) for value in values)
        texts = [cell(value) for value in (title, *values)]
        width = max(map(_width, texts))
        padded = []
        for text in texts:
            space = " " * (width - _width(text))
            padded.append(space + text if is_numeric else text + space)
        columns.append(padded)
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def some(items: Iterable[str], most: int = SHOWN) -> str:
    """The first few items, and how many more there are."""
    every = list(items)
    shown = ", ".join(every[:most])
    return f"{shown} and {len(every) - most:,} more" if len(every) > most else shown


def counted(number: int, noun: str) -> str:
    """Such as `1 row` or `1,200 rows`."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def facts(pairs: Iterable[tuple[str, Any]]) -> str:
    """Labelled lines; those without a value are left out."""
    lines = []
    for label, value in pairs:
        if value:
            lines += textwrap.wrap(
                printable(str(value)),
                LINE_WIDTH,
                initial_indent=f"{label:<{LABEL_WIDTH}} ",
                subsequent_indent=" " * (LABEL_WIDTH + 1),
                break_long_words=False,
                break_on_hyphens=False,
            )
    return "\n".join(lines)


def each_fact(label: str, values: Sequence[str]) -> list[tuple[str, str]]:
    """A labelled line for each of the first few values, and one for how many more there are."""
    pairs = [(label, value) for value in values[:SHOWN]]
    if len(values) > SHOWN:
        pairs.append((label, f"and {len(values) - SHOWN:,} more"))
    return pairs


def _width(text: str) -> int:
    """Chinese and Japanese characters take two cells of a terminal."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide
