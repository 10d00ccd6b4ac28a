"""ClickHouse's SQL. It settles `toTypeName` while planning, so other types' branches are free."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .dialect import Family, listed
from .glot_dialect import GlotDialect

_TYPES: dict[Family, str] = {
    "integer": "U?Int[0-9]+",
    "float": "B?Float[0-9]+",
    "decimal": "Decimal.*",
    "timestamp": "Date.*",
}


class ClickHouseDialect(GlotDialect):
    """See `Dialect` for what each method gives."""

    double = "Nullable(Float64)"
    types = _TYPES

    def quote(self, name: str) -> str:
        """A backslash escapes in names too."""
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    def text(self, value: str) -> str:
        return f"CAST({value} AS Nullable(String))"

    def type_name(self, column: str) -> str:
        return self._without(f"toTypeName({column})", r"^(LowCardinality\()?(Nullable\()?|\)+$")

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        arrays = []
        for name, values in columns.items():
            kind = "Int64" if isinstance(values[0], int) else "Float64"
            arrays.append(f"JSONExtract('[{listed(values)}]', 'Array({kind})') AS {name}")
        return f"SELECT {', '.join(columns)} FROM (SELECT 1) ARRAY JOIN " + ",\n".join(arrays)

    def spread(self, kept: str, cells: Sequence[str], source: str, first: int) -> str:
        terms = f"range({first}, {first + len(cells)}) AS term"
        array = f"CAST([{','.join(cells)}] AS Array(Nullable(Int64))) AS cell"
        return f"SELECT {kept}, term, cell FROM {source} ARRAY JOIN {terms}, {array}"

    def translate(self, text: str, old: str, new: str) -> str:
        return f"translateUTF8(toValidUTF8({text}), {self.literal(old)}, {self.literal(new)})"

    def text_hash(self, text: str) -> str:
        return f"toInt64(bitShiftRight(halfMD5({text}), 4))"

    def stored_real(self, column: str) -> str:
        by_text = self.parsed_real(self.text(column))  # a direct cast can be off by one bit
        is_decimal = self.has_type(column, "decimal")
        return f"CASE WHEN {is_decimal} THEN {by_text} ELSE toFloat64({column}) END"

    def parsed_real(self, text: str) -> str:
        """Only the parser of JSON always gives the nearest float."""
        return f"coalesce(JSONExtract({text}, '{self.double}'), toFloat64({text}))"

    def timestamp(self, column: str) -> str:
        text = self.text(column)
        is_instant = f"toTypeName({column}) LIKE '%DateTime%'"
        # Its own text would be in the column's time zone. This cast is valid for any type.
        instant = f"accurateCastOrNull({column}, 'DateTime64(6, \\'UTC\\')')"
        parsed = f"parseDateTime64BestEffort({self.trim(text)}, 6, 'UTC')"
        return f"if({is_instant}, {instant}, {parsed})"

    def date(self, timestamp: str) -> str:
        return f"toDate32({timestamp})"

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        return self.text(f"subtractMinutes(toDateTime64OrNull({moment}, 0, 'UTC'), {minutes})")

    def _matches(self, text: str, pattern: str) -> str:
        return f"match({text}, {self.literal(pattern)})"


DIALECT = ClickHouseDialect("clickhouse")
