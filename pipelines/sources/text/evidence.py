"""What a column's values say about its type, gathered batch by batch."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from .parsers import DATES, NUMBERS, PARSERS, TRUTH_WORDS, amounts_only

# Up to this many odd values may be slips in a column of numbers. More make it a column of words,
# so no more need be kept.
FEW_ODD = 5
# With fewer distinct numbers than this, a word among them may well be a level, like "5more".
MANY_VALUES = 20
# A spelling that does not fit usually fails within this many values, which spares trying the rest.
FIRST_TRIED = 32
# The spellings that can read one text in two ways, under the setting that chooses between them.
RIVALS = {"decimal": (".", ","), "date_order": ("dmy", "mdy")}

# What every number, and every date, looks like. Most text fails these cheap tests.
_NUMBER_SHAPE = "^[^A-DF-Za-df-z]*[0-9][^A-Za-z]*$|^[+-]?(?i:inf)"
_DATE_SHAPE = "[0-9].*[0-9]{2}"
_CODE = "^0[0-9]+$|^[0-9]{19,}$"  # leading zeros, or more digits than an int64 surely holds
_SYMBOL = "[^-+.0-9eE]"


@dataclass
class Evidence:
    """What the values seen so far say about one column."""

    # For each spelling, some values that it cannot read.
    failures: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    values: int = 0  # distinct ones, in the batch with most
    unclear: dict[str, str] = field(default_factory=dict)  # a value that rivals read differently
    is_code: bool = False  # a number would not keep some value's spelling
    has_clock: bool = False  # some date has a time of day
    has_symbols: bool = False  # anything but what a bare number holds
    has_missing_words: bool = False  # such as NA
    has_typed_cells: bool = False  # the file stores some value as a number or boolean
    is_boolean: bool = True  # nothing but true and false

    @classmethod
    def of(cls, distinct: pa.Array) -> Evidence:
        """For distinct texts, trimmed and with blanks as null."""
        texts = amounts_only(distinct).drop_null()
        evidence = cls(values=len(texts))
        evidence.has_missing_words = len(texts) < len(distinct) - distinct.null_count
        evidence.is_code = _any_match(texts, _CODE)
        evidence.has_symbols = _any_match(texts, _SYMBOL)
        evidence.is_boolean = all(text.as_py().lower() in TRUTH_WORDS for text in texts)

        parsed = evidence._try(NUMBERS, texts, _not_matching(texts, _NUMBER_SHAPE))
        are_numbers = any(map(evidence.fits, NUMBERS))
        no_dates = texts if are_numbers else _not_matching(texts, _DATE_SHAPE)
        parsed |= evidence._try(DATES, texts, no_dates)

        for setting, (one, other) in RIVALS.items():
            if one in parsed and other in parsed:
                differing = texts.filter(pc.not_equal(parsed[one], parsed[other]))
                if len(differing):
                    evidence.unclear[setting] = differing[0].as_py()
        for spelling in parsed.keys() & DATES:
            moments = parsed[spelling]
            evidence.has_clock |= pc.not_equal(pc.floor_temporal(moments), moments).true_count > 0
        return evidence

    @classmethod
    def of_typed(cls, distinct: pa.Array) -> Evidence:
        """For stored numbers and booleans, which say nothing about the text's decimal mark."""
        evidence = cls.of(distinct)
        evidence.failures[","] = set(evidence.failures["."])
        evidence.unclear = {}
        evidence.has_typed_cells = evidence.values > 0
        return evidence

    @classmethod
    def of_floats(cls) -> Evidence:
        """For a column that the reader has itself parsed as plain decimals."""
        evidence = cls(values=MANY_VALUES, is_boolean=False)
        for spelling in (*NUMBERS, *DATES):
            if spelling != ".":
                evidence.failures[spelling].add("1.5")
        return evidence

    def add(self, other: Evidence) -> None:
        """Take in what more values say."""
        for spelling, odd in other.failures.items():
            if len(self.failures[spelling]) <= FEW_ODD:
                self.failures[spelling].update(odd)
        self.values = max(self.values, other.values)
        self.unclear = other.unclear | self.unclear
        self.is_code |= other.is_code
        self.has_clock |= other.has_clock
        self.has_symbols |= other.has_symbols
        self.has_missing_words |= other.has_missing_words
        self.has_typed_cells |= other.has_typed_cells
        self.is_boolean &= other.is_boolean

    def fits(self, spelling: str) -> bool:
        """Whether a spelling reads every value."""
        return not self.failures.get(spelling)

    def _try(
        self, spellings: tuple[str, ...], texts: pa.Array, misshapen: pa.Array
    ) -> dict[str, pa.Array]:
        """Record each spelling's failures. Returns the values by those that tried every text."""
        parsed = {}
        for spelling in spellings:
            parse = PARSERS[spelling]
            odd = misshapen
            is_open = len(odd) <= FEW_ODD and len(odd) < len(texts)
            if is_open and len(texts) > FIRST_TRIED:
                first = texts[:FIRST_TRIED]
                odd = first.filter(parse(first).is_null())
                is_open = len(odd) <= FEW_ODD
            if is_open:
                parsed[spelling] = parse(texts)
                odd = texts.filter(parsed[spelling].is_null())
            self.failures[spelling].update(odd[: FEW_ODD + 1].to_pylist())
            if spelling == spellings[0] and not len(odd):  # the plainest; the others fit it too
                break
        return parsed


def _any_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(texts, pattern).true_count)


def _not_matching(texts: pa.Array, pattern: str) -> pa.Array:
    return texts.filter(pc.invert(pc.match_substring_regex(texts, pattern)))
