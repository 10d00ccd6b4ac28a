"""A file whose cells are text until the whole of it has been seen."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tan_core.errors import TanError

from ...config.source import SourceSettings
from ...runtime.location import Location
from ..arrays import one_chunk
from ..column_names import loose_name
from ..file_fragment import FileFragment
from ..request import Batch, ReadAs, Request
from .cells import is_typed, spelled
from .evidence import Evidence
from .parsers import DATES, NUMBERS, PARSERS, amounts_only, trimmed
from .spelling import Speller, SpellingError
from .staging import Staged, Stager

Readings = Mapping[str, ReadAs]
Converter = Callable[[pa.Array], pa.Array]  # from a column of cells to its values


class TextFile(FileFragment):
    """A format's reader gives the cells. This class finds their types and converts them.

    `expected` are names of columns that the caller is likely to ask for.
    """

    strings_are_text = False  # whether the format has another way to write a number
    missing_marks: tuple[str, ...] = ("?",)  # what means no value even among words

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
        # Stored records of scores hold digests that end in this text, so it must not change.
        self._options = repr(
            [
                settings.encoding,
                settings.delimiter,
                settings.header,
                settings.decimal,
                settings.date_order,
                settings.missing,
                settings.table,
            ]
        )

    @abstractmethod
    def cells(self, read_as: Readings, amounts: Collection[str]) -> Iterable[Batch]:
        """Every column as strings. Those in `amounts` may come as float64 where that is plain."""

    @property
    def delimiter(self) -> str | None:
        """What parts its fields, if that says anything about its decimal mark."""
        return None

    @property
    def missing(self) -> list[str]:
        """The spellings of a missing value in any column, besides a blank."""
        return self.settings.missing

    def readings(self, asked: Readings) -> Readings:
        """How to read each column, given what the caller asks and what the file declares."""
        return asked

    def label_reading(self, column: str) -> ReadAs:
        """How to read a column that holds the classes."""
        return "label"

    def stamp(self) -> str | None:
        stamp = super().stamp()
        return stamp and stamp + self._options

    def digest(self) -> str:
        return super().digest() + self._options

    def read(self, request: Request) -> Iterator[Batch]:
        read_as = self.readings(request.read_as)

        def stage_once() -> Staged:
            staged = self.stage(request, read_as)
            if staged.skipped:
                remark = f"skipped {staged.skipped:,} rows with every field empty"
                request.notes.append(f"{self}: {remark}")
            return staged

        staged = request.memo.remember((self, request.columns, tuple(read_as.items())), stage_once)
        converters = self._converters(staged, request, read_as)

        def converted(batch: Batch, start: int) -> pa.Table:
            columns = batch().slice(start, request.rows).columns
            arrays = []
            for convert, column in zip(converters, columns, strict=True):
                arrays.append(convert(one_chunk(column)))
            return pa.Table.from_arrays(arrays, request.columns)

        for batch, rows in zip(staged.batches, staged.rows, strict=True):
            for start in range(0, rows, request.rows):
                yield partial(converted, batch, start)

    def stage(self, request: Request, read_as: Readings) -> Staged:
        """Pass over the file, keeping the request's columns."""
        stager = self.stager(read_as)
        amounts = {name for name in self.stored_columns() if read_as.get(name) in (None, "number")}
        staged = stager.stage(self.cells(read_as, amounts), request)
        if staged.floats_were_right():
            return staged
        return stager.stage(self.cells(read_as, ()), request)

    def stager(self, read_as: Readings) -> Stager:
        """One that examines every column that may be other than text."""
        names = self.stored_columns()
        examined = [n for n in names if read_as.get(n) not in ("text", "verbatim", "prose")]
        return Stager(names, examined, self.missing)

    def _converters(self, staged: Staged, request: Request, read_as: Readings) -> list[Converter]:
        speller = Speller(staged.evidence, self.settings, self.delimiter)
        converters: list[Converter] = []
        for name in request.columns:
            evidence = staged.evidence.get(name, Evidence())
            reading = read_as.get(name)
            if reading == "label":
                reading = self.label_reading(name)
            is_text = self.strings_are_text and not evidence.has_typed_cells
            try:
                spelling = speller.choose(evidence, reading, is_text)
            except SpellingError as error:
                place = f"{self}: column {name!r}, data row {staged.row_of(name, error.value)}"
                raise TanError(f"{place}: {error.value!r} {error.problem}") from None
            looks_numeric = evidence.values and any(map(evidence.fits, NUMBERS))
            if is_text and reading is None and looks_numeric and not evidence.is_code:
                remark = f"{name} is text, since its numbers are in quotes"
                if remark not in request.notes:
                    request.notes.append(remark)
            missing = self._missing_in(reading)
            if spelling:
                converters.append(partial(_to_values, spelling, evidence.has_clock, missing))
            elif reading == "key":
                converters.append(partial(_to_keys, self.strings_are_text))
            else:
                converters.append(partial(_to_text, missing))
        return converters

    def _missing_in(self, reading: ReadAs | None) -> list[str]:
        if reading in ("key", "prose"):
            return []
        if reading in (None, "text", "label"):
            return [*self.missing, *self.missing_marks]
        return self.missing


def _to_values(spelling: str, has_clock: bool, missing: list[str], column: pa.Array) -> pa.Array:
    if column.type == pa.float64():
        return column
    texts = amounts_only(trimmed(spelled(column.dictionary), missing))
    values = PARSERS[spelling](texts)
    if spelling == ",":  # stored numbers are spelled with a point, whatever the text around them
        typed = is_typed(column.dictionary)
        values = pc.if_else(typed, PARSERS["."](pc.if_else(typed, texts, None)), values)
    if spelling in DATES and not has_clock:
        values = values.cast(pa.date32())
    return values.take(column.indices)


def _to_text(missing: list[str], column: pa.Array) -> pa.Array:
    return _with_distinct(column, trimmed(spelled(column.dictionary), missing))


def _to_keys(keeps_spaces: bool, column: pa.Array) -> pa.Array:
    """As they are spelled, so that they still join to their source."""
    texts = spelled(column.dictionary)
    if not keeps_spaces:
        texts = pc.utf8_trim_whitespace(texts)
    return _with_distinct(column, pc.if_else(pc.equal(texts, ""), None, texts))


def _with_distinct(column: pa.Array, texts: pa.Array) -> pa.Array:
    """The column with other texts for its distinct cells. Nulls move from those to the rows."""
    indices = column.indices
    if texts.null_count:
        indices = pc.if_else(texts.is_valid().take(indices), indices, None)
    return pa.DictionaryArray.from_arrays(indices, texts.fill_null(""), safe=False)
