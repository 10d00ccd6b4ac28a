"""Giving each column of the scores one type, whatever files its keys came from."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from ...sources.arrays import one_chunk
from ...sources.key_types import as_key, common_type, converted, one_value
from ...sources.partition_names import partition_texts
from ...sources.source import Partition


class TypesDiffer(Exception):
    """Some columns need wider types than the scores written so far have."""

    def __init__(self, common_types: dict[str, pa.DataType]) -> None:
        super().__init__(common_types)
        self.common_types = common_types


def in_one_type(tables: Iterable[pa.Table], least: Mapping[str, pa.DataType]) -> Iterator[pa.Table]:
    """The tables in the types of the first, widened to hold those in `least`."""
    schema = None
    for table in tables:
        if schema is None:
            schema = common_schema([table.schema, pa.schema(least)])
        needed = common_schema([schema, table.schema])
        if needed != schema:
            raise TypesDiffer({f.name: f.type for f in needed if f != schema.field(f.name)})
        yield conformed(table, schema)


def common_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Every column of any of them, in a type that holds all its values."""
    types: dict[str, pa.DataType] = {}
    for schema in schemas:
        for field in schema:
            known = types.setdefault(field.name, field.type)
            if _plain(known) != _plain(field.type):
                types[field.name] = common_type(_plain(known), _plain(field.type))
    return pa.schema(types)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """A table in a common schema, with nulls for the columns that it lacks."""
    if table.schema == schema:
        return table
    columns = []
    for field in schema:
        if field.name not in table.column_names:
            columns.append(pa.nulls(len(table), field.type))
        elif table.field(field.name).type == field.type:
            columns.append(table[field.name])
        else:
            plain = converted(one_chunk(table[field.name]), _plain(field.type), field.name)
            columns.append(plain.cast(field.type))
    return pa.table(columns, schema)


def partition_values(partition: Partition) -> dict[str, pa.Array]:
    """The one value of each partition column, in the type that it has in its source."""
    declared = partition.declared_types
    values = partition.fragments[0].values
    return {name: as_key(one_value(value), declared.get(name)) for name, value in values.items()}


def with_partition_keys(scores: pa.Table, partition: str, keys: Sequence[str]) -> pa.Table:
    """Stored scores with the keys that only their folder's name holds."""
    for name, text in partition_texts(partition).items():
        if name in keys and name not in scores.column_names:
            value = pa.scalar(text, pa.string())
            scores = scores.append_column(name, pa.repeat(value, len(scores)))
    return scores


def _plain(arrow: pa.DataType) -> pa.DataType:
    return arrow.value_type if pa.types.is_dictionary(arrow) else arrow
