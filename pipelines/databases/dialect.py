"""How the SQL that encodes and scores rows differs between databases."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from tan_core.calendar import Part
from tan_core.spellings import FRACTION, MOMENT, MOMENT_LENGTH

from .syntax import Syntax

# The code points that `str.strip` removes. The last is the ideographic space.
SPACES = [code for code in range(0x3001) if chr(code).isspace()]
ENDS_IN_ZONE = "[0-9]:[0-9.]+ ?(Z|[+-][0-9:]+)$"
NUMBERS_ON_A_LINE = 12

# Families of column types. `zoned` is a timestamp with a time zone, and `span` an interval.
Family = Literal["integer", "float", "decimal", "timestamp", "zoned", "time", "span"]


def listed(items: Iterable[object]) -> str:
    """A long list of numbers, with commas between them, in lines."""
    texts = list(map(str, items))
    starts = range(0, len(texts), NUMBERS_ON_A_LINE)
    return ",\n".join(",".join(texts[start : start + NUMBERS_ON_A_LINE]) for start in starts)


def json_rows(columns: Mapping[str, Sequence[float]]) -> str:
    """Columns of numbers as a JSON list of rows."""
    rows = []
    for row in zip(*columns.values(), strict=True):
        rows.append(f"[{','.join(map(str, row))}]")
    return f"[{listed(rows)}]"


class Dialect(Syntax, ABC):
    """One database's SQL. Methods take expressions and give one.

    A model is exported without seeing the table, so a method that takes a `column` must give SQL
    that is valid whatever the column's type.
    """

    greatest = "greatest"
    # How to take each part of a time, and its value for midnight, Monday or January.
    calendar_fields: Mapping[Part, tuple[str, int]] = {
        "hour": ("CAST(extract(hour FROM {}) AS INTEGER)", 0),
        "weekday": ("CAST(extract(isodow FROM {}) AS INTEGER)", 1),
        "month": ("CAST(extract(month FROM {}) AS INTEGER)", 1),
    }
    integer = "BIGINT"
    real_literal = "{}"  # a number that must not be taken for a decimal
    # Set where a query's own named subqueries would otherwise hide a table of the same name.
    table_prefix = ""
    # Whether a named query can be made to run once, however often it is mentioned.
    materializes = True
    most_named_queries: int | None = None  # in one WITH clause
    most_summed_out: int | None = None  # columns of a network: each query reads the last
    most_cases: int | None = 64  # a CASE tries its values one by one, so longer lists are joined

    def kept_apart(self, query: str) -> str:
        """A named query's definition, which is not to be copied into each use of its columns."""
        return f"MATERIALIZED (\n{query}\n)" if self.materializes else f"(\n{query}\n)"

    def code(self, text: str, codes: Mapping[str, int]) -> str:
        """The code that a table gives a text; NULL if it has none."""
        cases = [f"WHEN {self.literal(known)} THEN {code}" for known, code in codes.items()]
        return f"CASE {text} {' '.join(cases)} END"

    def code_table(self, codes: Mapping[str, int]) -> str:
        """A query of the constant rows (spelling, code)."""
        rows = listed(f"({self.literal(text)}, {code})" for text, code in codes.items())
        return f"WITH listed (spelling, code) AS (VALUES\n{rows}) SELECT * FROM listed"

    def by_type(self, cases: Mapping[str, str], otherwise: str) -> str:
        """The value for the first test that holds. The tests are made of `has_type`."""
        whens = [f"WHEN {test} THEN {value}" for test, value in cases.items()]
        return f"CASE {' '.join(whens)} ELSE {otherwise} END"

    def checked(self, parsed: str, means_null: str, problem: str) -> str:
        """A value parsed from text. Text that spells none stops the query, unless it `means_null`.

        Most databases see to that themselves.
        """
        return parsed

    def exp(self, real: str) -> str:
        """The exponential, to the precision of a float64."""
        return f"exp({real})"

    @abstractmethod
    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        """A query of constant rows, given as columns of ints or of floats, none empty.

        They are written inside strings. Planning a VALUES list takes far more time and memory.
        """

    @abstractmethod
    def spread(self, kept: str, cells: Sequence[str], source: str, first: int) -> str:
        """A query that turns each row of `source` into one row for each of the integer `cells`.

        Its columns are those `kept`, the `term`, which counts from `first`, and the `cell`.
        """

    @abstractmethod
    def has_type(self, column: str, *families: Family) -> str:
        """Whether a column's type is in one of these families."""

    @abstractmethod
    def trim(self, text: str) -> str:
        """Text without the SPACES at its ends."""

    @abstractmethod
    def is_ascii(self, text: str) -> str:
        """Whether all characters are ASCII."""

    def lower_ascii(self, text: str) -> str:
        """ASCII text in lower case, whatever the database's language."""
        return f"lower({text})"

    def translate(self, text: str, old: str, new: str) -> str:
        """Text with each character of `old` replaced by the one at its place in `new`."""
        return f"translate({text}, {self.literal(old)}, {self.literal(new)})"

    def text_hash(self, text: str) -> str:
        """A number under 2**60 from the first digits of the MD5 of text.

        Records hold sums of it, so it must never change, as a database's own hash may.
        """
        return f"CAST(conv(substr(md5({text}), 1, 15), 16, 10) AS {self.integer})"

    def is_fraction(self, text: str) -> str:
        """Whether text matches `spellings.FRACTION`."""
        return self._matches(text, FRACTION)

    def is_moment(self, text: str) -> str:
        """Whether text matches `spellings.MOMENT`."""
        return self._matches(text, MOMENT)

    @abstractmethod
    def is_missing_real(self, real: str) -> str:
        """Whether a float is NULL or NaN."""

    @abstractmethod
    def stored_real(self, column: str) -> str:
        """A column of integers, floats or decimals as the nearest float64."""

    def parsed_real(self, text: str) -> str:
        """The float64 that text spells."""
        return f"CAST({text} AS {self.double})"

    def seconds(self, text: str) -> str:
        """The seconds in the text of an interval or a time of day."""
        return f"CAST(extract(epoch FROM CAST({text} AS INTERVAL)) AS {self.double})"

    def timestamp(self, column: str) -> str:
        """A column of times, dates or their text as a timestamp in UTC."""
        text = self.text(column)
        is_zoned = f"{self.has_type(column, 'zoned')} OR {self._matches(text, ENDS_IN_ZONE)}"
        in_utc = f"timezone('UTC', CAST({text} AS TIMESTAMPTZ))"
        return f"CASE WHEN {is_zoned} THEN {in_utc} ELSE CAST({text} AS TIMESTAMP) END"

    def date(self, timestamp: str) -> str:
        """The day of what `timestamp` gives."""
        return f"CAST({timestamp} AS DATE)"

    def calendar_part(self, part: Part, moment: str) -> str:
        """`calendar.part_levels` of what `timestamp` or `date` gives; NULL off the calendar."""
        field, first = self.calendar_fields[part]
        return f"({field.format(moment)} - {first})"

    @abstractmethod
    def canonical_text(self, column: str) -> str:
        """A column's values as `sources.arrays.canonical_text` spells them, before trimming."""

    def trimmed_text(self, column: str) -> str:
        """`canonical_text` without the SPACES at its ends."""
        return self.trim(self.canonical_text(column))

    @abstractmethod
    def minutes_earlier(self, moment: str, minutes: str) -> str:
        """Text like `2024-01-31 23:59:59`, moved back by some minutes."""

    def without_idle_zeros(self, fraction: str) -> str:
        """Text with a decimal point, without the zeros that end it or a point left bare."""
        return f"rtrim(rtrim({fraction}, '0'), '.')"

    def in_utc(self, text: str) -> str:
        """`spellings.match_key` of text that `is_moment`."""
        whole = f"replace(substr({text}, 1, {MOMENT_LENGTH}), 'T', ' ')"
        rest = f"substr({text}, {MOMENT_LENGTH + 1})"
        zone = self._without_leading(rest, ".0123456789")
        fraction = self.without_idle_zeros(f"substr({rest}, 1, length({rest}) - length({zone}))")
        digits = self.joined(f"replace({zone}, ':', '')", "'00'")
        offset = f"CAST(substr({digits}, 1, 5) AS {self.integer})"  # as -0330
        moved = self.minutes_earlier(
            whole, f"({offset} - {offset} % 100) / 100 * 60 + {offset} % 100"
        )
        is_utc = f"{self._without_leading(zone, 'Z+0:-')} = ''"
        moment = f"CASE WHEN {is_utc} THEN {whole} ELSE {moved} END"
        # The bar marks the end, since only a midnight without a fraction may go.
        marked = self.joined(moment, fraction, "'|'")
        return f"replace(replace({marked}, ' 00:00:00|', ''), '|', '')"

    def joined(self, *texts: str) -> str:
        """Texts one after another; NULL if any is."""
        return " || ".join(texts)

    def _without_leading(self, text: str, characters: str) -> str:
        return f"ltrim({text}, '{characters}')"

    def _matches(self, text: str, pattern: str) -> str:
        return f"regexp_like({text}, {self.literal(pattern)})"
