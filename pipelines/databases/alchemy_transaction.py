"""Writing through SQLAlchemy, to a database that can undo a transaction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tan_core.errors import TanError

from ..runtime.extras import require
from ..runtime.log import logged
from .plain_types import INSTANT, LOCAL_TIME
from .staging import StagingTransaction
from .tables import Table

VERBATIM = {"no_parameters": True}  # so that the driver takes no `%` for a placeholder
INSERTED_ROWS = 2**13  # at a time, as Python's values take much memory


class AlchemyTransaction(StagingTransaction):
    """Times are stored in UTC, without a zone."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.moment_type = self.sql_type(INSTANT)
        self.text_type = self.sql_type(pa.string())

    def alchemy_type(self, plain: pa.DataType) -> Any:
        """SQLAlchemy's type for a plain one."""
        library = sqlalchemy()
        if pa.types.is_decimal(plain):
            return library.Numeric(plain.precision, plain.scale)
        if pa.types.is_timestamp(plain):
            exact = require("sqlalchemy.dialects.mssql", "sqlalchemy").DATETIME2()
            return library.DateTime().with_variant(exact, "mssql")
        by_type = {
            pa.bool_(): library.Boolean,
            pa.int64(): library.BigInteger,
            pa.float64(): library.Double,
            pa.string(): library.UnicodeText,
            pa.date32(): library.Date,
        }
        return by_type[plain]()

    def sql_type(self, plain: pa.DataType) -> str:
        return self.alchemy_type(plain).compile(self.connection.dialect)

    def column_types(self, table: Table) -> dict[str, str]:
        library = sqlalchemy()
        with self.database.naming_errors():
            try:
                columns = library.inspect(self.connection).get_columns(table.name, _schema(table))
            except library.exc.NoSuchTableError:
                columns = []
            self.connection.rollback()
            return {each["name"]: each["type"].compile(self.connection.dialect) for each in columns}

    def first_row(self, select: str) -> tuple[Any, ...] | None:
        found = self.rows(self.syntax.written("SELECT * FROM ({0}) AS t LIMIT 1", select))
        return found[0] if found else None

    def insert(self, table: Table, rows: pa.Table) -> None:
        self._insert_uncommitted(table, rows)
        self.connection.commit()

    def cast(self, value: str, sql_type: str) -> str:
        return super().cast(value, sql_type.partition(" COLLATE")[0])

    def add_column(self, table: Table, name: str, sql_type: str) -> None:
        self.run(f"ALTER TABLE {table} ADD {self.column_definition(name, sql_type)}")

    def run_together(self, statements: Sequence[str]) -> None:
        with self.database.naming_errors(), self.connection.begin():
            for statement in statements:
                self.connection.exec_driver_sql(logged(statement), execution_options=VERBATIM)

    def require_rollback(self) -> None:
        """Raise if a row stays in a new table when its transaction is undone."""
        row = pa.table({"tried": [1]})
        trial = self.load([row.slice(0, 0)])
        with self.database.naming_errors():
            self._insert_uncommitted(trial, row)
            self.connection.rollback()
        if self.has_rows(trial):
            raise TanError(
                f"{self.database}: cannot undo a transaction, so a killed run could leave half a "
                "partition: write the scores to a folder, and load them from there"
            )

    def _insert_uncommitted(self, table: Table, rows: pa.Table) -> None:
        library = sqlalchemy()
        keys = [f"c{position}" for position in range(rows.num_columns)]
        columns = []
        for key, field in zip(keys, rows.schema, strict=True):
            columns.append(
                library.Column(field.name, self.alchemy_type(field.type), key=key, quote=True)
            )
        target = library.Table(
            table.name, library.MetaData(), *columns, schema=_schema(table), quote=True
        )
        values = pa.table(list(map(_as_stored, rows.columns)), keys)
        for batch in values.to_batches(INSERTED_ROWS):
            self.connection.execute(target.insert(), batch.to_pylist())


def sqlalchemy() -> Any:
    """The library."""
    return require("sqlalchemy", "sqlalchemy")


def _schema(table: Table) -> str | None:
    return ".".join(table.places) or None


def _as_stored(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Few of these databases have NaN."""
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    return column.cast(LOCAL_TIME) if column.type == INSTANT else column
