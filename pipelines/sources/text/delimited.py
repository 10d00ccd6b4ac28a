"""CSV, TSV and their kin. Arrow parses what is plain; Python's strict reader takes the rest."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tan_core.errors import TanError

from ..arrays import one_chunk
from ..column_names import loose_name
from ..request import Batch
from .decoding import utf8_pieces, whole_lines
from .text_file import HEAD_ROWS, TextFile, table_of_rows

DELIMITERS = ",;\t|"
_PLAIN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|")
_SURELY_DECIMAL = re.compile(r"\.([0-9]{1,2}|[0-9]{4,})$")
csv.field_size_limit(2**27)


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
        lines = list(islice(io.TextIOWrapper(io.BytesIO(head), "utf-8", newline=""), 4 * HEAD_ROWS))
        given = {"tab": "\t", "\\t": "\t"}.get(
            self.settings.delimiter or "", self.settings.delimiter
        )
        if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # as Excel writes it
            given, lines[0] = given or stated[1], "\n"
        delimiter = given or max(DELIMITERS, key=lambda each: self._merit(lines, each))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        ends = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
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

    def _merit(self, lines: list[str], delimiter: str) -> tuple[int, bool, float, int]:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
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

    def _parse_strictly(
        self, chunk: bytes, offset: int, quoting: Any = csv.QUOTE_MINIMAL
    ) -> pa.Table:
        layout, rows = self._layout, []
        width, text = len(layout.names), chunk.decode().removesuffix("\x1a")
        if quoting == csv.QUOTE_MINIMAL:  # spaces after a closing quote are not part of the value
            text = re.sub(
                f'(?<=[^"{re.escape(layout.delimiter)} ])" +(?={re.escape(layout.delimiter)}|\r?$)',
                '"',
                text,
                flags=re.M,
            )
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=layout.delimiter,
            quoting=quoting,
            skipinitialspace=True,
            strict=True,
        )
        line = 0
        try:
            for row in reader:
                if len(row) >= width and not "".join(row[width:]).strip():
                    rows.append(row[:width])
                elif width == 1 and not row:
                    rows.append([""])
                elif "".join(row).strip():
                    cause = "cut short" if len(row) < width else "missing quotes around a value"
                    raise csv.Error(f"has {len(row)} fields, not {width}; is it {cause}?")
                line = reader.line_num
        except csv.Error as error:
            if layout.delimiter == "\t" and quoting == csv.QUOTE_MINIMAL:  # TSV seldom quotes
                return self._parse_strictly(chunk, offset, csv.QUOTE_NONE)
            problem = str(error) if "fields" in str(error) else f"has an unclosed quote ({error})"
            raise TanError(f"{self}: line {self._line_at(offset) + line} {problem}") from None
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
