"""Rows of any part chosen by SQL that DuckDB runs here: conditions, and the held-out share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import pyarrow as pa

from ..columns import match_columns
from ..engine import connect, quote
from ..scratch import Scratch
from ..threads import in_order
from .base import Batch, Part, Request, regroup


class SelectedPart(Part):
    """The rows that `clause` (a WHERE or QUALIFY) keeps. It may read the columns in `needs`."""

    def __init__(self, inner: Part, clause: str, needs: Sequence[str]) -> None:
        super().__init__(inner.name, inner.values)
        self.inner, self.clause, self.needs = inner, clause, needs

    def stored_columns(self) -> list[str]:
        return self.inner.columns

    def stamp(self) -> str | None:
        return (stamp := self.inner.stamp()) and stamp + self.clause

    def fingerprint(self) -> str | None:
        return (fingerprint := self.inner.fingerprint()) and fingerprint + self.clause

    def read(self, request: Request) -> Iterable[Batch]:
        return self.staged(request, lambda: self._select(request))

    def _select(self, request: Request) -> Iterator[pa.Table]:
        # The clause sees its columns as the source types them, whatever the caller's model wants.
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
            result = connection.sql(f"SELECT {wanted} FROM t {self.clause}")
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
                results.append(SelectedPart(part, f"WHERE {condition}", named))
    return results


def split_off(part: Part, by: Sequence[str], share: float, held_out: bool) -> Part:
    """A share of the rows, or all the others, by an MD5 of their keys that no retraining changes.

    Without keys the whole row is hashed, and equal rows are dealt out evenly.
    """
    columns = list(match_columns(by, part.columns).values()) or sorted(part.columns)
    spelled = ", ".join(f"coalesce(CAST({quote(name)} AS VARCHAR), '')" for name in columns)
    digest = f"md5_number_lower(concat_ws(chr(31), {spelled}))"
    test = f"{'<' if held_out else '>='} {round(share * 1_000_000)}"
    if by:
        return SelectedPart(part, f"WHERE {digest} % 1000000 {test}", columns)
    copy = f"row_number() OVER (PARTITION BY {digest})"
    return SelectedPart(
        part, f"QUALIFY ({digest} % 1000000 + 618034 * {copy}) % 1000000 {test}", columns
    )
