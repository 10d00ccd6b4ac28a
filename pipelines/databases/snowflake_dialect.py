"""Snowflake's SQL. Only a VARIANT tells its type, and can be cast to any other."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .dialect import ENDS_IN_ZONE, SPACES, Family, json_rows
from .glot_dialect import GlotDialect

_TYPES: dict[Family, str] = {
    "integer": "INTEGER",
    "float": "DOUBLE",
    "decimal": "DECIMAL",
    "timestamp": "DATE|TIMESTAMP_NTZ",
    "zoned": "TIMESTAMP_L?TZ",
}


class SnowflakeDialect(GlotDialect):
    """See `Dialect` for what each method gives."""

    calendar_fields = {
        "hour": ("hour({})", 0),
        "weekday": ("dayofweekiso({})", 1),
        "month": ("month({})", 1),
    }
    space = f"[{''.join(map(chr, SPACES))}]"  # its patterns have no escapes for code points
    types = _TYPES

    def type_name(self, column: str) -> str:
        return f"typeof(to_variant({column}))"

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        fields = []
        for position, (name, values) in enumerate(columns.items()):
            kind = "BIGINT" if isinstance(values[0], int) else self.double
            fields.append(f"CAST(listed.value[{position}] AS {kind}) AS {name}")
        rows = f"TABLE(flatten(input => parse_json('{json_rows(columns)}'))) AS listed"
        return f"SELECT {', '.join(fields)} FROM {rows}"

    def is_ascii(self, text: str) -> str:
        return f"NOT {self._matches(text, '[^ -~]')}"  # control characters take the slower way

    def is_missing_real(self, real: str) -> str:
        return f"{real} IS NULL OR {real} = CAST('NaN' AS DOUBLE)"

    def text_hash(self, text: str) -> str:
        return f"CAST(translate(substr(md5({text}), 1, 18), 'abcdef', '012345') AS BIGINT)"

    def stored_real(self, column: str) -> str:
        """The text of a float would lack some of its digits."""
        return f"CAST(to_variant({column}) AS DOUBLE)"

    def timestamp(self, column: str) -> str:
        value = f"to_variant({column})"
        has_zone = self._matches(self.text(column), ENDS_IN_ZONE)
        in_utc = f"convert_timezone('UTC', CAST({value} AS TIMESTAMP_TZ))"
        return (
            f"CASE WHEN {self.has_type(column, 'zoned')} OR {has_zone}"
            f" THEN CAST({in_utc} AS TIMESTAMP_NTZ) ELSE CAST({value} AS TIMESTAMP_NTZ) END"
        )

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        moved = f"dateadd(minute, -({minutes}), TRY_CAST({moment} AS TIMESTAMP_NTZ))"
        return f"to_char({moved}, 'YYYY-MM-DD HH24:MI:SS')"

    def _moment_text(self, column: str) -> str:
        return f"to_char({self.timestamp(column)}, 'YYYY-MM-DD HH24:MI:SS.FF6')"

    def _matches(self, text: str, pattern: str) -> str:
        """`regexp_like` would have to match all of the text."""
        return f"(regexp_instr({text}, {self.literal(pattern)}) > 0)"


DIALECT = SnowflakeDialect("snowflake")
