"""The SQL of MySQL and MariaDB. They cannot name a value's type, so every value is read as text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .dialect import Family, json_rows
from .glot_dialect import GlotDialect
from .syntax import literal

_TYPES: dict[Family, str] = {"float": "number"}
_NO_LIMIT = 2**63 - 1


class MySQLDialect(GlotDialect):
    """See `Dialect` for what each method gives."""

    integer = "SIGNED"
    ignores_name_case = True
    most_named_queries = 64
    types = _TYPES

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
        """Text has a character set. Of the other types, only times are written with a colon."""
        is_number = self._matches(self.text(column), "^[-0-9.]+(e.*)?$")
        return f"CASE WHEN charset({column}) = 'binary' AND {is_number} THEN 'number' END"

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        fields = []
        for position, (name, values) in enumerate(columns.items()):
            kind = "BIGINT" if isinstance(values[0], int) else self.double
            fields.append(f"{name} {kind} PATH '$[{position}]'")
        rows = f"JSON_TABLE('{json_rows(columns)}', '$[*]' COLUMNS ({', '.join(fields)}))"
        return f"SELECT * FROM {rows} AS listed"

    def is_missing_real(self, real: str) -> str:
        return f"{real} IS NULL"  # there is no NaN

    def timestamp(self, column: str) -> str:
        return f"CAST({self.text(column)} AS DATETIME(6))"

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        return self.text(f"CAST({moment} AS DATETIME) - INTERVAL ({minutes}) MINUTE")

    def _matches(self, text: str, pattern: str) -> str:
        return f"{text} REGEXP {self.literal(pattern)}"


DIALECT = MySQLDialect("mysql")
