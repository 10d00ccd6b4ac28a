"""The SQL of Spark and Databricks. Casts that some type forbids are made by way of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .dialect import ENDS_IN_ZONE, Family, listed
from .loop_dialect import LOG_OF_ZERO, LoopDialect, short_list
from .syntax import split_table_name

_TYPES: dict[Family, str] = {
    "integer": "[a-z]*int",
    "float": "float|double",
    "decimal": "decimal.*",
    "timestamp": "date|timestamp_ntz",
    "zoned": "timestamp",
}
_IN_UTC = "map('timeZone', 'UTC', 'timestampFormat', 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
_POSITIONAL = "E(-[1-4]|[0-9]|1[0-5])$"  # the exponents that Python does without
_VARIABLE = "${"  # Spark replaces ${name} anywhere in a query, before it parses it


class SparkDialect(LoopDialect):
    """See `Dialect` for what each method gives."""

    calendar_fields = {
        "hour": ("hour({})", 0),
        "weekday": ("weekday({})", 0),
        "month": ("month({})", 1),
    }
    ignores_name_case = True
    types = _TYPES

    def quote(self, name: str) -> str:
        return self._guarded(super().quote(name))

    def quote_table(self, name: str) -> str:
        return self._guarded(".".join(map(super().quote, split_table_name(name))))

    def column(self, relation: str, name: str) -> str:
        return self._guarded(f"{relation}.{super().quote(name)}")

    def literal(self, text: str) -> str:
        return super().literal(text).replace(_VARIABLE, "$\\{")

    def type_name(self, column: str) -> str:
        return f"typeof({column})"

    def stored_real(self, column: str) -> str:
        """The text of a float32 is its short decimal, which is another float64."""
        single = f"CAST(CAST({self.text(column)} AS FLOAT) AS DOUBLE)"
        return self.by_type({f"typeof({column}) = 'float'": single}, super().stored_real(column))

    def numbers(self, columns: Mapping[str, Sequence[float]]) -> str:
        arrays = []
        for values in columns.values():
            kind = "BIGINT" if isinstance(values[0], int) else self.double
            arrays.append(f"CAST(split('{listed(values)}', ',') AS ARRAY<{kind}>)")
        zipped = ",\n".join(arrays)
        return f"SELECT * FROM inline(arrays_zip({zipped})) AS listed ({', '.join(columns)})"

    def spread(self, kept: str, cells: Sequence[str], source: str, first: int) -> str:
        each = f"LATERAL VIEW posexplode(array({','.join(cells)})) listed AS place, cell"
        return f"SELECT {kept}, {first} + place AS term, cell FROM {source} {each}"

    def extended(self, source: str, columns: Mapping[str, str]) -> str:
        """Spark would copy a plain column's expression into the loops that read it."""
        values = ",\n  ".join(columns.values())
        added = f"inline(array(struct(\n  {values}\n))) added AS {', '.join(columns)}"
        return f"SELECT * FROM {source} LATERAL VIEW {added}"

    def array(self, values: Sequence[float]) -> str:
        return f"CAST(split('{short_list(values)}', ',') AS ARRAY<DOUBLE>)"

    def element(self, array: str, place: str) -> str:
        return f"{array}[{place}]"

    def each(self, index: str, count: str, body: str) -> str:
        return f"transform(array_repeat(0, {count}), ({index}_zero, {index}) -> {body})"

    def fold(self, index: str, count: str, start: str, total: str, body: str) -> str:
        return f"aggregate({self.each(index, count, index)}, {start}, ({total}, {index}) -> {body})"

    def log_sum(self, array: str) -> str:
        added = self._log_add("so_far", "one_log")
        return f"aggregate({array}, {LOG_OF_ZERO}, (so_far, one_log) -> {added})"

    def timestamp(self, column: str) -> str:
        text = self.text(column)
        with_zone = self._instant_text(f"CAST({text} AS TIMESTAMP)")
        in_utc = (
            f"CASE WHEN {self.has_type(column, 'zoned')} THEN {self._instant_text(column)}"
            f" WHEN {self._matches(text, ENDS_IN_ZONE)} THEN {with_zone} ELSE {text} END"
        )
        return f"CAST({in_utc} AS TIMESTAMP_NTZ)"

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        interval = f"make_dt_interval(0, 0, CAST({minutes} AS INTEGER))"
        return self.text(f"try_cast({moment} AS TIMESTAMP_NTZ) - {interval}")

    def _guarded(self, identifier: str) -> str:
        """Names have no escapes, so one that looks like a variable is written as a string."""
        return f"IDENTIFIER({self.literal(identifier)})" if _VARIABLE in identifier else identifier

    def _instant_text(self, instant: str) -> str:
        """A cast would use the session's time zone, in which an hour may come twice."""
        return f"get_json_object(to_json(named_struct('t', {instant}), {_IN_UTC}), '$.t')"

    def _fraction_text(self, column: str) -> str:
        """Java writes 1.0E-5, 1.23456785E7 and Infinity."""
        text = self.text(column)
        positional = self.text(f"CAST({text} AS DECIMAL(38, 21))")
        small = f"replace(replace(lower({text}), '.0e', 'e'), 'infinity', 'inf')"
        return f"CASE WHEN {self._matches(text, _POSITIONAL)} THEN {positional} ELSE {small} END"


DIALECT = SparkDialect("spark")
DATABRICKS = SparkDialect("databricks")
