"""Text to numbers, booleans and timestamps. A parser gives null for what is not in its spelling."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.schema import Floats, Mask

from ..arrays import NO_AMOUNT

# Each family starts with its plainest spelling, whose texts the others read in the same way.
NUMBERS = ("integer", ".", ",")
DATES = ("ymd", "dmy", "mdy")
TRUTH_WORDS = ("false", "true")

FIRST_TWO_DIGIT_YEAR = 1969  # as in POSIX: 69 is 1969, and 68 is 2068
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = "(?P<year>[0-9]{4}|[0-9]{2})"
_MONTH = "(?P<month>[0-9]{1,2})"
_MONTH_NAME = r"(?P<month>[a-z]{3})[a-z]{0,6}\.?"
_DAY = "(?P<day>[0-9]{1,2})"
_ORDINAL_DAY = f"{_DAY}(?:st|nd|rd|th)?"
_WEEKDAY = "(?:[a-z]+, )?"
_UNMISTAKABLE_DATES = (
    f"(?P<year>[0-9]{{4}})[-/.年]{_MONTH}[-/.月]{_DAY}日?",
    f"{_WEEKDAY}{_ORDINAL_DAY}[-. /]+{_MONTH_NAME}[-, /]+{_YEAR}",
    f"{_WEEKDAY}{_MONTH_NAME}[- /]+{_ORDINAL_DAY}[-, /]+{_YEAR}",
)
_TIME = r"(?P<hour>[012]?[0-9]):(?P<minute>[0-5][0-9])(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
_ZONE = "z|utc|(?P<sign>[+-])(?P<zone_hours>[0-9]{2}):?(?P<zone_minutes>[0-9]{2})?"
_CLOCK = f"(?:[t ,]+{_TIME} ?(?P<half>[ap]m)? ?(?:{_ZONE})?)?"
# What an amount may wear, and what that stands for.
_ORNAMENTS = {
    "[ \u00a0]*[$€£¥₹][ \u00a0]*": "",
    "[ \u00a0]+%": "%",
    r"^\((.*)\)$": r"-\1",
    "−": "-",
}


def trimmed(texts: pa.Array, missing: Sequence[str]) -> pa.Array:
    """With accents composed, and blanks and the spellings in `missing` as null."""
    texts = pc.utf8_trim_whitespace(texts)
    if pc.string_is_ascii(texts).false_count:
        texts = pc.utf8_normalize(texts, "NFC")
    return pc.if_else(pc.is_in(texts, pa.array(["", *missing])), None, texts)


def amounts_only(texts: pa.Array) -> pa.Array:
    """With the usual words for a missing amount as null."""
    is_missing = pc.is_in(pc.ascii_lower(texts), pa.array(sorted(NO_AMOUNT)))
    return pc.if_else(is_missing, None, texts)


def _matches(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def _replaced(texts: pa.Array, changes: dict[str, str]) -> pa.Array:
    for pattern, replacement in changes.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _boolean(texts: pa.Array) -> pa.Array:
    return pc.index_in(pc.ascii_lower(texts), pa.array(TRUTH_WORDS)).cast(pa.bool_())


def _integer(texts: pa.Array) -> pa.Array:
    """Only the one spelling that a whole number is written back in."""
    is_whole = _matches(texts, "0|-?[1-9][0-9]{0,17}")
    return pc.if_else(is_whole, texts, None).cast(pa.int64())


def _number(decimal: str, thousands: str, texts: pa.Array) -> pa.Array:
    """Amounts may carry a currency sign, a percent sign, or brackets for a minus."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64())
    gap = f"[ '’\u00a0\u202f{thousands}]"
    point = re.escape(decimal)
    grouped = f"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{2,3}})*{gap}[0-9]{{3}}"  # India groups by two
    digits = f"(?:[0-9]+|{grouped})(?:{point}[0-9]*)?|{point}[0-9]+"
    number = f"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+|%)?|(?i:inf(?:inity)?))"
    bare = _replaced(texts, _ORNAMENTS)
    plain = _replaced(bare, {gap: "", ",": ".", "%": "e-2"})
    return pc.if_else(_matches(bare, number), plain, None).cast(pa.float64())


def _moment(patterns: tuple[str, ...], texts: pa.Array) -> pa.Array:
    """Timestamps in UTC, by the first pattern that fits each."""
    with suppress(pa.ArrowInvalid):  # ISO 8601 without a zone
        return texts.cast(pa.timestamp("us"))
    moments = pa.nulls(len(texts), pa.timestamp("us"))
    lower = pc.ascii_lower(texts)
    for pattern in patterns:
        if moments.null_count > texts.null_count:
            fields = pc.extract_regex(lower, f"^{pattern}{_CLOCK}$")
            moments = pc.coalesce(moments, _from_fields(fields))
    return moments


def _from_fields(fields: pa.StructArray) -> pa.Array:
    """Timestamps from what a pattern captured. Null where it did not fit, or no such day is."""

    def has(name: str, text: str) -> Mask:
        is_equal = pc.equal(fields.field(name), text).fill_null(False)
        return np.asarray(is_equal.to_numpy(zero_copy_only=False))

    def number(name: str) -> Floats:
        texts = fields.field(name)
        digits = pc.if_else(_matches(texts, "[0-9.]+"), texts, None)
        return np.asarray(digits.cast(pa.float64()).fill_null(0).to_numpy())

    year = number("year")
    in_full = FIRST_TWO_DIGIT_YEAR + (year - FIRST_TWO_DIGIT_YEAR) % 100
    year = np.where(year < 100, in_full, year)
    by_name = pc.index_in(fields.field("month"), pa.array(_MONTHS)).fill_null(-1).to_numpy() + 1
    month = number("month") + by_name
    first_day = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    day = first_day.astype("datetime64[D]") + (number("day") - 1).astype(np.int64)

    hour = number("hour")
    hour = np.where(has("half", ""), hour, hour % 12 + 12 * has("half", "pm"))
    zone = 60 * number("zone_hours") + number("zone_minutes")
    zone = np.where(has("sign", "-"), -zone, zone)
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    moments = day.astype("datetime64[us]") + np.rint(seconds * 1e6).astype(np.int64)

    is_real = (month >= 1) & (month <= 12) & (day.astype("datetime64[M]") == first_day)
    is_real &= fields.is_valid().to_numpy(zero_copy_only=False)
    return pa.array(moments, mask=~is_real)


PARSERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "boolean": _boolean,
    "integer": _integer,
    ".": partial(_number, ".", ","),
    ",": partial(_number, ",", "."),
    "ymd": partial(_moment, _UNMISTAKABLE_DATES),
    "dmy": partial(_moment, (f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", *_UNMISTAKABLE_DATES)),
    "mdy": partial(_moment, (f"{_MONTH}[-/]{_DAY}[-/]{_YEAR}", *_UNMISTAKABLE_DATES)),
}
