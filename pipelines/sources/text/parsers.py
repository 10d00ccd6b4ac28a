"""Text to numbers and timestamps. Each parser gives null for what is not in its spelling."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..arrays import NO_AMOUNT

_YEAR, _DAY, _MONTH = "(?P<year>[0-9]{4}|[0-9]{2})", "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})"
_NAME, _TH, _WEEKDAY = r"(?P<month>[a-z]{3})[a-z]{0,6}\.?", "(?:st|nd|rd|th)?", "(?:[a-z]+, )?"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_UNMISTAKABLE = (
    f"(?P<year>[0-9]{{4}})[-/.年]{_MONTH}[-/.月]{_DAY}日?",
    f"{_WEEKDAY}{_DAY}{_TH}[-. /]+{_NAME}[-, /]+{_YEAR}",
    f"{_WEEKDAY}{_NAME}[- /]+{_DAY}{_TH}[-, /]+{_YEAR}",
)
_CLOCK = (
    r"(?:[t ,]+(?P<hour>[012]?[0-9]):(?P<minute>[0-5][0-9])(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|(?P<sign>[+-])(?P<zh>[0-9]{2}):?(?P<zm>[0-9]{2})?)?)?"
)


def trimmed(texts: pa.Array, missing: Sequence[str]) -> pa.Array:
    """With accents composed, and blanks and the spellings in `missing` as null."""
    texts = pc.utf8_trim_whitespace(texts)
    if pc.string_is_ascii(texts).false_count:
        texts = pc.utf8_normalize(texts, "NFC")
    return pc.if_else(pc.is_in(texts, pa.array(["", *missing])), None, texts)


def amounts_only(texts: pa.Array) -> pa.Array:
    """With the usual words for a missing amount as null."""
    return pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(sorted(NO_AMOUNT))), None, texts)


def _where(pattern: str, tested: pa.Array, kept: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring_regex(tested, f"^(?:{pattern})$"), kept, None)


def _integer(texts: pa.Array) -> pa.Array:
    return _where("0|-?[1-9][0-9]{0,17}", texts, texts).cast(pa.int64())


def _number(decimal: str, thousands: str, texts: pa.Array) -> pa.Array:
    """Amounts may carry a currency sign, a percent sign, or brackets for a minus."""
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64())
    group, point = f"[ '’\u00a0\u202f{thousands}]", re.escape(decimal)
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    ending = "(?:[eE][+-]?[0-9]+|%)?"
    valid = f"[+-]?(?:(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+){ending}|(?i:inf(?:inity)?))"
    bare = _replaced(
        texts,
        {"[ \u00a0]*[$€£¥₹][ \u00a0]*": "", "[ \u00a0]+%": "%", r"^\((.*)\)$": r"-\1", "−": "-"},
    )
    return _where(valid, bare, _replaced(bare, {group: "", ",": ".", "%": "e-2"})).cast(
        pa.float64()
    )


def _replaced(texts: pa.Array, changes: dict[str, str]) -> pa.Array:
    for pattern, replacement in changes.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _moment(patterns: tuple[str, ...], texts: pa.Array) -> pa.Array:
    """Timestamps in UTC, by the first pattern that fits each."""
    with suppress(pa.ArrowInvalid):  # ISO 8601 without a zone
        return texts.cast(pa.timestamp("us"))
    result, lower = pa.nulls(len(texts), pa.timestamp("us")), pc.ascii_lower(texts)
    for pattern in patterns:
        if result.null_count > texts.null_count:
            result = pc.coalesce(
                result, _from_fields(pc.extract_regex(lower, f"^{pattern}{_CLOCK}$"))
            )
    return result


def _from_fields(matches: pa.StructArray) -> pa.Array:
    def has(name: str, text: str) -> np.ndarray:
        return pc.equal(matches.field(name), text).fill_null(False).to_numpy(zero_copy_only=False)

    def number(name: str) -> np.ndarray:
        digits = _where("[0-9.]+", matches.field(name), matches.field(name))
        return digits.cast(pa.float64()).fill_null(0).to_numpy()

    year = number("year")
    year = year + np.where(year < 69, 2000, np.where(year < 100, 1900, 0))
    named = pc.index_in(matches.field("month"), pa.array(_MONTHS)).fill_null(-1).to_numpy()
    month = number("month") + named + 1
    first = (12 * (year - 1970) + month - 1).astype(np.int64).astype("datetime64[M]")
    day = first.astype("datetime64[D]") + (number("day") - 1).astype(np.int64)
    hour = np.where(has("half", ""), number("hour"), number("hour") % 12 + 12 * has("half", "pm"))
    zone = (60 * number("zh") + number("zm")) * np.where(has("sign", "-"), -1, 1)
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    moments = day.astype("datetime64[us]") + np.rint(seconds * 1e6).astype(np.int64)
    is_real = (month >= 1) & (month <= 12) & (day.astype("datetime64[M]") == first)
    return pa.array(moments, mask=~(is_real & matches.is_valid().to_numpy(zero_copy_only=False)))


PARSERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "integer": _integer,
    ".": partial(_number, ".", ","),
    ",": partial(_number, ",", "."),
    "ymd": partial(_moment, _UNMISTAKABLE),
    "dmy": partial(_moment, (f"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", *_UNMISTAKABLE)),
    "mdy": partial(_moment, (f"{_MONTH}[-/]{_DAY}[-/]{_YEAR}", *_UNMISTAKABLE)),
}
NUMBERS, DATES = ("integer", ".", ","), ("ymd", "dmy", "mdy")
