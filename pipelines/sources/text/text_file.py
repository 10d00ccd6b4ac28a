"""A file whose cells are text until the whole of it has been seen."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.errors import TanError

from ...config.source import SourceSettings
from ...runtime.location import Location
from ...runtime.threads import in_order
from ..arrays import compact, one_chunk
from ..column_names import loose_name
from ..file_fragment import FileFragment
from ..request import Batch, ReadAs, Request
from .parsers import DATES, PARSERS, amounts_only, trimmed
from .spelling import Evidence, SpellingError, choose_spelling, conventions

HEAD_ROWS, REMEMBERED_VALUES = 60, 200


@dataclass(frozen=True)
class _Staged:
    batches: list[Batch]
    rows: list[int]
    evidence: dict[str, Evidence]


class TextFile(FileFragment):
    delimiter = ","

    def __init__(
        self,
        location: Location,
        values: Mapping[str, Any],
        settings: SourceSettings,
        expected: Sequence[str],
    ) -> None:
        super().__init__(location, values)
        self.settings = settings
        self.expected = {loose_name(name) for name in expected}
        names = ("encoding", "delimiter", "header", "decimal", "date_order", "missing", "table")
        self._options = repr([getattr(settings, name) for name in names])

    @abstractmethod
    def cells(self, amounts: Sequence[str]) -> Iterable[Batch]:
        """Every column as strings. Those in `amounts` may come as float64 where that is plain."""

    def declared(self) -> dict[str, ReadAs]:
        """The read_as that the file itself states."""
        return {}

    def stamp(self) -> str | None:
        return (stamp := super().stamp()) and stamp + self._options

    def digest(self) -> str:
        return super().digest() + self._options

    def read(self, request: Request) -> Iterator[Batch]:
        read_as = self.declared() | dict(request.read_as)
        key = (self, request.columns, tuple(read_as.items()))
        staged = request.memo.remember(key, lambda: self._stage(request, read_as))
        agreed = conventions(staged.evidence, self.settings, self.delimiter)
        converters = []
        for name in request.columns:
            evidence, reading = staged.evidence.get(name, Evidence()), read_as.get(name)
            try:
                spelling = choose_spelling(evidence, reading, agreed, self.delimiter)
            except SpellingError as error:
                row = _find_row(staged.batches, name, error.value)
                place = f"{self}: column {name!r}, data row {row}"
                raise TanError(f"{place}: {error.value!r} {error.problem}") from None
            missing = [] if reading in ("key", "prose") else list(self.settings.missing)
            missing += ["?"] if reading in (None, "text", "label") else []
            converters.append(partial(_convert, spelling, evidence.has_clock, missing))

        def typed(batch: Batch, start: int) -> pa.Table:
            columns = batch().slice(start, request.rows).columns
            arrays = [to(one_chunk(each)) for to, each in zip(converters, columns, strict=True)]
            return pa.Table.from_arrays(arrays, request.columns)

        for batch, rows in zip(staged.batches, staged.rows, strict=True):
            yield from (partial(typed, batch, start) for start in range(0, rows, request.rows))

    def _stage(self, request: Request, read_as: Mapping[str, ReadAs], fast: bool = True) -> _Staged:
        texts = {name for name, how in read_as.items() if how in ("text", "verbatim", "prose")}
        names = [name for name in self.stored_columns() if name not in texts]
        amounts = [name for name in names if fast and read_as.get(name) in (None, "number")]
        # With nothing but attributes in the file, an empty row may be a row of nulls to score.
        keep_empty = request.positional and len(request.columns) == len(self.stored_columns())

        known: dict[frozenset[str], Evidence] = {}

        def examine(batch: Batch) -> tuple[pa.Table, int, dict[str, Evidence]]:
            table = batch()
            arrays = [compact(one_chunk(column)) for column in table.columns]
            table = pa.Table.from_arrays(arrays, self.stored_columns())
            empty = np.zeros(0, np.intp) if keep_empty else _empty_rows(arrays)
            found = {name: self._evidence(one_chunk(table[name]), known) for name in names}
            table = table.select(request.columns)
            if len(empty):
                table = table.take(np.delete(np.arange(table.num_rows), empty))
            return table, len(empty), found

        staged = _Staged([], [], {name: Evidence() for name in names})
        skipped, floats = 0, set()
        for table, empty, found in in_order(examine, self.cells(amounts)):
            skipped += empty
            floats |= {each.name for each in table.schema if each.type == pa.float64()}
            for name, evidence in found.items():
                staged.evidence[name].add(evidence)
            if table.num_rows:
                staged.batches.append(request.spool.keep_table(table))
                staged.rows.append(table.num_rows)
        if any(
            not staged.evidence[name].fits(".") or staged.evidence[name].is_code for name in floats
        ):
            return self._stage(request, read_as, fast=False)
        if skipped:
            request.notes.append(f"{self}: skipped {skipped:,} rows with every field empty")
        return staged

    def _evidence(self, array: pa.Array, known: dict[frozenset[str], Evidence]) -> Evidence:
        """`known` spares looking again at the few values that batch after batch repeats."""
        if array.type == pa.float64():
            return Evidence.of_floats()
        values = array.dictionary
        if len(values) > REMEMBERED_VALUES:
            return Evidence.of(trimmed(values, self.settings.missing))
        if (key := frozenset(values.to_numpy(zero_copy_only=False))) not in known:
            known[key] = Evidence.of(trimmed(values, self.settings.missing))
        return known[key]

    def names_from(self, header: Sequence[str]) -> list[str]:
        """Columns without a name are named by their position."""
        given = header if self.settings.header else [""] * len(header)
        return [name.strip() or f"column_{i}" for i, name in enumerate(given, 1)]

    def find_header(self, rows: Sequence[Sequence[str]]) -> int:
        """The position of the first row that is no title: best, the one with an expected name."""
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        if not any(filled):
            raise TanError(f"{self}: the file is empty")
        if self.settings.header:
            known = [len(self.expected & {loose_name(cell) for cell in row}) for row in rows]
            if any(known):
                return max(
                    range(len(rows)), key=lambda i: (known[i], 2 * filled[i] > max(filled), -i)
                )
        widths = [len(row) for row, count in zip(rows, filled, strict=True) if count]
        usual = max(widths[::-1], key=widths.count)
        for position, row in enumerate(rows):
            if len(row) >= usual - 1 and filled[position] >= min(2, max(filled)):
                return position
        return filled.index(max(filled))


def table_of_rows(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    columns = zip(*rows, strict=True) if rows else [()] * width
    arrays = [pa.array(column, pa.string()) for column in columns]
    return pa.Table.from_arrays(arrays, [str(position) for position in range(width)])


def _convert(
    spelling: str | None, has_clock: bool, missing: list[str], array: pa.Array
) -> pa.Array:
    if array.type == pa.float64():
        return array
    values = trimmed(array.dictionary, missing)
    if spelling is None:
        indices = array.indices
        if values.null_count:
            indices = pc.if_else(values.is_valid().take(indices), indices, None)
        return pa.DictionaryArray.from_arrays(indices, values.fill_null(""), safe=False)
    values = PARSERS[spelling](amounts_only(values))
    if spelling in DATES and not has_clock:
        values = values.cast(pa.date32())
    return values.take(array.indices)


def _empty_rows(arrays: Sequence[pa.Array]) -> np.ndarray:
    rows = None
    for array in arrays:
        if pa.types.is_dictionary(array.type):
            blank = pc.equal(pc.utf8_trim_whitespace(array.dictionary), "")
            if not blank.true_count and not array.null_count:
                return np.zeros(0, np.intp)
            blank = blank.take(array.indices).fill_null(True)
        else:
            blank = array.is_null()
        rows = blank if rows is None else pc.and_(rows, blank)
        if not rows.true_count:
            break
    return np.asarray(pc.indices_nonzero(rows))


def _find_row(batches: Sequence[Batch], column: str, value: str) -> int:
    before = 0
    for batch in batches:
        texts = pc.utf8_trim_whitespace(batch()[column].cast(pa.string()))
        if (position := pc.index(texts, value).as_py()) >= 0:
            return int(before + position + 1)
        before += len(texts)
    return before
