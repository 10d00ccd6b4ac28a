"""The SQL that counting inside a database needs beyond its dialect, exact to the bit."""

from __future__ import annotations

import json
from bisect import bisect_left
from collections.abc import Mapping, Sequence

from tan_core.errors import TanError
from tan_core.schema import Variable

from .dialect import Dialect

MANTISSA_BITS = 52
MAGNITUDE = 2**63 - 1  # all the bits of a float but its sign
INFINITY_BITS = 0x7FF << MANTISSA_BITS
LARGEST_INT32 = 2**31 - 1
INLINE_VALUES = 32  # a CASE tries its values one by one, so longer lists are looked up


class Pushdown:
    """Methods take expressions and give one. What is written here is left to SQLGlot."""

    # Ends a subquery whose columns must be computed once, and not again in each use of them.
    fence = ""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect

    def real(self, number: str) -> str:
        """An integer or a float as a float64."""
        return f"CAST({number} AS {self.dialect.double})"

    def whole(self, number: str) -> str:
        """A whole number as an int64."""
        return f"CAST({number} AS BIGINT)"

    def narrow(self, whole: str, limit: int) -> str:
        """A number from 0 to below `limit`, never NULL, in the type that is quickest to group."""
        return whole

    def bin(self, variable: Variable, real: str) -> str | None:
        """`Variable.bin_code` of a float, if there is a quicker way than a CASE."""
        return None

    def bit_and(self, whole: str, mask: int) -> str:
        """Of two's complement integers."""
        return self.dialect.written("(({0}) & ({1}))", whole, str(mask))

    def quotient(self, whole: str, divisor: str) -> str:
        """Of two integers that are not negative, without the remainder."""
        return self.dialect.written("(({0}) // ({1}))", whole, divisor)

    def order_key(self, real: str) -> str:
        """A float's bits as an integer that sorts as the floats do, as in `tan_core.sketch`.
        NULL for NaN."""
        magnitude = self._magnitude_bits(real)
        return (
            f"CASE WHEN {self.dialect.is_missing_real(real)} THEN NULL"
            f" WHEN {real} < 0 THEN -1 - {magnitude} ELSE {magnitude} END"
        )

    def _magnitude_bits(self, real: str) -> str:
        """By arithmetic, for engines that cannot show a float's bits."""
        size = f"abs({real})"
        two = self.real("2")
        # The margin keeps a rounded logarithm from falling short. It may overshoot by one, and
        # then `scaled` is just below 1, where the second form of the mantissa is the lesser.
        exponent = f"least(floor(ln({size}) / ln({two}) + 1e-9), 1023)"
        scaled = f"({size} / power({two}, {exponent}))"
        mantissa = self.whole(f"least({scaled}, {scaled} * 2 - 1) * {2**MANTISSA_BITS}")
        subnormal = self.whole(f"{size} * power({two}, 537) * power({two}, 537)")
        return (
            f"CASE WHEN {size} < power({two}, -1022) THEN {subnormal}"
            f" WHEN {size} > {self.real(repr(1.7976931348623157e308))} THEN {INFINITY_BITS}"
            f" ELSE {self.whole(f'{exponent} + 1022')} * {2**MANTISSA_BITS} + {mantissa} END"
        )

    def seconds(self, timestamp: str) -> str:
        """From 1970 to a timestamp in UTC, as the float nearest to its microseconds."""
        return f"({self.real(self._microseconds(timestamp))} / 1e6)"

    def _microseconds(self, timestamp: str) -> str:
        return f"epoch_us({timestamp})"

    def digest(self, text: str) -> str:
        """The first 15 hexadecimal digits of a text's MD5, as an integer."""
        return self.dialect.text_hash(text)

    def matches(self, text: str, pattern: str) -> str:
        """Whether a text matches a pattern that is anchored at both ends."""
        return self.dialect.written("regexp_matches({0}, {1})", text, self.dialect.literal(pattern))

    def choose(self, code: str, numbers: Sequence[int]) -> str:
        """The number at a position, counted from 0."""
        return f"[{','.join(map(str, numbers))}][{code} + 1]"

    def code(self, text: str, codes: Mapping[str, int], otherwise: int) -> str:
        """The code of a text that is not NULL."""
        if not codes:
            return str(otherwise)
        found = self._looked_up if len(codes) > INLINE_VALUES else self.dialect.code
        return f"coalesce({found(text, codes)}, {otherwise})"

    def _looked_up(self, text: str, codes: Mapping[str, int]) -> str:
        return self.dialect.code(text, codes)

    def count_keys(
        self, rows: str, keys: Sequence[str], span: int, group: str, groups: int, weight: str | None
    ) -> str:
        """A query that counts each of several keys, all below `span`, in each group of the rows.

        It gives `n` for each `packed`, which numbers the groups, then the keys, then their values.
        """
        limit = groups * len(keys) * span
        first = f"{self.whole(group) if limit > LARGEST_INT32 else group} * {len(keys) * span}"
        based = f"SELECT *, {self.narrow(first, limit)} AS base FROM ({rows}) AS keyed{self.fence}"
        packed = []
        for position, key in enumerate(keys):
            packed.append("\n  " + self.narrow(f"base + {position * span} + {key}", limit))
        spread = self.each([weight] if weight else [], packed, "packed", based)
        total = f"sum({weight})" if weight else "count(*)"
        return f"SELECT packed, {total} AS n\nFROM ({spread}) AS each_key GROUP BY packed"

    def each(self, kept: Sequence[str], numbers: Sequence[str], name: str, rows: str) -> str:
        """A query that turns each of the `rows` into one for each number, in the column `name`."""
        columns = ", ".join([*kept, f"{self._unnested(', '.join(numbers))} AS {name}"])
        return f"SELECT {columns} FROM ({rows}) AS spread"

    def _unnested(self, numbers: str) -> str:
        return f"unnest([{numbers}])"


class DuckDBPushdown(Pushdown):
    """See `Pushdown` for what each method gives."""

    def _magnitude_bits(self, real: str) -> str:
        return f"CAST(CAST(abs({real}) AS BIT) AS BIGINT)"

    def _looked_up(self, text: str, codes: Mapping[str, int]) -> str:
        values = ",".join(map(self.dialect.literal, codes))
        position = f"enum_code(TRY_CAST({text} AS ENUM({values})))"
        return self.choose(f"CAST({position} AS INTEGER)", list(codes.values()))


class PostgresPushdown(Pushdown):
    """See `Pushdown` for what each method gives."""

    fence = " OFFSET 0"

    def quotient(self, whole: str, divisor: str) -> str:
        return f"(({whole}) / ({divisor}))"

    def _magnitude_bits(self, real: str) -> str:
        return self.whole(f"CAST('x' || encode(float8send(abs({real})), 'hex') AS BIT(64))")

    def seconds(self, timestamp: str) -> str:
        return self.real(f"extract(epoch FROM {timestamp})")

    def choose(self, code: str, numbers: Sequence[int]) -> str:
        return f"(CAST('{{{','.join(map(str, numbers))}}}' AS BIGINT[]))[{code} + 1]"

    def _looked_up(self, text: str, codes: Mapping[str, int]) -> str:
        table = self.dialect.literal(json.dumps(codes, ensure_ascii=False))
        return f"CAST(CAST({table} AS jsonb) ->> {text} AS INTEGER)"

    def _unnested(self, numbers: str) -> str:
        return f"unnest(ARRAY[{numbers}])"


class ClickHousePushdown(Pushdown):
    """See `Pushdown` for what each method gives. Its casts refuse NULL, unlike its functions."""

    longest_array = 2**16
    most_array_cells = 2**24  # of 8 bytes each, on each of its threads

    def real(self, number: str) -> str:
        return f"toFloat64({number})"

    def whole(self, number: str) -> str:
        return f"toInt64({number})"

    def bit_and(self, whole: str, mask: int) -> str:
        return f"bitAnd({whole}, toInt64({mask}))"

    def quotient(self, whole: str, divisor: str) -> str:
        return f"intDiv({whole}, {divisor})"

    def narrow(self, whole: str, limit: int) -> str:
        bits = next(bits for bits in (8, 16, 32, 64) if limit <= 2**bits)
        return f"toUInt{bits}(assumeNotNull({whole}))"

    def bin(self, variable: Variable, real: str) -> str | None:
        """A sum of comparisons, since a CASE would filter the rows again for each branch."""
        edges = variable.edges or ()
        if len(edges) > INLINE_VALUES * 2:
            return None
        real = f"ifNull({real}, nan)"
        terms = [f"isNaN({real}) * {variable.null_code if variable.has_null else 0}"]
        terms += [f"({real} > {self.dialect.number(edge)})" for edge in edges]
        for stored, code in variable.float32_codes.items():
            moved = code - bisect_left(edges, stored)
            terms.append(f"({real} = {self.dialect.number(stored)}) * {moved}")
        return " + ".join(terms)

    def order_key(self, real: str) -> str:
        """Adding zero turns -0.0 into 0.0."""
        bits = f"reinterpretAsInt64({real} + 0)"
        key = f"bitXor({bits}, toInt64({real} < 0) * {MAGNITUDE})"
        return f"if(isNaN({real}), NULL, toInt64({key}))"

    def _microseconds(self, timestamp: str) -> str:
        return f"toUnixTimestamp64Micro({timestamp})"

    def code(self, text: str, codes: Mapping[str, int], otherwise: int) -> str:
        if not codes:
            return str(otherwise)
        values = ",".join(map(self.dialect.literal, codes))
        return f"transform({text}, [{values}], {list(codes.values())}, {otherwise})"

    def count_keys(
        self, rows: str, keys: Sequence[str], span: int, group: str, groups: int, weight: str | None
    ) -> str:
        """In a plain array for each key, twice as fast as a hash table, if they fit in memory."""
        if span > self.longest_array or groups * len(keys) * span > self.most_array_cells:
            return super().count_keys(rows, keys, span, group, groups, weight)
        arrays = []
        for key in keys:
            place = self.narrow(key, span)
            if weight:
                arrays.append(f"sumResample(0, {span}, 1)(assumeNotNull({weight}), {place})")
            else:
                arrays.append(f"countResample(0, {span}, 1)({place})")
        listed = ",\n  ".join(arrays)
        counted = f"SELECT {group}, arrayConcat({listed}) AS counts FROM ({rows}) GROUP BY {group}"
        return (
            f"SELECT {group} * {len(keys) * span} + slot - 1 AS packed, n\nFROM ({counted})"
            " ARRAY JOIN counts AS n, arrayEnumerate(counts) AS slot WHERE n > 0"
        )

    def _unnested(self, numbers: str) -> str:
        return f"arrayJoin([{numbers}])"


class SparkPushdown(Pushdown):
    """See `Pushdown` for what each method gives."""

    def _microseconds(self, timestamp: str) -> str:
        return f"timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {timestamp})"

    def choose(self, code: str, numbers: Sequence[int]) -> str:
        return f"array({','.join(map(str, numbers))})[{code}]"

    def _looked_up(self, text: str, codes: Mapping[str, int]) -> str:
        pairs = ",".join(f"{self.dialect.literal(value)},{code}" for value, code in codes.items())
        return f"try_element_at(map({pairs}), {text})"

    def _unnested(self, numbers: str) -> str:
        return f"explode(array({numbers}))"


class SnowflakePushdown(Pushdown):
    """See `Pushdown` for what each method gives."""

    def quotient(self, whole: str, divisor: str) -> str:
        return self.whole(f"(({whole}) - ({whole}) % ({divisor})) / ({divisor})")

    def _microseconds(self, timestamp: str) -> str:
        return f"date_part(epoch_microsecond, {timestamp})"

    def digest(self, text: str) -> str:
        """Digit by digit, which its emulator can do too."""
        terms = []
        for place in range(1, 16):
            digit = f"position(substr(md5({text}), {place}, 1) IN '123456789abcdef')"
            terms.append(f"{self.whole(digit)} * {16 ** (15 - place)}")
        return f"({' + '.join(terms)})"

    def choose(self, code: str, numbers: Sequence[int]) -> str:
        """From a string of numbers of one width, which is quicker than a VARIANT."""
        width = len(str(max(numbers)))
        digits = "".join(f"{number:0{width}}" for number in numbers)
        return self.whole(f"substr('{digits}', {code} * {width} + 1, {width})")

    def each(self, kept: Sequence[str], numbers: Sequence[str], name: str, rows: str) -> str:
        flattened = f"LATERAL FLATTEN(input => [{', '.join(numbers)}]) AS flattened"
        columns = ", ".join([*kept, f"{self.whole('flattened.value')} AS {name}"])
        return f"SELECT {columns} FROM ({rows}) AS spread, {flattened}"


PUSHDOWNS: dict[str, type[Pushdown]] = {
    "duckdb": DuckDBPushdown,
    "postgres": PostgresPushdown,
    "clickhouse": ClickHousePushdown,
    "spark": SparkPushdown,
    "databricks": SparkPushdown,
    "snowflake": SnowflakePushdown,
}


def pushdown(dialect: object) -> Pushdown:
    """Raises for a database that tan only fetches rows from."""
    name = getattr(dialect, "name", "")
    if name not in PUSHDOWNS or not isinstance(dialect, Dialect):
        raise TanError(f"in_warehouse works on {', '.join(PUSHDOWNS)}, but not on {name}")
    return PUSHDOWNS[name](dialect)
