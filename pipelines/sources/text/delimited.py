"""CSV, TSV and their kin. Arrow parses what is plain; Python's strict reader takes the rest."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tan_core.errors import TanError

from ..arrays import one_chunk
from ..column_names import loose_name
from ..request import Batch
from .decoding import utf8_pieces, whole_lines
from .records import MalformedRecord, Quoting, split_records
from .text_file import HEAD_ROWS, TextFile, table_of_rows

DELIMITERS = ",;\t|"
_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|")
_SURELY_DECIMAL = re.compile(r"\.([0-9]{1,2}|[0-9]{4,})$")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: list[str]
    skipped_lines: int  # titles and the header
    decimals: set[str]  # columns whose first rows are plain numbers with a decimal point


class DelimitedFile(TextFile):
    def _chunks(self) -> Iterator[bytes]:
        return whole_lines(utf8_pieces(self.location, self.settings.encoding), b'"')

    @cached_property
    def _layout(self) -> _Layout:
        head = next(self._chunks(), b"")
        if b"\0" in head[:4096]:
            raise TanError(f"{self}: is not a text file, nor Parquet")
        text = head.decode()
        given = {"tab": "\t", "\\t": "\t"}.get(
            self.settings.delimiter or "", self.settings.delimiter
        )
        if stated := re.match(r'"?sep=(.)"?[ \t]*(?=[\r\n])', text):  # as Excel writes it
            given, text = given or stated[1], text[stated.end() :]
        delimiter = given or max(DELIMITERS, key=lambda each: self._merit(text, each))
        records = islice(split_records(text, delimiter, "lenient"), HEAD_ROWS)
        ends = [(record.fields, record.last_line) for record in records]
        rows = [row for row, _ in ends]
        first = self.find_header(rows)
        body = [row for row in rows[first + 1 :] if any(row)]
        header = rows[first]
        if body and all(len(row) == len(header) + 1 and not row[-1].strip() for row in body):
            header = [*header, ""]  # every data row ends with a delimiter
        names = self.names_from(header)
        decimals = {
            name
            for name, *cells in zip(names, *(r for r in body if len(r) == len(names)), strict=True)
            if all(map(_PLAIN.fullmatch, cells)) and any(map(_SURELY_DECIMAL.search, cells))
        }
        last_skipped = first if self.settings.header else first - 1
        return _Layout(
            delimiter, names, ends[last_skipped][1] if last_skipped >= 0 else 0, decimals
        )

    def _merit(self, text: str, delimiter: str) -> tuple[int, bool, float, int]:
        reader = (record.fields for record in split_records(text, delimiter, "lenient"))
        rows = [row for row in islice(reader, HEAD_ROWS) if any(row)] or [[]]
        known = max(len(self.expected & set(map(loose_name, row))) for row in rows)
        widths = [len(row) for row in rows]
        usual = max(widths[::-1], key=widths.count)
        return known, usual > 1, widths.count(usual) / len(widths), usual

    @property
    def delimiter(self) -> str:  # type: ignore[override]
        return self._layout.delimiter

    def stored_columns(self) -> list[str]:
        return self._layout.names

    def cells(self, amounts: Sequence[str]) -> Iterator[Batch]:
        floats = set() if self.settings.missing else self._layout.decimals & set(amounts)
        skip, offset = self._layout.skipped_lines, 0
        for chunk in self._chunks():
            start = 0
            for line in islice(re.finditer(rb"\r\n|\r|\n|$", chunk), skip):
                start = line.end()
            yield partial(self._parse, chunk[start:], offset + start, floats)
            skip, offset = 0, offset + len(chunk)

    def _parse(self, chunk: bytes, offset: int, floats: set[str]) -> pa.Table:
        layout = self._layout
        quoted = b'"' in chunk
        if quoted and (chunk.count(b'"') % 2 or f'{layout.delimiter} "'.encode() in chunk):
            return self._parse_strictly(chunk, offset)
        words = pa.dictionary(pa.int32(), pa.string())
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(chunk),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(chunk) + 1, column_names=layout.names
                ),
                arrow_csv.ParseOptions(
                    delimiter=layout.delimiter,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    ignore_empty_lines=len(layout.names) > 1,
                ),
                arrow_csv.ConvertOptions(
                    column_types={n: pa.float64() if n in floats else words for n in layout.names},
                    null_values=[""],
                ),
            )
        except pa.ArrowInvalid:
            return (
                self._parse(chunk, offset, set()) if floats else self._parse_strictly(chunk, offset)
            )
        for column in (one_chunk(each) for each in table.columns if each.type == words):
            # A line break in a value may be meant, or a stray quote may have swallowed rows.
            if quoted and pc.any(pc.match_substring(column.dictionary, "\n")).as_py():
                return self._parse_strictly(chunk, offset)
        return self._without_repeated_header(table)

    def _parse_strictly(self, chunk: bytes, offset: int, quoting: Quoting = "strict") -> pa.Table:
        layout, rows = self._layout, []
        width, text = len(layout.names), chunk.decode().removesuffix("\x1a")
        try:
            for row, line, _ in split_records(text, layout.delimiter, quoting):
                if len(row) >= width and not "".join(row[width:]).strip():
                    rows.append(row[:width])
                elif width == 1 and not row:
                    rows.append([""])
                elif "".join(row).strip():
                    cause = "cut short" if len(row) < width else "missing quotes around a value"
                    raise MalformedRecord(
                        line, f"has {len(row)} fields, not {width}; is it {cause}?"
                    )
        except MalformedRecord as error:
            if layout.delimiter == "\t" and quoting == "strict":  # TSV seldom quotes
                return self._parse_strictly(chunk, offset, "plain")
            line = self._line_at(offset) + error.line - 1
            raise TanError(f"{self}: line {line} {error}") from None
        return self._without_repeated_header(table_of_rows(rows, width))

    def _without_repeated_header(self, table: pa.Table) -> pa.Table:
        """Files joined end to end repeat their header."""
        names, same = self._layout.names, None
        if not self.settings.header or len(names) < 2 or pa.float64() in table.schema.types:
            return table
        for name, column in zip(names, map(one_chunk, table.columns), strict=True):
            if name not in getattr(column, "dictionary", column).to_numpy(zero_copy_only=False):
                return table
            here = pc.equal(column.cast(pa.string()), name)
            same = here if same is None else pc.and_(same, here)
        kept = table.filter(pc.invert(same))
        arrays = [column.cast(pa.string()) for column in kept.columns]
        return pa.Table.from_arrays(arrays, names)

    def _line_at(self, offset: int) -> int:
        line = 1
        for chunk in self._chunks():
            line += chunk.count(b"\n", 0, offset)
            if (offset := offset - len(chunk)) <= 0:
                break
        return line
