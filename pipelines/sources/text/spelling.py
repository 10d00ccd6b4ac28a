"""Telling from a whole file whether a column holds numbers or dates, and how they are spelled."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from ...config.source import TextFileSettings
from .parsers import DATES, NUMBERS, PARSERS, amounts_only

FEW_ODD, MANY_VALUES = 5, 20
RIVALS = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}
# What every number, and every date, looks like. Most text fails these cheap tests.
_SHAPES = {NUMBERS: "^[^A-DF-Za-df-z]*[0-9][^A-Za-z]*$|^[+-]?(?i:inf)", DATES: "[0-9].*[0-9]{2}"}


@dataclass
class Evidence:
    """What the values seen so far say about one column."""

    failures: dict[str, set[str]] = field(default_factory=lambda: {s: set() for s in PARSERS})
    values: int = 0  # distinct ones, in the batch with most
    unclear: dict[str, str] = field(default_factory=dict)  # a value that rivals read differently
    is_code: bool = False  # leading zeros, or too many digits for an amount
    has_clock: bool = False
    has_symbols: bool = False  # anything but what a bare number holds

    @classmethod
    def of(cls, distinct: pa.Array) -> Evidence:
        texts = amounts_only(distinct).drop_null()
        evidence, read = cls(values=len(texts)), {}
        for family, shape in _SHAPES.items():
            misshapen = texts.filter(pc.invert(pc.match_substring_regex(texts, shape)))
            if family == DATES and any(map(evidence.fits, NUMBERS)):
                misshapen = texts
            for spelling in family:
                odd = misshapen
                if len(odd) <= FEW_ODD and len(odd) < len(texts):
                    head = texts[:32]  # often settles it
                    odd = (
                        head if len(texts) <= 32 else head.filter(PARSERS[spelling](head).is_null())
                    )
                    if len(texts) <= 32 or len(odd) <= FEW_ODD:
                        read[spelling] = PARSERS[spelling](texts)
                        odd = texts.filter(read[spelling].is_null())
                evidence.failures[spelling].update(odd[: FEW_ODD + 1].to_pylist())
                if spelling == family[0] and not len(odd):  # the plainest; the others fit it too
                    break
        for setting, (one, other) in RIVALS.items():
            if one in read and other in read:
                differing = texts.filter(pc.not_equal(read[one], read[other]))
                evidence.unclear |= {setting: differing[0].as_py()} if len(differing) else {}
        evidence.is_code = pc.match_substring_regex(texts, "^0[0-9]+$|^[0-9]{19,}$").true_count > 0
        evidence.has_symbols = pc.match_substring_regex(texts, "[^-+.0-9eE]").true_count > 0
        moments = (read[spelling] for spelling in DATES if spelling in read)
        evidence.has_clock = any(pc.not_equal(pc.floor_temporal(m), m).true_count for m in moments)
        return evidence

    @classmethod
    def of_floats(cls) -> Evidence:
        """For a column that the reader has itself parsed as plain decimals."""
        failures = {spelling: {"1.5"} if spelling != "." else set() for spelling in PARSERS}
        return cls(failures, MANY_VALUES)

    def add(self, other: Evidence) -> None:
        for spelling, odd in self.failures.items():
            odd.update(other.failures[spelling] if len(odd) <= FEW_ODD else ())
        self.values = max(self.values, other.values)
        self.unclear = other.unclear | self.unclear
        self.is_code |= other.is_code
        self.has_clock |= other.has_clock
        self.has_symbols |= other.has_symbols

    def fits(self, spelling: str) -> bool:
        return not self.failures[spelling]


class SpellingError(Exception):
    def __init__(self, value: str, problem: str) -> None:
        self.value, self.problem = value, problem


def conventions(
    columns: Mapping[str, Evidence], settings: TextFileSettings, delimiter: str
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
    evidence: Evidence, read_as: str | None, agreed: Mapping[str, str | None], delimiter: str
) -> str | None:
    """A key of PARSERS, or None for text."""
    if read_as == "label":
        is_bare = evidence.values and not (evidence.has_symbols or evidence.is_code)
        return next((s for s in NUMBERS[:2] if is_bare and evidence.fits(s)), None)
    options = {"number": NUMBERS, "date": DATES, "key": NUMBERS[:1], None: NUMBERS + DATES}
    spellings = options.get(read_as, ())
    if not evidence.values or (evidence.is_code and read_as != "number"):
        return spellings[0] if read_as in ("number", "date") and not evidence.values else None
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
    if not spellings or read_as == "key":
        return None
    nearest = min(spellings, key=lambda spelling: len(evidence.failures[spelling]))
    odd, kind = evidence.failures[nearest], "a number" if nearest in NUMBERS else "a date"
    if read_as:
        raise SpellingError(min(odd), f"is not {kind}: if it means no value, list it in missing")
    if len(odd) <= FEW_ODD and evidence.values >= MANY_VALUES + len(odd):
        remedy = "list it in missing, or the column in categorical"
        raise SpellingError(min(odd), f"is not {kind}, unlike the rest: {remedy}")
    return None
