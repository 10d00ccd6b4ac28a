"""A recount inside the source's database. It only reads, and only aggregates come back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..counting.contents import Contents
from ..counting.warehouse.hashes import content_hash, pattern_hash
from ..export.sql_text import NamedQuery, select, with_clause
from ..registry.trained import Trained
from ..runtime.log import logged
from ..sources.column_names import no_such_column
from ..sources.in_warehouse import POSITION, fetch, rows_together, warehouse_sql
from ..sources.selection import Selection
from ..sources.source import Source
from .blocks import Block
from .moments import NumberRows
from .partitions import Share
from .warehouse_sql import TableRows


def refuse_text(trained: Trained) -> None:
    """Raise if a recount of the model needs the tokeniser."""
    if trained.settings.text:
        names = ", ".join(trained.settings.text)
        raise TanError(f"SQL cannot recount the tokens of text ({names}): leave out in_warehouse")


class WarehouseRows:
    """See `recount.Rows` for what each method does. Each takes one scan for all its partitions."""

    def __init__(self, connection: Any, trained: Trained, source: Source) -> None:
        self._connection = connection
        self._trained = trained
        self._fragments = {each.name: each.fragments[0] for each in source.partitions}

    def contents(self) -> dict[str, Contents]:
        names = list(self._fragments)
        return dict(zip(names, self._contents(names), strict=True))

    def first_contents(self, partition: str, rows: int) -> Contents:
        return self._contents([partition], rows)[0]

    def count(self, shares: Mapping[str, Share], blocks: Sequence[Block]) -> None:
        if shares.keys().isdisjoint(self._fragments):
            return
        selection, rows, by_position = self._shared(shares)
        columns = fetch(selection, rows.recount(by_position, blocks))
        if columns:
            self._connection.register("fetched", pa.table(columns, ["scope", "cell", "class", "n"]))
            self._connection.execute(logged("INSERT INTO recounted_counts FROM fetched"))

    def numbers(self, shares: Mapping[str, Share]) -> NumberRows:
        selection, rows, by_position = self._shared(shares)
        return NumberRows(rows.numbers(by_position), rows.dialect, partial(fetch, selection))

    def _shared(self, shares: Mapping[str, Share]) -> tuple[Selection, TableRows, dict[str, Share]]:
        """The `_rows` of the partitions that have a share, and the shares by their positions."""
        names = [name for name in self._fragments if name in shares]
        by_position = {str(position): shares[name] for position, name in enumerate(names)}
        return *self._rows(names), by_position

    def _rows(self, partitions: Sequence[str]) -> tuple[Selection, TableRows]:
        """The rows of some partitions, which are told apart by their positions."""
        fragments = [self._fragments[name] for name in partitions]
        selection = rows_together(fragments)
        schema = self._trained.model.schema
        needed = [*schema.columns(), schema.target.name]
        if self._trained.settings.weight:
            needed.append(self._trained.settings.weight)
        names = fragments[0].match(needed)
        for name in needed:
            if name not in names:
                raise no_such_column(name, fragments[0].columns, selection.name)
        dialect = warehouse_sql(selection).dialect
        rows = TableRows(self._trained, dialect, selection.sql, f"source.{POSITION}", names)
        return selection, rows

    def _contents(self, partitions: Sequence[str], first_rows: int | None = None) -> list[Contents]:
        if not partitions:
            return []
        selection, rows = self._rows(partitions)
        classes = self._trained.model.schema.classes
        contents = [Contents() for _ in partitions]
        columns = fetch(selection, _contents_query(selection, rows, first_rows))
        sums = zip(*(column.to_pylist() for column in columns), strict=True)
        for position, label, count, weight, hash_sum in sums:
            own = Contents(int(count), hash_sum=int(hash_sum))
            if label < len(classes):
                weights: dict[str, Any] = {classes[int(label)]: float(weight)}
                own.classes.update(weights)
            contents[int(position)].add(own)
        return contents


def _contents_query(selection: Selection, rows: TableRows, first_rows: int | None) -> str:
    """For each partition and class: its rows, their weight and the sum of their hashes."""
    sql = warehouse_sql(selection)
    schema = rows.trained.model.schema
    known = []
    lacks_level = []
    sizes = [*schema.sizes, schema.target.size]
    for level, size in zip([*rows.levels, "class_index"], sizes, strict=True):
        known.append(f"({level} % {size})")
        lacks_level.append(f"{level} = {size}")
    hashed = [
        "tan_partition, class_index, own_weight",
        f"{pattern_hash(sql, schema, known[:-1])} AS row_hash",
        f"CASE WHEN {' OR '.join(lacks_level)} THEN 1 ELSE 0 END AS unlike_any_trained",
    ]
    counted = "tan_counted" if first_rows is None else f"tan_counted WHERE place <= {first_rows}"
    steps = rows.counted(is_numbered=first_rows is not None)
    steps.append(NamedQuery("tan_hashed", select(hashed, counted), keep=True))
    row_hash = f"{content_hash(sql, schema, 'row_hash', known[-1])} + unlike_any_trained"
    sums = [
        "tan_partition, class_index, count(*) AS counted_rows",
        f"sum({sql.real('own_weight')}) AS summed_weight",
        f"{sql.whole(f'sum({row_hash})')} AS hash_sum",
    ]
    grouped = select(sums, "tan_hashed\nGROUP BY tan_partition, class_index")
    return f"{with_clause(steps, rows.dialect)}\n{grouped}"
