"""A DuckDB database file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..runtime.engine import connect
from ..runtime.location import Location
from ..runtime.log import logged
from ..runtime.secrets import Address, one_line
from .base import DECLARED, Database, DeclaredType, declared_type
from .duckdb_dialect import DIALECT
from .syntax import literal, quote
from .tables import Table
from .transaction import Rows, Transaction, require_distinct_names, unique_name, without_null_types

_RESERVED_CATALOGS = ("main", "memory", "temp", "system")
_AS_TEXT: dict[str, DeclaredType] = {"UUID": "uuid", "HUGEINT": "decimal", "UHUGEINT": "decimal"}


class DuckDBFile(Database):
    """While it is pinned or being written it holds the file, which keeps other writers out.

    A process that writes to a file cannot open it a second time, so a run that reads and writes
    one file does both through one of these.
    """

    dialect = DIALECT
    is_exclusive = True

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        file = Location.of(address.text)
        if not file.is_local:
            raise TanError(f"{file}: a DuckDB file must be on a local disk")
        self.path = os.path.realpath(file.path)
        stem = os.path.splitext(os.path.basename(self.path))[0]
        self._catalog = quote("source" if stem in _RESERVED_CATALOGS else stem)
        self._connection: Any = None

    def __str__(self) -> str:
        return self.path

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_connection": None}

    def stands_in_for(self, twin: Database) -> bool:
        return True

    def exists(self) -> bool:
        return os.path.isfile(self.path)

    def table_names(self) -> list[str]:
        with self.cursor() as cursor:
            return [name for (name,) in cursor.sql("SHOW TABLES").fetchall()]

    def pinned(self, select: str) -> AbstractContextManager[object]:
        return self._holding(writable=False)

    def stream(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        with self.cursor() as cursor:
            yield from cursor.sql(logged(sql)).to_arrow_reader(rows)

    def schema(self, sql: str) -> pa.Schema:
        with self.cursor() as cursor:
            no_rows = cursor.sql(logged(f"SELECT * FROM ({sql}) AS t LIMIT 0"))
            schema = no_rows.to_arrow_table().schema
            sql_types = list(map(str, no_rows.types))
        for position, sql_type in enumerate(sql_types):
            if sql_type in _AS_TEXT:
                field = schema.field(position).with_metadata({DECLARED: _AS_TEXT[sql_type]})
                schema = schema.set(position, field)
        return schema

    def expression(self, field: pa.Field, is_key: bool) -> str:
        name = quote(field.name)
        if is_key and declared_type(field) == "decimal":  # too wide for Arrow's numbers
            return f"CAST({name} AS VARCHAR)"
        return name

    def bytes_of(self, text: str) -> str:
        return f"encode(CAST({text} AS VARCHAR))"

    def row_hash(self, schema: pa.Schema) -> str:
        return "hash(struct_pack(*COLUMNS(*)))"

    def writing(self, table: Table) -> AbstractContextManager[object]:
        return self._holding(writable=True)

    @contextmanager
    def transaction(self, writing: Table | None = None) -> Iterator[Transaction]:
        import duckdb

        try:
            with self.cursor() as cursor:
                cursor.begin()
                yield _DuckDBTransaction(cursor)
                cursor.commit()
        except duckdb.Error as error:
            kind = Unavailable if isinstance(error, duckdb.OperationalError) else TanError
            raise kind(f"{self}: {one_line(error)}") from error

    def run(self, sql: str) -> None:
        with self._holding(writable=True):
            super().run(sql)

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """A DuckDB cursor for one thread, with the file as its default catalog."""
        with ExitStack() as stack:
            connection = self._connection or stack.enter_context(self._open(writable=False))
            cursor = stack.enter_context(connection.cursor())
            yield cursor.execute(f"USE {self._catalog}; SET TimeZone = 'UTC'")

    @contextmanager
    def _holding(self, writable: bool) -> Iterator[None]:
        if self._connection is not None:
            yield
            return
        with self._open(writable) as self._connection:
            try:
                yield
            finally:
                self._connection = None

    def _open(self, writable: bool) -> Any:
        import duckdb

        if not writable and not self.exists():
            raise TanError(f"{self}: no such local file")
        options = "TYPE duckdb" if writable else "TYPE duckdb, READ_ONLY"
        connection = connect()
        try:
            return connection.execute(f"ATTACH {literal(self.path)} AS {self._catalog} ({options})")
        except duckdb.Error as error:
            connection.close()
            raise Unavailable(f"{self}: cannot be opened: {one_line(error)}") from error


class _DuckDBTransaction(Transaction):
    """The run holds the whole file, and writes from one thread."""

    def __init__(self, cursor: Any) -> None:
        super().__init__(DIALECT)
        self._cursor = cursor
        self._staged: set[Table] = set()

    def run(self, sql: str) -> None:
        self._cursor.execute(logged(sql))

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        self.run(sql)
        return list(self._cursor.fetchall())

    def column_types(self, table: Table) -> dict[str, str]:
        """Asks the catalog, because a query on a missing table would abort the transaction."""
        catalog = "'temp'" if table in self._staged else "current_database()"
        schema = literal(table.places[-1].lower()) if table.places else "'main'"
        columns = self.rows(
            f"SELECT column_name, data_type FROM duckdb_columns() WHERE database_name = {catalog} "
            f"AND lower(table_name) = {literal(table.name.lower())} "
            f"AND (lower(schema_name) = {schema} "
            f"OR (lower(database_name) = {schema} AND schema_name = 'main')) ORDER BY column_index"
        )
        return dict(columns)

    def read(self, table: Table) -> pa.Table:
        return self._cursor.sql(logged(f"FROM {table}")).to_arrow_table()

    def survives_cast(self, rows: Rows, name: str, other_type: str) -> bool:
        value = rows.values[name]
        there_and_back = f"TRY_CAST(TRY_CAST({value} AS {other_type}) AS {rows.types[name]})"
        changed = f"{there_and_back} IS DISTINCT FROM {value}"
        return not self.has_rows(rows.source, f"{rows.where} AND {changed}")

    def load(self, tables: Iterable[pa.Table]) -> Table:
        staged = self._new_table()
        for position, table in enumerate(tables):
            require_distinct_names(table.column_names, DIALECT)
            self._cursor.register("tan_batch", without_null_types(table))
            verb = f"INSERT INTO {staged}" if position else f"CREATE TEMP TABLE {staged} AS"
            self.run(f"{verb} FROM tan_batch")
        return staged

    def stage(self, select: str) -> Table:
        staged = self._new_table()
        self.run(f"CREATE TEMP TABLE {staged} AS {select}")
        return staged

    def _new_table(self) -> Table:
        staged = Table(DIALECT, f"tan_incoming_{unique_name()}")
        self._staged.add(staged)
        return staged
