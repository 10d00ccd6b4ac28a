"""The queries that recount a table in its own database. The audit script has the same ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..databases.dialect import Dialect
from ..encoding.sql import amount_expression
from ..export.sql_levels import level_queries
from ..export.sql_text import NamedQuery, select, union_all, with_clause
from ..registry.trained import Trained
from .blocks import Block, slots_of
from .moments import gaussian_attributes
from .partitions import Share
from .recount_sql import CELL_SUMS, counted_in_one_scan, margins

# A database holds the groups of all of a scan's blocks together.
BLOCKS_PER_SCAN = 1000


@dataclass(frozen=True)
class TableRows:
    """The rows of a database that a version's filter, window and holdout leave."""

    trained: Trained
    dialect: Dialect
    query: str
    partition: str  # SQL over the query's columns, as `source`, that tells its partitions apart
    names: Mapping[str, str]  # the query's names for the model's columns, where they differ

    @property
    def levels(self) -> list[str]:
        """The columns of `tan_counted` that hold the attributes' levels."""
        return [f"level{place}" for place in range(len(self.trained.model.schema.variables))]

    def counted(self, is_numbered: bool = False, numbers: Sequence[int] = ()) -> list[NamedQuery]:
        """The steps up to `tan_counted`: the rows with a label and some weight, as levels.

        Beside `levels` it has `class_index`, `own_weight` and `tan_partition`. If it is numbered,
        `place` counts from 1 in each partition, in the order that the database finds the rows in.
        For each attribute in `numbers`, `number<i>` holds its amount.
        """
        schema = self.trained.model.schema
        variables = {}
        for number, variable in enumerate([*schema.variables, schema.target]):
            variables[number] = replace(
                variable, source=self.names.get(variable.column, variable.column)
            )
        kept = {"tan_partition": self.partition, "own_weight": self._weight()}
        columns = list(kept)
        if is_numbered:
            kept["tan_row"] = f"row_number() OVER ({_any_order(self.dialect)})"
            columns.append(
                "row_number() OVER (PARTITION BY tan_partition ORDER BY tan_row) AS place"
            )
        amounts = {f"number{attribute}": f"c{attribute}" for attribute in numbers}
        columns += amounts
        steps = level_queries(variables, f"({self.query})", self.dialect, kept, True, amounts)
        for (number, variable), name in zip(
            variables.items(), [*self.levels, "class_index"], strict=True
        ):
            columns.append(f"coalesce(x{number}, {variable.size}) AS {name}")
        label = f"l{len(schema.variables)}"
        is_labelled = f"{label} <> {schema.target.size}"
        if self.trained.settings.small_classes == "drop":
            is_labelled = f"{label} < {schema.target.size}"
        counted = select(columns, f"tan_levels\nWHERE {is_labelled} AND own_weight > 0")
        return [*steps, NamedQuery("tan_counted", counted)]

    def recount(self, shares: Mapping[str, Share], blocks: Sequence[Block]) -> str:
        """A query for `recounted_counts`. The keys of `shares` are SQL for values of `partition`,
        and the rows must have no others."""
        queries = []
        for start in range(0, len(blocks), BLOCKS_PER_SCAN):
            queries.append(self._one_scan(shares, blocks[start : start + BLOCKS_PER_SCAN]))
        if len(queries) == 1:
            return queries[0]
        return union_all([f"SELECT * FROM (\n{query}\n) AS scan" for query in queries])

    def numbers(self, shares: Mapping[str, Share]) -> str:
        """A query of the rows as `MomentsSql` takes them. `shares` is as for `recount`."""
        steps = self._trained_rows(shares, gaussian_attributes(self.trained))
        rows = "SELECT tan_trained.*, 0 AS part, class_index AS label FROM tan_trained"
        return f"{with_clause(steps, self.dialect)}\n{rows}"

    def _trained_rows(
        self, shares: Mapping[str, Share], numbers: Sequence[int] = ()
    ) -> list[NamedQuery]:
        """The steps up to `tan_trained`: the counted rows within the shares, with their weight."""
        dialect = self.dialect
        decays = {key: dialect.number(share.decay) for key, share in shares.items()}
        limits = {
            key: share.first_rows for key, share in shares.items() if share.first_rows is not None
        }
        weight = f"own_weight * CAST({_by_partition(decays)} AS {dialect.double}) AS weight"
        amounts = [f"number{attribute}" for attribute in numbers]
        rows = select([*self.levels, *amounts, "class_index", weight], "tan_counted")
        if limits:
            cases = " ".join(f"WHEN {key} THEN {limit}" for key, limit in limits.items())
            rows += f"\nWHERE place <= coalesce(CASE tan_partition {cases} END, place)"
        return [*self.counted(bool(limits), numbers), NamedQuery("tan_trained", rows)]

    def _one_scan(self, shares: Mapping[str, Share], blocks: Sequence[Block]) -> str:
        dialect = self.dialect
        slots = slots_of(self.trained.model.schema)
        steps = [
            *self._trained_rows(shares),
            counted_in_one_scan(blocks, slots, "tan_trained", dialect),
            *margins(blocks, slots, dialect),
        ]
        return f"{with_clause(steps, dialect)}\n{CELL_SUMS}"

    def _weight(self) -> str:
        name = self.trained.settings.weight
        if name is None:
            return "1"
        column = self.dialect.column("source", self.names.get(name, name))
        return amount_expression("number", column, self.dialect)


def _by_partition(values: Mapping[str, str]) -> str:
    if len(set(values.values())) == 1:
        return next(iter(values.values()))
    cases = " ".join(f"WHEN {key} THEN {value}" for key, value in values.items())
    return f"CASE tan_partition {cases} END"


def _any_order(dialect: Dialect) -> str:
    """For a window that keeps the rows as they come."""
    return "ORDER BY NULL" if dialect.name in ("spark", "databricks", "snowflake") else ""
