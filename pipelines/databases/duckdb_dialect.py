"""DuckDB's SQL. It settles `typeof` while planning, so branches for other types cost nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .dialect import Dialect, Family, listed
from .syntax import literal

_SPACE = r"[\pZ\t-\r\x1c-\x1f\x85]"
_TYPES: dict[Family, str] = {
    "integer": "[A-Z]*INT|U?INTEGER",
    "float": "FLOAT|DOUBLE",
    "decimal": "DECIMAL.*",
    "timestamp": "DATE|TIMESTAMP(_.*)?",
    "zoned": "TIMESTAMP WITH TIME ZONE",
    "time": "TIME(_NS)?",
    "span": "INTERVAL",
}


class DuckDBDialect(Dialect):
    """See `Dialect` for what each method gives."""

    name = "duckdb"
    double = "DOUBLE"
    ignores_name_case = True

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        fields = []
        for name, values in columns.items():
            kind = "BIGINT" if isinstance(values[0], int) else self.double
            texts = f"unnest(string_split('{listed(values)}', ','))"
            fields.append(f"CAST({texts} AS {kind}) AS {name}")
        return "SELECT " + ",\n".join(fields)

    def spread(self, kept: str, cells: Sequence[str], source: str, first: int) -> str:
        terms = f"unnest(range({first}, {first + len(cells)}))"
        return f"SELECT {kept}, {terms} AS term, unnest([{','.join(cells)}]) AS cell FROM {source}"

    def has_type(self, column: str, *families: Family) -> str:
        names = "|".join(_TYPES[family] for family in families)
        return self._matches(f"typeof({column})", f"^({names})$")

    def trim(self, text: str) -> str:
        return f"regexp_replace({text}, '^{_SPACE}+|{_SPACE}+$', '', 'g')"

    def is_ascii(self, text: str) -> str:
        return f"strlen({text}) = length({text})"

    def is_missing_real(self, real: str) -> str:
        return f"{real} IS NULL OR isnan({real})"

    def text_hash(self, text: str) -> str:
        return f"CAST('0x' || substr(md5({text}), 1, 15) AS BIGINT)"

    def stored_real(self, column: str) -> str:
        by_text = self.parsed_real(self.text(column))  # a direct cast can be off by one bit
        is_decimal = self.has_type(column, "decimal")
        return f"CASE WHEN {is_decimal} THEN {by_text} ELSE CAST({column} AS DOUBLE) END"

    def timestamp(self, column: str) -> str:
        is_plain = self.has_type(column, "timestamp")
        otherwise = super().timestamp(column)
        return f"CASE WHEN {is_plain} THEN CAST({column} AS TIMESTAMP) ELSE {otherwise} END"

    def canonical_text(self, column: str) -> str:
        text = self.text(column)
        moment = f"strftime({self.timestamp(column)}, '%Y-%m-%d %H:%M:%S.%f')"
        clock = f"strftime(DATE '2000-01-01' + CAST({text} AS TIME), '%H:%M:%S.%f')"
        is_whole = f"{self.has_type(column, 'decimal')} AND {self._matches(text, '^[^.]*[.]?0*$')}"
        return (
            f"CASE WHEN {is_whole} THEN split_part({text}, '.', 1)"
            f" WHEN {self.has_type(column, 'float', 'decimal')}"
            f" THEN {self._real_text(self.parsed_real(text))}"
            f" WHEN {self.has_type(column, 'span')} THEN {self._real_text(self.seconds(text))}"
            f" WHEN {self.has_type(column, 'timestamp', 'zoned')}"
            f" THEN regexp_replace({moment}, '( 00:00:00)?[.]000000$', '')"
            f" WHEN {self.has_type(column, 'time')} THEN replace({clock}, '.000000', '')"
            f" ELSE {text} END"
        )

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        interval = f"to_minutes(CAST({minutes} AS BIGINT))"
        return self.text(f"TRY_CAST({moment} AS TIMESTAMP) - {interval}")

    def _real_text(self, real: str) -> str:
        return (
            f"CASE WHEN isnan({real}) THEN NULL"
            f" WHEN abs({real}) < 1e30 AND {real} = trunc({real})"
            f" THEN {self.text(f'CAST({real} AS HUGEINT)')} ELSE {self.text(real)} END"
        )

    def _matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {literal(pattern)})"


DIALECT = DuckDBDialect()
