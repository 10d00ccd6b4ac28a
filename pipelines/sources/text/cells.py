"""Tables of cells: what a reader hands over before any column has a type.

Every cell is a string. Where a format stores numbers and booleans as such, as JSON and workbooks
do, the reader puts `TYPED` before their spelling, so that no guess about the text around them
can change them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.schema import Ints

TYPED = "\0"  # no text in a table starts with it


def table_of_rows(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    """A table of cells from rows of that width."""
    columns = zip(*rows, strict=True) if rows else [()] * width
    arrays = [pa.array(column, pa.string()) for column in columns]
    return pa.Table.from_arrays(arrays, [str(position) for position in range(width)])


def is_typed(cells: pa.Array) -> pa.Array:
    """Which cells the file stores as numbers or booleans."""
    return pc.starts_with(cells, TYPED)


def spelled(cells: pa.Array) -> pa.Array:
    """The cells as a person sees them."""
    return pc.ascii_ltrim(cells, TYPED)


def row_texts(table: pa.Table, position: int) -> list[str]:
    """One row as a person sees it."""
    texts = []
    for column in table.columns:
        cell = column[position].as_py()
        texts.append("" if cell is None else str(cell).lstrip(TYPED).strip())
    return texts


def column_texts(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """One column as a person sees it."""
    return pc.utf8_trim_whitespace(spelled(column.cast(pa.string()))).fill_null("")


def empty_rows(columns: Sequence[pa.Array]) -> Ints:
    """The positions of the rows that are blank in every column. Text must be in dictionaries."""
    is_empty = None
    for column in columns:
        if pa.types.is_dictionary(column.type):
            is_blank = pc.equal(pc.utf8_trim_whitespace(column.dictionary), "")
            if not is_blank.true_count and not column.null_count:
                return np.zeros(0, np.intp)
            is_blank = is_blank.take(column.indices).fill_null(True)
        else:
            is_blank = column.is_null()
        is_empty = is_blank if is_empty is None else pc.and_(is_empty, is_blank)
        if not is_empty.true_count:
            break
    return np.asarray(pc.indices_nonzero(is_empty))
