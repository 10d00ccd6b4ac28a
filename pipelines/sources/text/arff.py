"""Weka's ARFF, which declares the type of each column."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache, cached_property, partial
from itertools import islice

from tan_core.errors import TanError

from ..request import Batch, ReadAs, Request
from .arff_syntax import (
    ArffError,
    Attribute,
    Kind,
    parse_attribute,
    parse_row,
    split_weight,
    strptime_format,
)
from .cells import table_of_rows
from .decoding import utf8_pieces, whole_lines
from .text_file import Readings, TextFile

WEIGHT_COLUMN = "instance_weight"
BATCH_CELLS = 2**20  # each is a Python string until its batch is full, so batches are kept small

_READ_AS: dict[Kind, ReadAs] = {
    "nominal": "verbatim",
    "string": "verbatim",
    "numeric": "number",
    "date": "date",
}


class Arff(TextFile):
    """The weights that rows may end in are a last column, `WEIGHT_COLUMN`."""

    missing_marks = ()  # a bare ? is already blank, and one in quotes is a value

    @property
    def delimiter(self) -> str:
        return ","

    def stored_columns(self) -> list[str]:
        names = [attribute.name for attribute in self._attributes]
        return [*names, WEIGHT_COLUMN] if self._has_weights else names

    def declared_categorical(self) -> Collection[str]:
        """Its nominal attributes."""
        return [attribute.name for attribute in self._attributes if attribute.kind == "nominal"]

    def readings(self, asked: Readings) -> Readings:
        read_as = dict(asked)
        for attribute in self._attributes:
            if attribute.name not in asked:
                read_as[attribute.name] = _READ_AS[attribute.kind]
        return read_as

    def label_reading(self, column: str) -> ReadAs:
        """Nominal classes become numbers only where that keeps their spelling, as keys do."""
        kinds = {attribute.name: attribute.kind for attribute in self._attributes}
        if kinds.get(column) == "nominal":
            return "key"
        return "verbatim" if kinds.get(column) == "string" else "label"

    def read(self, request: Request) -> Iterator[Batch]:
        is_asked_for = self._has_weights and WEIGHT_COLUMN in request.columns
        if is_asked_for and request.read_as.get(WEIGHT_COLUMN) in (None, "label"):
            raise TanError(
                f"{self}: its rows end in instance weights: pass --weight {WEIGHT_COLUMN} to use "
                f"them, or --exclude {WEIGHT_COLUMN} to ignore them"
            )
        return super().read(request)

    def cells(self, read_as: Readings, amounts: Collection[str]) -> Iterator[Batch]:
        width = len(self.stored_columns())
        rows = self._rows(read_as)
        while batch := list(islice(rows, max(BATCH_CELLS // width, 1))):
            yield partial(table_of_rows, batch, width)

    def _rows(self, read_as: Readings) -> Iterator[list[str]]:
        attributes = self._attributes
        nominals = []
        dates = []
        for position, attribute in enumerate(attributes):
            if attribute.kind == "nominal":
                nominals.append((position, attribute))
            elif attribute.date_format and read_as[attribute.name] == "date":
                dates.append((position, attribute))
        translate = cache(strptime_format)

        for number, line in self._data_lines():
            with self._naming_line(number):
                row, weight = parse_row(line, attributes)
                for position, attribute in nominals:
                    if row[position] not in attribute.levels:
                        value = row[position]
                        raise ArffError(f"has {value!r}, which {attribute.name!r} does not declare")
                for position, attribute in dates:
                    row[position] = _iso_date(
                        row[position], attribute, translate(attribute.date_format)
                    )
            if self._has_weights:
                row.append(weight)
            yield row

    @cached_property
    def _has_weights(self) -> bool:
        """Whether any row counts other than once."""
        return any(split_weight(line)[1] not in ("1", "1.0") for _, line in self._data_lines())

    @cached_property
    def _attributes(self) -> list[Attribute]:
        attributes: list[Attribute] = []
        for number, line in self._lines():
            if _starts_data(line):
                return attributes
            with self._naming_line(number):
                attribute = parse_attribute(line)
            if attribute:
                attributes.append(attribute)
        raise TanError(f"{self}: has no @data line")

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Each line that is neither blank nor a comment, with its number."""
        number = 0
        for chunk in whole_lines(utf8_pieces(self.location, self.settings.encoding)):
            for raw in chunk.splitlines():
                number += 1
                line = raw.decode().strip()
                if line and not line.startswith("%"):
                    yield number, line

    def _data_lines(self) -> Iterator[tuple[int, str]]:
        lines = self._lines()
        for _, line in lines:
            if _starts_data(line):
                break
        return lines

    @contextmanager
    def _naming_line(self, number: int) -> Iterator[None]:
        try:
            yield
        except ArffError as error:
            raise TanError(f"{self}: line {number} {error}") from None


def _starts_data(line: str) -> bool:
    return line.lower().startswith("@data")


def _iso_date(text: str, attribute: Attribute, pattern: str) -> str:
    """A date in its attribute's format, spelled so that it reads only one way."""
    try:
        moment = datetime.strptime(text, pattern)
    except ValueError:
        if text in ("", attribute.absent):
            return text
        raise ArffError(f"has {text!r}, which is no date as {attribute.date_format}") from None
    if moment.tzinfo:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return moment.isoformat()
