"""The SQL of MySQL and MariaDB. They cannot name a value's type, so every value is read as text."""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from .dialect import ENDS_IN_ZONE, Family, json_rows
from .glot_dialect import GlotDialect
from .syntax import literal

_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$"
_NO_LIMIT = 2**63 - 1


class MySQLDialect(GlotDialect):
    """See `Dialect` for what each method gives."""

    calendar_fields = {
        "hour": ("hour({})", 0),
        "weekday": ("weekday({})", 0),
        "month": ("month({})", 1),
    }
    integer = "SIGNED"
    ignores_name_case = True
    most_named_queries = 64
    most_summed_out = 64  # MariaDB ran a chain of 80 such queries, and hung up on one of 110

    def literal(self, text: str) -> str:
        """A string that means the same whatever sql_mode says of backslashes."""
        if "\\" in text or "\0" in text:
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return literal(text)

    def text(self, value: str) -> str:
        """The usual collations take `a`, `A` and `á` for the same."""
        return f"CAST({value} AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_bin"

    def kept_apart(self, query: str) -> str:
        """A query with a LIMIT is not merged into those that read it."""
        return f"(\n{query}\nLIMIT {_NO_LIMIT}\n)"

    def type_name(self, column: str) -> str:
        """Only text has a character set."""
        return f"charset({column})"

    def has_type(self, column: str, *families: Family) -> str:
        """Tells only floats that are written with an exponent: other values' text will do."""
        if "float" not in families:
            return "FALSE"
        has_exponent = self._matches(self.text(column), "^[-0-9.]+e")
        return f"{self.type_name(column)} = 'binary' AND {has_exponent}"

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        fields = []
        for position, (name, values) in enumerate(columns.items()):
            kind = "BIGINT" if isinstance(values[0], int) else self.double
            fields.append(f"{name} {kind} PATH '$[{position}]'")
        rows = f"JSON_TABLE('{json_rows(columns)}', '$[*]' COLUMNS ({', '.join(fields)}))"
        return f"SELECT * FROM {rows} AS listed"

    def code_table(self, codes: Mapping[str, int]) -> str:
        longest = max(map(len, codes))
        spelling = f"spelling VARCHAR({longest}) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"
        columns = f"COLUMNS ({spelling} PATH '$[0]', code INTEGER PATH '$[1]')"
        rows = self.literal(json.dumps(list(codes.items()), ensure_ascii=False))
        return f"SELECT * FROM JSON_TABLE({rows}, '$[*]' {columns}) AS listed"

    def joined(self, *texts: str) -> str:
        return f"concat({', '.join(texts)})"

    def is_missing_real(self, real: str) -> str:
        return f"{real} IS NULL"  # there is no NaN

    def parsed_real(self, text: str) -> str:
        """A cast alone would take any text for zero. There are no infinities."""
        largest = self.number(sys.float_info.max)
        return (
            f"CASE WHEN {self._matches(text, _NUMBER)} THEN CAST({text} AS DOUBLE)"
            f" WHEN {text} IN ('inf', '+inf', 'infinity') THEN {largest}"
            f" WHEN {text} IN ('-inf', '-infinity') THEN -{largest} END"
        )

    def checked(self, parsed: str, means_null: str, problem: str) -> str:
        """A query cannot raise an error, but one for an overflow quotes its expression."""
        overflow = f"exp(length({self.literal(problem)}) * 1000 + ({means_null}))"
        is_wrong = f"CASE WHEN ({parsed}) IS NULL AND NOT {means_null} THEN {overflow} END"
        return f"CASE WHEN ({is_wrong}) IS NULL THEN {parsed} END"

    def timestamp(self, column: str) -> str:
        text = f"trim({self.text(column)})"
        has_zone = self._matches(text, ENDS_IN_ZONE)
        in_utc = f"CASE WHEN {has_zone} THEN {self.in_utc(text)} ELSE {text} END"
        return f"CAST({in_utc} AS DATETIME(6))"

    def translate(self, text: str, old: str, new: str) -> str:
        """There is no such function. No character of `new` may be in `old`."""
        originals = defaultdict(list)
        for character, replacement in zip(old, new, strict=True):
            originals[replacement].append(character)
        for replacement, characters in originals.items():
            if len(characters) > 1:  # one call for all keeps the expression shallow
                pattern = self.literal(f"[{''.join(characters)}]")
                text = f"regexp_replace({text}, {pattern}, {self.literal(replacement)})"
            else:
                original = self.literal(characters[0])
                text = f"replace({text}, {original}, {self.literal(replacement)})"
        return text

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        return self.text(f"CAST({moment} AS DATETIME) - INTERVAL ({minutes}) MINUTE")

    def _matches(self, text: str, pattern: str) -> str:
        return f"{text} REGEXP {self.literal(pattern)}"


DIALECT = MySQLDialect("mysql")
