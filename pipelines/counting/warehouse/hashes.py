"""`RowHasher` and `Contents.hash_sum` in SQL."""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.schema import Schema, Variable

from ...databases.pushdown import Pushdown
from ..contents import CONTENT_MODULUS, CONTENT_PRIME
from ..sampling import PATTERN_BITS, SPARE_BITS, level_ids


def pattern_hash(sql: Pushdown, schema: Schema, levels: Sequence[str]) -> str:
    """A row's hash without its `SPARE_BITS`, from SQL for the level of each attribute."""
    ids = [sql.whole("0")]
    for variable, level in zip(schema.variables, levels, strict=True):
        ids.append(_level_id(sql, variable, level))
    return f"({' + '.join(ids)}) % {2**PATTERN_BITS}"


def content_hash(sql: Pushdown, schema: Schema, pattern: str, label: str) -> str:
    """What a row adds to `hash_sum`, from columns that hold its `pattern_hash` and its class."""
    with_class = f"(({pattern} + {_level_id(sql, schema.target, label)}) % {2**PATTERN_BITS})"
    product = f"({with_class} % {CONTENT_MODULUS}) * ({with_class} % {CONTENT_PRIME})"
    return f"{product} % {CONTENT_MODULUS}"


def _level_id(sql: Pushdown, variable: Variable, level: str) -> str:
    return sql.choose(level, (level_ids(variable) >> SPARE_BITS).tolist())
