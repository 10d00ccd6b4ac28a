"""Telling from a whole file whether a column holds numbers or dates, and how they are spelled."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from ...config.reading import FormatSettings
from ..columns import NO_AMOUNT

FEW_ODD, MANY_VALUES = 5, 20
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_GROUPS = "[ '’\u00a0\u202f{}]"


def _number(decimal: str, thousands: str, texts: pl.Series) -> pl.Series:
    """Amounts may carry a currency sign, a percent sign, or brackets for a minus."""
    group, point = _GROUPS.format(thousands), re.escape(decimal)
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}})"
    valid = f"^[+-]?(?:(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+){_EXPONENT}|(?i:inf(?:inity)?))$"
    plain = texts.cast(pl.Float64, strict=False) if decimal == "." else None
    if plain is not None and not plain.has_nulls():
        return plain
    bare = (
        texts.str.replace_all(r"\s*[\p{Sc}%]\s*", "")
        .str.replace(r"^\((.*)\)$", "-$1")
        .str.replace("−", "-", literal=True)
    )
    digits = bare.str.replace_all(group, "").str.replace(",", ".", literal=True)
    hundredths = pl.when(texts.str.ends_with("%")).then(digits + "e-2").otherwise(digits)
    parsed = pl.when(bare.str.contains(valid)).then(hundredths.cast(pl.Float64, strict=False))
    return pl.select(parsed).to_series()


def _integer(texts: pl.Series) -> pl.Series:
    numbers = texts.cast(pl.Int64, strict=False)
    return pl.select(pl.when(numbers.cast(pl.String) == texts).then(numbers)).to_series()


_CLOCK = (
    r"(?:[T ,]+(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?<half>[AaPp][Mm])? ?(?:Z|UTC|(?<sign>[+-])(?<zh>[0-9]{2}):?(?<zm>[0-9]{2})?)?)?$"
)
_YEAR, _DAY, _MONTH = "(?<year>[0-9]{4}|[0-9]{2})", "(?<day>[0-9]{1,2})", "(?<month>[0-9]{1,2})"
_NAME, _TH = r"(?<month>\p{L}{3,9})\.?", "(?:st|nd|rd|th)?"
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_YMD = f"^(?<year>[0-9]{{4}})[-/.年]{_MONTH}[-/.月]{_DAY}日?"
_NAMED = (
    f"^(?:\\p{{L}}+, )?{_DAY}{_TH}[-. /]+{_NAME}[-, /]+{_YEAR}",
    f"^(?:\\p{{L}}+, )?{_NAME}[- /]{_DAY}{_TH}[-, /]+{_YEAR}",
)


def _moment(patterns: tuple[str, ...], texts: pl.Series) -> pl.Series:
    """Timestamps in UTC. A spelling that cannot be mistaken may be mixed with the others."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    short_year = pl.when(number("year") < 69).then(2000).otherwise(1900)
    year = number("year") + pl.when(pl.col("year").str.len_bytes() == 2).then(short_year).otherwise(
        0
    )
    named = pl.col("month").str.head(3).str.to_lowercase()
    month = number("month").fill_null(named.replace_strict(_MONTHS, range(1, 13), default=None))
    day = pl.format("{}-{}-{}", year, month, number("day")).str.to_date("%Y-%m-%d", strict=False)
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("hour"))
    hour = hour.otherwise(number("hour") % 12 + 12 * (half == "pm")).fill_null(0)
    zone = (number("zh") * 60 + number("zm").fill_null(0)) * (1 - 2 * (pl.col("sign") == "-"))
    seconds = (pl.col("second").cast(pl.Float64).fill_null(0) * 1e6).round().cast(pl.Int64)
    minutes = hour * 60 + number("minute").fill_null(0) - zone.fill_null(0)
    moment = day.cast(pl.Datetime("us")) + pl.duration(minutes=minutes, microseconds=seconds)
    result = pl.repeat(None, len(texts), dtype=pl.Datetime("us"), eager=True)
    for pattern in patterns:
        if result.has_nulls():
            fields = texts.str.extract_groups(pattern + _CLOCK).struct.unnest()
            result = result.fill_null(fields.select(moment).to_series())
    return result


PARSERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "integer": _integer,
    ".": partial(_number, ".", ","),
    ",": partial(_number, ",", "."),
    "ymd": partial(_moment, (_YMD, *_NAMED)),
    "dmy": partial(_moment, (f"^{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}", _YMD, *_NAMED)),
    "mdy": partial(_moment, (f"^{_MONTH}[-/]{_DAY}[-/]{_YEAR}", _YMD, *_NAMED)),
}
NUMBERS, DATES = ("integer", ".", ","), ("ymd", "dmy", "mdy")
RIVALS = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}


def present(texts: pl.Series) -> pl.Series:
    """Trimmed, with the spellings of a missing amount as null."""
    texts = texts.str.strip_chars()
    if not (texts.str.len_bytes() < 8).any():
        return texts
    return texts.set(texts.str.to_lowercase().is_in(list(NO_AMOUNT)).fill_null(False), None)


@dataclass
class Evidence:
    """What the values seen so far say about one column."""

    failures: dict[str, set[str]] = field(default_factory=lambda: {s: set() for s in PARSERS})
    values: int = 0  # distinct ones, in the batch with most
    unclear: dict[str, str] = field(default_factory=dict)  # a value that rivals read differently
    is_code: bool = False  # leading zeros, or too many digits for an amount
    has_clock: bool = False

    @classmethod
    def of(cls, distinct: pl.Series) -> Evidence:
        texts = present(distinct).drop_nulls()
        evidence = cls(values=len(texts))
        read = {}
        hopeless = texts.filter(~texts.str.contains("[0-9]|(?i)inf")).head(FEW_ODD + 1)
        for spelling, parser in PARSERS.items():
            if len(hopeless) > FEW_ODD or len(hopeless) == len(texts):
                odd = hopeless
            elif spelling in DATES and any(not evidence.failures[s] for s in NUMBERS):
                odd = texts
            elif (spelling in NUMBERS[1:] and not evidence.failures["integer"]) or (
                spelling in DATES[1:] and not evidence.failures["ymd"]
            ):
                odd = texts.clear()
            else:  # the first few often settle it
                odd = texts.head(32).filter(parser(texts.head(32)).is_null())
                if len(odd) <= FEW_ODD:
                    read[spelling] = parser(texts)
                    odd = texts.filter(read[spelling].is_null())
            evidence.failures[spelling].update(odd.head(FEW_ODD + 1))
        for setting, (one, other) in RIVALS.items():
            if one in read and other in read and len(odd := texts.filter(read[one] != read[other])):
                evidence.unclear[setting] = odd[0]
        evidence.is_code = bool(texts.str.contains("^0[0-9]+$|^[0-9]{19,}$").any())
        evidence.has_clock = any(
            (read[s].dt.truncate("1d") != read[s]).any() for s in DATES if s in read
        )
        return evidence

    @classmethod
    def of_floats(cls) -> Evidence:
        """For a column that the reader has itself parsed as plain decimals."""
        failures = {spelling: {"1.5"} for spelling in PARSERS} | {".": set()}
        return cls(failures, MANY_VALUES)

    def add(self, other: Evidence) -> None:
        for spelling, odd in self.failures.items():
            odd.update(other.failures[spelling] if len(odd) <= FEW_ODD else ())
        self.values = max(self.values, other.values)
        self.unclear = other.unclear | self.unclear
        self.is_code |= other.is_code
        self.has_clock |= other.has_clock

    def fits(self, spelling: str) -> bool:
        return not self.failures[spelling]


class SpellingError(Exception):
    def __init__(self, value: str, problem: str) -> None:
        self.value, self.problem = value, problem


def conventions(
    columns: Mapping[str, Evidence], settings: FormatSettings, delimiter: str
) -> dict[str, str | None]:
    """The file's decimal mark and date order: as set, or as its unmistakable columns agree."""
    found: dict[str, str | None] = {}
    for setting, (one, other) in RIVALS.items():
        shown = {
            one if each.fits(one) else other
            for each in columns.values()
            if each.fits(one) != each.fits(other)
        }
        found[setting] = getattr(settings, setting) or (shown.pop() if len(shown) == 1 else None)
    if delimiter == ",":
        found["decimal"] = found["decimal"] or "."
    return found


def choose_spelling(
    evidence: Evidence, reading: str | None, agreed: Mapping[str, str | None], delimiter: str
) -> str | None:
    """A key of PARSERS, or None for text."""
    options = {"number": NUMBERS, "date": DATES, "key": NUMBERS[:1], None: NUMBERS + DATES}
    spellings = options.get(reading, ())
    if not evidence.values or (evidence.is_code and reading != "number"):
        return spellings[0] if reading in ("number", "date") and not evidence.values else None
    fitting = [spelling for spelling in spellings if evidence.fits(spelling)]
    for setting, rivals in RIVALS.items():
        if fitting[:2] == list(rivals) and (value := evidence.unclear.get(setting)):
            if agreed[setting]:
                return agreed[setting]
            if setting == "decimal" and delimiter != ";" and "," not in value:
                return "."
            choices = " or ".join(map(repr, rivals))
            raise SpellingError(value, f"can be read in two ways: set {setting} to {choices}")
    if fitting:
        return fitting[0]
    if not spellings or reading == "key":
        return None
    nearest = min(spellings, key=lambda spelling: len(evidence.failures[spelling]))
    odd, kind = evidence.failures[nearest], "a number" if nearest in NUMBERS else "a date"
    if reading:
        raise SpellingError(min(odd), f"is not {kind}: if it means no value, list it in missing")
    if len(odd) <= FEW_ODD and evidence.values >= MANY_VALUES + len(odd):
        remedy = "list it in missing, or the column in categorical"
        raise SpellingError(min(odd), f"is not {kind}, unlike the rest: {remedy}")
    return None
