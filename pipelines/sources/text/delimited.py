"""CSV, TSV and their kin. Arrow parses what is plain, and a strict reader takes the rest."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tan_core.errors import TanError

from ..arrays import one_chunk
from ..request import Batch
from .cells import table_of_rows
from .decoding import utf8_pieces, whole_lines
from .grid_file import HEAD_ROWS, GridFile, usual_width
from .odd_rows import Row, total_word_at
from .records import MalformedRecord, Quoting, Record, split_records
from .text_file import Readings

HIVE_DELIMITER = "\x01"
HIVE_NULL = r"\N"
DELIMITERS = ",;\t|" + HIVE_DELIMITER
BINARY_SIGN_BYTES = 4096  # a file that is not text all but surely has a zero byte this early
END_OF_FILE = "\x1a"  # which DOS programs append

_WORDS = pa.dictionary(pa.int32(), pa.string())
_STATED_DELIMITER = re.compile(r'"?sep=(.)"?[ \t]*(?=[\r\n])')  # a first line that Excel knows
_PLAIN_OR_BLANK = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?|")
_SURELY_DECIMAL = re.compile(r"\.([0-9]{1,2}|[0-9]{4,})$")  # three digits may be thousands


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    names: list[str]
    skipped_lines: int  # titles and the header
    decimals: set[str]  # columns whose first rows are plain numbers with a decimal point


class DelimitedFile(GridFile):
    """Its layout is judged from its first rows. Chunks of it are then parsed side by side."""

    @property
    def delimiter(self) -> str:
        return self._layout.delimiter

    @property
    def missing(self) -> list[str]:
        if self.delimiter == HIVE_DELIMITER:
            return [*self.settings.missing, HIVE_NULL]
        return self.settings.missing

    def stored_columns(self) -> list[str]:
        return self._layout.names

    def cells(self, read_as: Readings, amounts: Collection[str]) -> Iterator[Batch]:
        floats = self._layout.decimals.intersection(amounts)
        if self.settings.missing:  # which may be a number, such as -999
            floats = set()
        offset = 0
        for chunk in self._chunks():
            start = 0
            if not offset:
                line_ends = re.finditer(rb"\r\n|\r|\n|$", chunk)
                for line_end in islice(line_ends, self._layout.skipped_lines):
                    start = line_end.end()
            yield partial(self._parse, chunk[start:], offset + start, floats)
            offset += len(chunk)

    def _chunks(self) -> Iterator[bytes]:
        return whole_lines(utf8_pieces(self.location, self.settings.encoding), b'"')

    @cached_property
    def _layout(self) -> _Layout:
        delimiter, records = self._first_records()
        rows = [record.fields for record in records]
        first = self.find_header(rows)
        header = rows[first]
        body = [row for row in rows[first + 1 :] if any(row)]
        if body and all(len(row) == len(header) + 1 and not row[-1].strip() for row in body):
            header = [*header, ""]  # every data row ends with a delimiter
        names = self.names_from(header, body)
        if self.settings.header:
            skipped_lines = records[first].last_line
        else:
            skipped_lines = records[first].first_line - 1
        return _Layout(delimiter, names, skipped_lines, _decimal_columns(names, body))

    def _first_records(self) -> tuple[str, list[Record]]:
        """The delimiter, and the head of the file split by it."""
        head = next(self._chunks(), b"")
        if b"\0" in head[:BINARY_SIGN_BYTES]:
            raise TanError(
                f"{self}: holds a zero byte, so it is not a text file, nor is it Parquet"
            )
        text = head.decode()
        given = self.settings.delimiter
        if given in ("tab", "\\t"):
            given = "\t"
        stated = _STATED_DELIMITER.match(text)
        if stated:
            given = given or stated[1]
            text = text[stated.end() :]
        splits = {}
        for delimiter in [given] if given else _candidates(text):
            splits[delimiter] = list(islice(split_records(text, delimiter, "lenient"), HEAD_ROWS))
        best = max(splits, key=lambda delimiter: self._merit(splits[delimiter]))
        return best, splits[best]

    def _merit(self, records: list[Record]) -> tuple[int, bool, float, int]:
        """The right delimiter shows the expected names, and else many rows of one width."""
        rows = [record.fields for record in records if any(record.fields)] or [[]]
        known = max(map(self.expected_in, rows))
        width = usual_width(rows)
        regular = sum(len(row) == width for row in rows)
        return known, width > 1, regular / len(rows), width

    def _parse(self, chunk: bytes, offset: int, floats: set[str]) -> pa.Table:
        table = self._parse_plainly(chunk, floats)
        if table is None and floats:
            table = self._parse_plainly(chunk, set())
        if table is None:
            table = self._parse_strictly(chunk, offset, "strict")
        return self.without_repeated_header(table)

    def _parse_plainly(self, chunk: bytes, floats: set[str]) -> pa.Table | None:
        """With Arrow. None if that fails, or may have been too forgiving."""
        names = self._layout.names
        has_quotes = b'"' in chunk
        if has_quotes and (chunk.count(b'"') % 2 or f'{self.delimiter} "'.encode() in chunk):
            return None
        reading = arrow_csv.ReadOptions(
            use_threads=False, block_size=len(chunk) + 1, column_names=names
        )
        parsing = arrow_csv.ParseOptions(
            delimiter=self.delimiter,
            quote_char='"' if has_quotes else False,
            newlines_in_values=has_quotes,
            ignore_empty_lines=len(names) > 1,
        )
        types = dict.fromkeys(names, _WORDS) | dict.fromkeys(floats, pa.float64())
        converting = arrow_csv.ConvertOptions(column_types=types, null_values=[""])
        try:
            table = arrow_csv.read_csv(pa.py_buffer(chunk), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None
        # A line break in a value may be meant, or a stray quote may have swallowed rows.
        if has_quotes and _has_line_breaks(table) and not _is_well_quoted(chunk, self.delimiter):
            return None
        return table

    def _parse_strictly(self, chunk: bytes, offset: int, quoting: Quoting) -> pa.Table:
        width = len(self._layout.names)
        text = chunk.decode().removesuffix(END_OF_FILE)
        try:
            rows = list(_of_width(split_records(text, self.delimiter, quoting), width))
        except MalformedRecord as error:
            if self.delimiter == "\t" and quoting == "strict":  # TSV seldom quotes
                return self._parse_strictly(chunk, offset, "plain")
            line = self._lines_before(offset) + error.line
            raise TanError(f"{self}: line {line} {error}") from None
        return table_of_rows(rows, width)

    def _lines_before(self, offset: int) -> int:
        lines = 0
        for chunk in self._chunks():
            lines += chunk.count(b"\n", 0, offset)
            offset -= len(chunk)
            if offset <= 0:
                break
        return lines


def _candidates(text: str) -> list[str]:
    """The delimiters worth trying. All that the text lacks split it alike, so one will do."""
    absent = [delimiter for delimiter in DELIMITERS if delimiter not in text]
    return [delimiter for delimiter in DELIMITERS if delimiter not in absent[1:]]


def _decimal_columns(names: list[str], body: Sequence[Row]) -> set[str]:
    whole_rows = [row for row in body if len(row) == len(names)]
    decimals = set()
    for name, *cells in zip(names, *whole_rows, strict=True):
        if all(map(_PLAIN_OR_BLANK.fullmatch, cells)) and any(map(_SURELY_DECIMAL.search, cells)):
            decimals.add(name)
    return decimals


def _has_line_breaks(table: pa.Table) -> bool:
    for column in table.columns:
        if column.type != _WORDS:
            continue
        if pc.match_substring(one_chunk(column).dictionary, "\n").true_count:
            return True
    return False


def _is_well_quoted(chunk: bytes, delimiter: str) -> bool:
    """Whether every quote encloses a whole field, or is doubled within one."""
    ends = rf"\x{ord(delimiter):02x}\r\n"
    field = f'(?:"(?:[^"]|"")*"|[^"{ends}]*)'
    pattern = rf"\A{field}(?:[{ends}]{field})*\z"
    return bool(pc.match_substring_regex(pa.array([chunk], pa.large_binary()), pattern)[0].as_py())


def _of_width(records: Iterator[Record], width: int) -> Iterator[Row]:
    """The fields of each record, without blank lines and blank fields at the end."""
    for fields, line, _ in records:
        if len(fields) >= width and not "".join(fields[width:]).strip():
            yield fields[:width]
        elif width == 1 and not fields:
            yield [""]
        elif "".join(fields).strip():
            if len(fields) > width:
                cause = "missing quotes around a value"
            elif total_word_at(fields) is None:
                cause = "cut short"
            else:
                cause = "a total, which should be deleted"
            raise MalformedRecord(line, f"has {len(fields)} fields, not {width}; is it {cause}?")
