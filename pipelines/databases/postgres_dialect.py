"""PostgreSQL's SQL. It checks the types of every branch, so values are cast by way of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .dialect import SPACES, Dialect, Family, listed
from .syntax import literal

_SPACES = "".join(f"\\u{code:04x}" for code in SPACES)
_TYPES: dict[Family, str] = {
    "integer": "int2,int4,int8",
    "float": "float4,float8",
    "decimal": "numeric,money",
    "timestamp": "date,timestamp",
    "zoned": "timestamptz",
    "time": "time",
    "span": "interval",
}


def postgres_literal(text: str) -> str:
    """A string that means the same whatever standard_conforming_strings says."""
    if "\\" not in text:
        return literal(text)
    return "E" + literal(text.replace("\\", "\\\\"))


class PostgresDialect(Dialect):
    """See `Dialect` for what each method gives."""

    name = "postgres"
    real_literal = "CAST({} AS DOUBLE PRECISION)"
    max_name_bytes = 63

    def literal(self, text: str) -> str:
        return postgres_literal(text)

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        fields = []
        for name, values in columns.items():
            kind = "BIGINT" if isinstance(values[0], int) else self.double
            fields.append(f"unnest(CAST('{{{listed(values)}}}' AS {kind}[])) AS {name}")
        return "SELECT " + ",\n".join(fields)

    def spread(self, kept: str, cells: Sequence[str], source: str, first: int) -> str:
        terms = f"generate_series({first}, {first + len(cells) - 1})"
        array = f"ARRAY[{','.join(cells)}]"
        return f"SELECT {kept}, {terms} AS term, unnest({array}) AS cell FROM {source}"

    def has_type(self, column: str, *families: Family) -> str:
        names = ",".join(_TYPES[family] for family in families)
        return f"pg_typeof({column}) = ANY ('{{{names}}}'::regtype[])"

    def trim(self, text: str) -> str:
        return f"btrim({text}, E'{_SPACES}')"

    def is_ascii(self, text: str) -> str:
        return f"octet_length({text}) = length({text})"

    def lower_ascii(self, text: str) -> str:
        return f'lower({text} COLLATE "C")'

    def is_missing_real(self, real: str) -> str:
        return f"{real} IS NULL OR {real} = 'NaN'"

    def text_hash(self, text: str) -> str:
        return f"CAST(CAST('x' || substr(md5({text}), 1, 15) AS BIT(60)) AS BIGINT)"

    def stored_real(self, column: str) -> str:
        single = self.parsed_real(f"CAST({self.text(column)} AS REAL)")
        return (
            f"CASE WHEN pg_typeof({column}) = 'float4'::regtype THEN {single}"
            f" ELSE {self.parsed_real(self._digits(column))} END"
        )

    def canonical_text(self, column: str) -> str:
        text = self.text(column)
        digits = self._digits(column)
        moment = f"coalesce(to_char({self.timestamp(column)}, 'YYYY-MM-DD HH24:MI:SS.US'), {text})"
        clock = f"to_char(CAST({text} AS INTERVAL), 'HH24:MI:SS.US')"
        is_whole = f"{self.has_type(column, 'decimal')} AND {digits} ~ '^[-0-9]*[.]?0*$'"
        return (
            f"CASE WHEN {is_whole} THEN split_part({digits}, '.', 1)"
            f" WHEN {self.has_type(column, 'float', 'decimal')}"
            f" THEN {self._real_text(self.parsed_real(digits))}"
            f" WHEN {self.has_type(column, 'span')} THEN {self._real_text(self.seconds(text))}"
            f" WHEN {self.has_type(column, 'timestamp', 'zoned')}"
            f" THEN regexp_replace({moment}, '( 00:00:00)?[.]000000$', '')"
            f" WHEN {self.has_type(column, 'time')} THEN replace({clock}, '.000000', '')"
            f" ELSE {text} END"
        )

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        moved = f"CAST({moment} AS TIMESTAMP) - make_interval(mins => CAST({minutes} AS INTEGER))"
        return f"to_char({moved}, 'YYYY-MM-DD HH24:MI:SS')"

    def _digits(self, column: str) -> str:
        """A number as text, without the signs that money is written with."""
        text = self.text(column)
        amount = self.text(f"CAST(CAST({text} AS MONEY) AS NUMERIC)")
        return f"CASE WHEN pg_typeof({column}) = 'money'::regtype THEN {amount} ELSE {text} END"

    def _real_text(self, real: str) -> str:
        return (
            f"CASE WHEN abs({real}) < 9e18 AND {real} = trunc({real})"
            f" THEN {self.text(f'CAST({real} AS BIGINT)')}"
            f" ELSE nullif(replace({self.text(real)}, 'Infinity', 'inf'), 'NaN') END"
        )

    def _matches(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.literal(pattern)}"


DIALECT = PostgresDialect()
