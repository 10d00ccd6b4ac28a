"""The columns that training reads, as numbers and texts in SQL."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from tan_core.errors import TanError
from tan_core.schema import NUMERIC_TYPES, TEMPORAL, ColumnType

from ...databases.pushdown import Pushdown
from ...encoding.roles import Roles
from ...encoding.sql import amount_expression
from ...sources.arrays import value_type
from ...sources.fragment import Fragment
from ...sources.in_warehouse import POSITION, read_types, rows_together, warehouse_sql
from ...sources.selection import Selection


@dataclass(frozen=True)
class Columns:
    """Some partitions' rows. Methods give SQL that reads them under the alias `source`."""

    rows: Selection
    roles: Roles
    names: Mapping[str, str]  # each column's name in `rows`
    types: Mapping[str, pa.DataType]

    @classmethod
    def of(cls, fragments: Sequence[Fragment], roles: Roles) -> Columns:
        """Of fragments that are seen through the same rules."""
        rows = rows_together(fragments)
        names = fragments[0].match(roles.request().columns)
        found = read_types(rows)
        types = {name: found[own] for name, own in names.items()}
        if value_type(types[roles.target]) is None:
            target = roles.target
            raise TanError(f"the target {target!r} has the unusable type {types[target]}")
        return cls(rows, roles, names, types)

    @property
    def sql(self) -> Pushdown:
        """How to write for their database."""
        return warehouse_sql(self.rows)

    @property
    def usable(self) -> list[str]:
        """The attributes whose values are counted."""
        names = [name for name in self.roles.attributes if name not in self.roles.withheld]
        return [name for name in names if self.kind(name) is not None]

    def kind(self, name: str) -> ColumnType | None:
        """What a column is read as. None if it cannot be an attribute."""
        found = value_type(self.types[name])
        forced = self.roles.forced.get(name)
        return forced if found and forced and found != "boolean" else found

    def is_numeric(self, name: str) -> bool:
        """Whether it is sketched and binned, as opposed to having levels."""
        return self.kind(name) in NUMERIC_TYPES

    def is_exact(self, name: str) -> bool:
        """Whether it can hold whole numbers that no float can."""
        return pa.types.is_integer(self.types[name]) or pa.types.is_decimal(self.types[name])

    def column(self, name: str) -> str:
        """As it is stored."""
        return self.sql.dialect.column("source", self.names[name])

    def number(self, name: str) -> str:
        """As a float. Dates and timestamps are seconds."""
        sql = self.sql
        arrow = self.types[name]
        if self.kind(name) in TEMPORAL:
            return sql.seconds(sql.dialect.timestamp(self.column(name)))
        is_as_stored = arrow == self.rows.schema.field(self.names[name]).type
        if is_as_stored and (pa.types.is_integer(arrow) or pa.types.is_floating(arrow)):
            return sql.real(self.column(name))
        return amount_expression("number", self.column(name), sql.dialect)

    def text(self, name: str, trimmed: bool) -> str:
        """In its canonical spelling. Unless it is `trimmed`, it may be padded or blank."""
        dialect = self.sql.dialect
        stored = value_type(self.types[name])
        if stored not in ("text", "boolean", "integer"):
            text = dialect.canonical_text(self.column(name))
            if not pa.types.is_decimal(self.types[name]):
                return text
            shortest = dialect.without_idle_zeros(text)
            return f"CASE WHEN {dialect.is_fraction(text)} THEN {shortest} ELSE {text} END"
        text = dialect.text(self.column(name))
        return f"nullif({dialect.trim(text)}, '')" if trimmed and stored == "text" else text

    def select(self, values: Mapping[str, str], where: str = "", limit: int | None = None) -> str:
        """A query for `values`, beside each row's `tan_part`, `tan_label` and `tan_weight`.

        Rows without a label have NULL there, and other rows that weigh nothing are left out.
        """
        roles = self.roles
        label = self.text(roles.target, trimmed=True)
        if roles.dropped_classes:
            dropped = ", ".join(map(self.sql.dialect.literal, roles.dropped_classes))
            label = f"CASE WHEN {label} NOT IN ({dropped}) THEN {label} END"
        weight = self.number(roles.weight) if roles.weight else "1"
        own = {"tan_part": POSITION, "tan_label": label, "tan_weight": weight}
        listed = ",\n  ".join(f"{value} AS {name}" for name, value in (own | dict(values)).items())
        inner = f"SELECT {listed}\nFROM ({self.rows.sql}) AS source{self.sql.fence}"
        conditions = [where] if where else []
        if roles.weight:
            conditions.append("(tan_label IS NULL OR tan_weight <> 0 OR tan_weight IS NULL)")
        if not conditions:
            return inner
        query = f"SELECT * FROM ({inner}) AS typed WHERE {' AND '.join(conditions)}"
        return query if limit is None else f"{query} LIMIT {limit}"

    def labelled(self, values: Mapping[str, str], limit: int | None = None) -> str:
        """`select` of only the rows that count, or of a `limit` of them."""
        return self.select(values, "tan_label IS NOT NULL", limit)
