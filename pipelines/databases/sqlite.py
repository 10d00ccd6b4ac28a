"""SQLite, for which tan writes SQL but which it neither reads nor writes.

It has no patterns but GLOB, and keeps times as text, which is compared as text.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tan_core.spellings import MOMENT_LENGTH

from .dialect import SPACES, Dialect, Family, listed
from .syntax import literal

_TYPES: dict[Family, str] = {"integer": "'integer'", "float": "'real'"}
_TWO = "[0-9][0-9]"
_CLOCK = f"{_TWO}:{_TWO}:{_TWO}"
_DIGITS = "'0123456789'"
_INFINITY = "9e999"


class SQLiteDialect(Dialect):
    """See `Dialect` for what each method gives."""

    calendar_fields = {
        "hour": ("strftime('%H', {})", 0),
        "weekday": ("(strftime('%w', {}) + 6) % 7", 0),
        "month": ("strftime('%m', {})", 1),
    }
    name = "sqlite"
    double = "REAL"
    greatest = "max"
    ignores_name_case = True
    table_prefix = "main."

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        fields = []
        for position, name in enumerate(columns):
            fields.append(f"json_extract(listed.value, '$[{position}]') AS {name}")
        rows = (f"[{','.join(map(str, row))}]" for row in zip(*columns.values(), strict=True))
        # SQLite expects 25 rows of any json_each, too few to index for a join. Joining a second
        # one, of a single row, makes it expect 625.
        source = f"json_each('[0]') CROSS JOIN json_each('[{listed(rows)}]') AS listed"
        return f"SELECT {', '.join(fields)} FROM {source}"

    def spread(self, kept: str, cells: Sequence[str], source: str, first: int) -> str:
        each = f"json_each(json_array({','.join(cells)}))"
        return f"SELECT {kept}, {first} + key AS term, value AS cell FROM {source}, {each}"

    def has_type(self, column: str, *families: Family) -> str:
        names = [_TYPES[family] for family in families if family in _TYPES]
        return f"typeof({column}) IN ({', '.join(names)})"

    def trim(self, text: str) -> str:
        return f"trim({text}, char({','.join(map(str, SPACES))}))"

    def is_ascii(self, text: str) -> str:
        return f"{text} NOT GLOB '*[^ -~]*'"  # control characters take the slower way, unharmed

    def translate(self, text: str, old: str, new: str) -> str:
        first = "substr(rest, 1, 1)"
        place = f"instr({literal(old)} || {first}, {first})"
        step = f"substr(rest, 2), done || substr({literal(new)} || {first}, {place}, 1)"
        return (
            f"(WITH RECURSIVE walk (rest, done) AS (SELECT {text}, '' UNION ALL"
            f" SELECT {step} FROM walk WHERE rest <> '') SELECT done FROM walk WHERE rest = '')"
        )

    def is_fraction(self, text: str) -> str:
        before = f"rtrim({text}, {_DIGITS})"
        unsigned = f"substr({before}, 1 + ({text} GLOB '-*'))"
        is_number = f"{unsigned} <> '.' AND ltrim({unsigned}, {_DIGITS}) = '.'"
        return f"({before} GLOB '{_CLOCK}.' OR {is_number})"

    def is_moment(self, text: str) -> str:
        rest = f"substr({text}, {MOMENT_LENGTH + 1})"
        zone = (
            f"CASE WHEN {rest} GLOB '.[0-9]*' THEN ltrim(substr({rest}, 2), {_DIGITS})"
            f" ELSE {rest} END"
        )
        is_offset = f"replace({zone}, ':', '') || '00' GLOB '[-+]{_TWO}{_TWO}*'"
        return (
            f"({text} GLOB '{_TWO}{_TWO}-{_TWO}-{_TWO}[T ]{_CLOCK}*'"
            f" AND ({zone} IN ('', 'Z') OR {is_offset} AND length({zone}) IN (3, 5, 6)))"
        )

    def is_missing_real(self, real: str) -> str:
        return f"{real} IS NULL"  # NaN is stored as NULL

    def stored_real(self, column: str) -> str:
        return f"CAST({column} AS REAL)"

    def parsed_real(self, text: str) -> str:
        return (
            f"CASE WHEN {text} LIKE 'inf%' THEN {_INFINITY} WHEN {text} LIKE '-inf%'"
            f" THEN -{_INFINITY} ELSE CAST({text} AS REAL) END"
        )

    def seconds(self, text: str) -> str:
        return f"substr({text}, 1, 2) * 3600 + substr({text}, 4, 2) * 60 + substr({text}, 7)"

    def timestamp(self, column: str) -> str:
        text = f"trim({column})"
        return (
            f"CASE WHEN {self.is_moment(text)} THEN {self.in_utc(text)}"
            f" WHEN {text} IN ('infinity', '-infinity') THEN {text}"  # they sort as they should
            f" ELSE replace(datetime({text}), ' 00:00:00', '') END"
        )

    def date(self, timestamp: str) -> str:
        return f"substr({timestamp}, 1, {len('2024-01-31')})"

    def canonical_text(self, column: str) -> str:
        shortest = ""
        for digits in (15, 16):
            written = f"printf('%!.{digits}g', {column})"
            shortest += f" WHEN CAST({written} AS REAL) = {column} THEN {written}"
        fraction = f"CASE{shortest} ELSE printf('%!.17g', {column}) END"
        whole = f"CAST({column} AS INTEGER)"
        return (
            f"CASE WHEN typeof({column}) <> 'real' THEN {self.text(column)}"
            f" WHEN {column} = {whole} THEN {self.text(whole)}"
            f" ELSE lower(replace({fraction}, '.0e', 'e')) END"
        )

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        return f"datetime({moment}, -({minutes}) || ' minutes')"


DIALECT = SQLiteDialect()
