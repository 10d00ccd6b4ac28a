"""The rows of a file, frame or lake table that meet a SQL condition, which DuckDB tests here."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from ..engine import connect, quote
from ..scratch import Scratch
from ..threads import in_order
from .base import Batch, Part, Request, SomeRows, regroup


class SelectedPart(SomeRows):
    """`rule` is the condition, which may read the columns in `needs`."""

    def __init__(self, inner: Part, rule: str, needs: Sequence[str]) -> None:
        super().__init__(inner, rule)
        self.needs = needs

    def read(self, request: Request) -> Iterable[Batch]:
        return self.staged(request, lambda: self._select(request), repr(request.readings))

    def _select(self, request: Request) -> Iterator[pa.Table]:
        # The condition sees its columns as the source types them, whatever the caller wants.
        columns = tuple(dict.fromkeys([*self.needs, *request.columns]))
        readings = {name: how for name, how in request.readings.items() if name not in self.needs}
        inner = replace(request, columns=columns, readings=readings, scratch=Scratch())
        names = [*self.needs, *(f"tan column {i}" for i in range(len(self.needs), len(columns)))]
        tables = in_order(lambda batch: batch().rename_columns(names), self.inner.batches(inner))
        if (first := next(tables, None)) is None:
            return
        batches = (batch for table in chain([first], tables) for batch in table.to_batches())
        wanted = ", ".join(quote(names[columns.index(name)]) for name in request.columns)
        with connect() as connection:
            connection.register("t", pa.RecordBatchReader.from_batches(first.schema, batches))
            result = connection.sql(f"SELECT {wanted} FROM t WHERE {self.rule}")
            yield from regroup(result.to_arrow_reader(request.rows // 2), request.rows // 2)
        request.scratch.notes.update(inner.scratch.notes)


def filter_parts(parts: Sequence[Part], condition: str) -> list[Part | None]:
    """Each part narrowed to a condition, or None where its partition values alone rule it out."""
    import duckdb

    lowered = condition.casefold()
    results: list[Part | None] = []
    with connect() as connection:
        for part in parts:
            try:
                values = pa.table(
                    {name: [value] for name, value in part.values.items()} or {"": [0]}
                )
                kept = connection.from_arrow(values).filter(condition).fetchall()
                results.append(part if kept else None)
            except duckdb.Error:  # it needs the rows; if it is wrong, reading them will say so
                named = [c for c in part.columns if c.casefold().replace('"', '""') in lowered]
                results.append(SelectedPart(part, condition, named))
    return results
