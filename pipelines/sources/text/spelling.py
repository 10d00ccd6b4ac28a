"""Choosing from a whole file's evidence whether a column holds numbers or dates, and how spelled.

A spelling is a key of `PARSERS`. None stands for text.
"""

from __future__ import annotations

from collections.abc import Mapping

from ...config.source import TextFileSettings
from ..request import ReadAs
from .evidence import FEW_ODD, MANY_VALUES, RIVALS, Evidence
from .parsers import DATES, NUMBERS


class SpellingError(Exception):
    """A value that keeps its column from being read, and what to do about it."""

    def __init__(self, value: str, problem: str) -> None:
        self.value = value
        self.problem = problem


class Speller:
    """Chooses for the columns of one file, which share a decimal mark and an order of dates."""

    def __init__(
        self, columns: Mapping[str, Evidence], settings: TextFileSettings, delimiter: str | None
    ) -> None:
        self._delimiter = delimiter
        self._agreed: dict[str, str | None] = {}
        for setting, rivals in RIVALS.items():
            self._agreed[setting] = getattr(settings, setting) or _shown_by(columns, rivals)
        if delimiter == "," and not self._agreed["decimal"]:
            self._agreed["decimal"] = "."  # where commas are decimal, they seldom part fields

    def choose(self, evidence: Evidence, read_as: ReadAs | None, is_text: bool) -> str | None:
        """The spelling of a column.

        Args:
            evidence: What its values say.
            read_as: What the caller or the file asks for, if anything.
            is_text: Whether the file stores it as strings although it could store numbers.
        """
        if read_as in ("text", "verbatim", "prose"):
            return None
        if read_as == "key":
            is_whole = evidence.fits("integer") and not evidence.has_missing_words
            return "integer" if evidence.values and is_whole else None
        if not evidence.values:
            return {"number": NUMBERS[0], "date": DATES[0]}.get(read_as or "")
        if evidence.is_boolean and read_as != "date":
            return "boolean" if evidence.has_typed_cells or read_as == "number" else None
        if read_as == "number":
            return self._among(NUMBERS, evidence, is_required=True)
        if evidence.is_code:
            return None
        if read_as == "date":
            return self._among(DATES, evidence, is_required=True)
        if read_as == "label":
            return None if is_text else _bare_number(evidence)
        return self._among(DATES if is_text else NUMBERS + DATES, evidence, is_required=False)

    def _among(
        self, spellings: tuple[str, ...], evidence: Evidence, is_required: bool
    ) -> str | None:
        fitting = list(filter(evidence.fits, spellings))
        for setting, rivals in RIVALS.items():
            if tuple(fitting[:2]) == rivals and setting in evidence.unclear:
                return self._between_rivals(setting, evidence.unclear[setting])
        if fitting:
            return fitting[0]
        nearest = min(spellings, key=lambda spelling: len(evidence.failures[spelling]))
        odd = evidence.failures[nearest]
        kind = "a number" if nearest in NUMBERS else "a date"
        if is_required:
            raise SpellingError(
                min(odd), f"is not {kind}: if it means no value, list it in missing"
            )
        if len(odd) <= FEW_ODD and evidence.values >= MANY_VALUES + len(odd):
            remedy = "list it in missing, or the column in categorical"
            raise SpellingError(min(odd), f"is not {kind}, unlike the rest: {remedy}")
        return None

    def _between_rivals(self, setting: str, value: str) -> str:
        agreed = self._agreed[setting]
        if agreed:
            return agreed
        # Only a semicolon between fields hints that the point in 1.234 may part thousands.
        if setting == "decimal" and self._delimiter != ";" and "," not in value:
            return "."
        choices = " or ".join(map(repr, RIVALS[setting]))
        raise SpellingError(value, f"can be read in two ways: set {setting} to {choices}")


def _shown_by(columns: Mapping[str, Evidence], rivals: tuple[str, str]) -> str | None:
    """The one of two spellings that the unmistakable columns agree on, if they do."""
    shown = set()
    for evidence in columns.values():
        fitting = list(filter(evidence.fits, rivals))
        if len(fitting) == 1:
            shown.add(fitting[0])
    return shown.pop() if len(shown) == 1 else None


def _bare_number(evidence: Evidence) -> str | None:
    if evidence.has_symbols:
        return None
    return next(filter(evidence.fits, ("integer", ".")), None)
