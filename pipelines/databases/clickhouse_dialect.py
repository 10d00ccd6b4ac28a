"""ClickHouse's SQL. It settles `toTypeName` while planning, so other types' branches are free."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from .dialect import Family, listed
from .loop_dialect import LOG_OF_ZERO, LoopDialect, short_list

_TYPES: dict[Family, str] = {
    "integer": "U?Int[0-9]+",
    "float": "B?Float[0-9]+",
    "decimal": "Decimal.*",
    "timestamp": "Date.*",
}


class ClickHouseDialect(LoopDialect):
    """See `Dialect` for what each method gives."""

    calendar_fields = {
        "hour": ("toHour({})", 0),
        "weekday": ("toDayOfWeek({})", 1),
        "month": ("toMonth({})", 1),
    }
    double = "Nullable(Float64)"
    integer = "Nullable(Int64)"
    most_cases = None  # `transform` uses a hash table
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

    def by_type(self, cases: Mapping[str, str], otherwise: str) -> str:
        """Only `if` drops the branch that a constant rules out, even one that is not valid."""
        for test, value in reversed(list(cases.items())):
            otherwise = f"if({test}, {value}, {otherwise})"
        return otherwise

    def checked(self, parsed: str, means_null: str, problem: str) -> str:
        """Parsing itself must not fail, as it may be tried on rows that a CASE sends elsewhere."""
        is_wrong = f"isNull({parsed}) AND NOT ifNull({means_null}, 1)"
        return f"if(throwIf({is_wrong}, {self.literal(problem)}), NULL, {parsed})"

    def code(self, text: str, codes: Mapping[str, int]) -> str:
        texts = listed(map(self.literal, codes))
        found = f"transform({text}, [{texts}], [{listed(codes.values())}], -1)"
        return f"nullif({found}, -1)"

    def exp(self, real: str) -> str:
        """`exp` and `log` are approximations, but `exp2` and `log1p` are not."""
        return f"exp2(({real}) * {math.log2(math.e)})"

    def array(self, values: Sequence[float]) -> str:
        return f"JSONExtract('[{short_list(values)}]', 'Array(Float64)')"

    def element(self, array: str, place: str) -> str:
        return f"{array}[{place} + 1]"

    def each(self, index: str, count: str, body: str) -> str:
        """`arrayMap` would hold a copy of each array that the body reads for every index."""
        grown = f"arrayPushBack({index}_done, assumeNotNull({body}))"
        return (
            f"arrayFold(({index}_done, {index}) -> {grown}, {_range(count)}, emptyArrayFloat64())"
        )

    def fold(self, index: str, count: str, start: str, total: str, body: str) -> str:
        return f"arrayFold(({total}, {index}) -> assumeNotNull({body}), {_range(count)}, {start})"

    def log_sum(self, array: str) -> str:
        added = f"assumeNotNull({self._log_add('so_far', 'one_log')})"
        return f"arrayFold((so_far, one_log) -> {added}, {array}, {LOG_OF_ZERO})"

    def translate(self, text: str, old: str, new: str) -> str:
        return f"translateUTF8(toValidUTF8({text}), {self.literal(old)}, {self.literal(new)})"

    def text_hash(self, text: str) -> str:
        return f"toInt64(bitShiftRight(halfMD5({text}), 4))"

    def stored_real(self, column: str) -> str:
        by_text = self.parsed_real(self.text(column))  # a direct cast can be off by one bit
        return self.by_type({self.has_type(column, "decimal"): by_text}, f"toFloat64({column})")

    def parsed_real(self, text: str) -> str:
        """Only the parser of JSON always gives the nearest float."""
        return f"coalesce(JSONExtract({text}, '{self.double}'), toFloat64OrNull({text}))"

    def timestamp(self, column: str) -> str:
        text = self.text(column)
        is_instant = f"toTypeName({column}) LIKE '%DateTime%'"
        # Its own text would be in the column's time zone. This cast is valid for any type.
        instant = f"accurateCastOrNull({column}, 'DateTime64(6, \\'UTC\\')')"
        parsed = f"parseDateTime64BestEffortOrNull(trim({text}), 6, 'UTC')"
        return f"if({is_instant}, {instant}, {parsed})"

    def date(self, timestamp: str) -> str:
        return f"toDate32({timestamp})"

    def minutes_earlier(self, moment: str, minutes: str) -> str:
        return self.text(f"subtractMinutes(toDateTime64OrNull({moment}, 0, 'UTC'), {minutes})")

    def _matches(self, text: str, pattern: str) -> str:
        return f"match({text}, {self.literal(pattern)})"


def _range(count: str) -> str:
    return f"range(toUInt32({count}))"


DIALECT = ClickHouseDialect("clickhouse")
