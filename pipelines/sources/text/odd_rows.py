"""Telling rows that are not what their place suggests: data for a header, and the reverse.

Each rule asks for several signs at once, since a clean file must never be refused or cut.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import NO_AMOUNT
from ..column_names import loose_name
from .cells import column_texts
from .parsers import PARSERS

Row = Sequence[str]
# Whether a cell is like the cells below it. A column of names or free text cannot tell.
Likeness = Literal["same word", "same kind", "new word", "other kind", "unknown"]

# One row that fits its columns, or does not, may be chance. So a rule needs this many below it.
FEWEST_ROWS = 3
# Shown amounts are rounded, so their total need only be this close to their sum.
TOTAL_TOLERANCE = 1e-3

_AMOUNT = re.compile(r"[-+($€£ ]*[.,]?[0-9][-+0-9.,:/'eETZ ]*[%)€ ]*")  # a number or a date
_DATE_OR_RANGE = re.compile("[0-9][-/][0-9]")
_TOTAL_WORDS = (
    "totals?|totale|totaal|totaux|sum|summe|gesamt|gesamtergebnis|итого|合计|总计|合計|總計"
)
_TOTAL = re.compile(rf"(grand |sub-? ?)?({_TOTAL_WORDS})\b", re.IGNORECASE)


def header_is_data(header: Row, body: Sequence[Row], expected: Collection[str]) -> bool:
    """Whether the cells of a supposed header are values of their own columns.

    Args:
        header: The row in question.
        body: The first rows below it.
        expected: Loose names of columns that the caller expects.
    """
    header = [cell.strip() for cell in header]
    named = [loose_name(cell) in expected for cell in header]
    if sum(named) > 1:
        return False
    likenesses = []
    for cell, is_named, below in zip(header, named, _other_values(header, body), strict=True):
        likeness = _likeness(cell, below)
        if likeness == "other kind" or (is_named and likeness in ("new word", "unknown")):
            return False
        likenesses.append(likeness)
    alike = likenesses.count("same word")
    if alike or not _is_series([cell for cell in header if _is_amount(cell)]):
        alike += likenesses.count("same kind")
    # A rare level is a new word too, so a few do not clear the row.
    return alike >= 2 and alike > 2 * likenesses.count("new word")


def may_be_header(row: Row) -> bool:
    """A cheap first test for `is_second_header`: the row has words, and no number or date."""
    return any(map(_has_value, row)) and not any(map(_is_amount, row))


def is_second_header(row: Row, body: Sequence[Row], label: int | None) -> bool:
    """Whether a first data row holds units or titles, going by the first rows below it.

    It has a word where numbers belong, or else a new word in every column, the label's included.
    """
    likenesses = _likenesses(row, body)
    if "same word" in likenesses:
        return False
    if "other kind" in likenesses:
        return True
    has_new_label = label is not None and likenesses[label] == "new word"
    return has_new_label and likenesses.count("new word") >= 2 and all(map(_has_value, row))


def shares_a_word(row: Row, tables: Iterable[pa.Table]) -> bool:
    """Whether any word of a row is in the same column of another row. `tables` include the row."""
    times = {position: 0 for position, cell in enumerate(row) if _is_word(cell)}
    for table in tables:
        for position in times:
            is_same = pc.equal(column_texts(table.column(position)), row[position])
            times[position] += pc.sum(is_same, min_count=0).as_py()
            if times[position] > 1:
                return True
    return False


def total_word_at(row: Row) -> int | None:
    """The position of a row's first word, if that is one such as "Total"."""
    for position, cell in enumerate(row):
        if _is_word(cell):
            return position if _TOTAL.match(cell.strip()) else None
    return None


def adds_up(row: Row, tables: Iterable[pa.Table]) -> bool:
    """Whether some number in a row is the sum of its column. `tables` leave the row out."""
    stated = {}
    for position, cell in enumerate(row):
        for spelling in ".,":
            total = PARSERS[spelling](pa.array([cell]))[0].as_py()
            if total:
                stated[position, spelling] = total
    sums = dict.fromkeys(stated, 0.0)
    terms = dict.fromkeys(stated, 0)
    for table in tables:
        for position, spelling in stated:
            numbers = PARSERS[spelling](column_texts(table.column(position)).combine_chunks())
            numbers = numbers.filter(pc.and_(pc.is_finite(numbers), pc.not_equal(numbers, 0)))
            sums[position, spelling] += pc.sum(numbers, min_count=0).as_py()
            terms[position, spelling] += len(numbers)
    for key, total in stated.items():
        if terms[key] >= FEWEST_ROWS and math.isclose(total, sums[key], rel_tol=TOTAL_TOLERANCE):
            return True
    return False


def is_dashes(row: Row) -> bool:
    """Whether a row has nothing but dashes and blanks, as a row of units has if there are none."""
    return set(row) <= {"", "-", "–", "—"}


def amount_columns(row: Row, body: Sequence[Row]) -> set[int]:
    """The positions of the columns that hold numbers or dates, apart from one row."""
    positions = set()
    for position, below in enumerate(_other_values(row, body)):
        if len(below) >= FEWEST_ROWS and all(map(_is_amount, below)):
            positions.add(position)
    return positions


def _other_values(row: Row, body: Sequence[Row]) -> Iterator[list[str]]:
    """For each column, its values in the rows that are not this one or a repeat of it."""
    others = []
    for other in body:
        cells = [cell.strip() for cell in other]
        if len(cells) == len(row) and cells != list(row):
            others.append(cells)
    for position in range(len(row)):
        yield [other[position] for other in others if _has_value(other[position])]


def _likenesses(row: Row, body: Sequence[Row]) -> list[Likeness]:
    return list(map(_likeness, row, _other_values(row, body)))


def _likeness(cell: str, below: list[str]) -> Likeness:
    if not _has_value(cell) or len(below) < FEWEST_ROWS:
        return "unknown"
    if all(map(_is_amount, below)):
        are_dates = any(map(_DATE_OR_RANGE.search, below))
        is_alike = _is_amount(cell) and bool(_DATE_OR_RANGE.search(cell)) == are_dates
        return "same kind" if is_alike else "other kind"
    distinct = set(below)
    if distinct == {cell}:  # a basket's columns hold their own name, or nothing
        return "unknown"
    if cell in distinct:
        return "same word"
    return "new word" if 2 * len(distinct) <= len(below) else "unknown"


def _is_series(amounts: list[str]) -> bool:
    """Whether they run one way, as positions, years and wavelengths do when they name columns."""
    try:
        numbers = [float(amount) for amount in amounts]
    except ValueError:  # dates, which name columns only if none is a plain number
        return not any(re.fullmatch(r"-?[0-9]+([.,][0-9]+)?", amount) for amount in amounts)
    steps = [after - before for before, after in pairwise(numbers)]
    return all(step > 0 for step in steps) or all(step == -1 for step in steps)


def _has_value(cell: str) -> bool:
    return cell.strip().lower() not in NO_AMOUNT


def _is_amount(cell: str) -> bool:
    return bool(_AMOUNT.fullmatch(cell))


def _is_word(cell: str) -> bool:
    return _has_value(cell) and not _is_amount(cell)
