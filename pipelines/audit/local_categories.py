"""The levels of a categorical column, which SQL works out once for each distinct value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.schema import Ints, Variable

from ..databases.duckdb_dialect import DIALECT
from ..encoding.sql import CategoryLookup
from ..runtime.log import logged
from ..runtime.sql_files import read_sql

MOST_REMEMBERED = 2**18  # values of one column, so that memory does not grow with the rows


class Categories:
    """`null` and `unseen` are the numbers for a null without a level, and for any other value
    without one. `position` tells its tables in the connection from other columns'."""

    def __init__(
        self, connection: Any, variable: Variable, position: int, null: int, unseen: int
    ) -> None:
        self._connection = connection
        lookup = CategoryLookup(variable, DIALECT)
        connection.register(f"by_text{position}", _code_table(lookup.by_text))
        connection.register(f"by_key{position}", _code_table(lookup.by_key))
        self._query = read_sql("recount/spellings").format(
            position=position,
            text=lookup.text("raw"),
            key=lookup.key("text"),
            null=lookup.null(str(null)),
            level=lookup.level("key", ["by_text.code", "by_key.code"], str(unseen)),
        )
        self._values = pa.nulls(0)
        self._levels = np.zeros(0, np.uint16)

    def levels(self, array: pa.Array) -> Ints:
        """The level of each value."""
        if pa.types.is_dictionary(array.type):
            with_null = pa.concat_arrays([array.dictionary, pa.nulls(1, array.type.value_type)])
            places = array.indices.cast(pa.int32()).fill_null(len(array.dictionary))
            return self.levels(with_null).take(places.to_numpy())
        try:
            return self._remembered(array)
        except (pa.ArrowNotImplementedError, pa.ArrowTypeError):  # Arrow cannot hash this type
            return self._by_sql(array)

    def _remembered(self, array: pa.Array) -> Ints:
        if array.type != self._values.type or len(self._values) > MOST_REMEMBERED:
            self._values = array.slice(0, 0)
            self._levels = self._levels[:0]
        places = pc.index_in(array, self._values)
        if places.null_count:
            fresh = pc.unique(array.filter(places.is_null()))
            self._levels = np.concatenate([self._levels, self._by_sql(fresh)])
            self._values = pa.concat_arrays([self._values, fresh])
            places = pc.index_in(array, self._values)
        return self._levels.take(places.to_numpy())

    def _by_sql(self, array: pa.Array) -> Ints:
        self._connection.register(
            "spellings", pa.table({"raw": array, "row": np.arange(len(array))})
        )
        found = self._connection.sql(logged(self._query)).to_arrow_table()
        return np.asarray(found["level"].to_numpy(), np.uint16)


def _code_table(codes: Mapping[str, int]) -> pa.Table:
    layout = pa.schema({"spelling": pa.string(), "code": pa.int32()})
    return pa.table([list(codes), list(codes.values())], layout)
