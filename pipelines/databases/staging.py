"""Writing to a database whose staged rows are ordinary tables, which a killed run leaves behind."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from .plain_types import in_plain_types
from .tables import Table
from .transaction import Change, Rows, Transaction, require_distinct_names, unique_name

if TYPE_CHECKING:
    from .connected import Connected

STAGED = "staged"


class StagingTransaction(Transaction):
    """Each statement takes effect at once, but for those of `apply`."""

    sql_types: ClassVar[Mapping[pa.DataType, str]]  # of the plain types, other than decimals

    def __init__(self, database: Connected, connection: Any, writing: Table | None) -> None:
        super().__init__(database.dialect)
        self.database = database
        self.connection = connection
        self._writing = writing
        self.staged: list[Table] = []

    @property
    def writing(self) -> Table:
        """The table whose lock the run holds. Staged tables are named after it."""
        assert self._writing is not None, "this transaction is for reading"
        return self._writing

    @abstractmethod
    def insert(self, table: Table, rows: pa.Table) -> None:
        """Have the driver add rows of plain types to a table with just their columns."""

    def run(self, sql: str) -> None:
        self.database.run_on(self.connection, sql)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        return self.database.rows_on(self.connection, sql)

    def read(self, table: Table) -> pa.Table:
        rows = self.rows_of(table)
        found = self.rows(rows.select(rows.values.values()))
        columns = {}
        for position, name in enumerate(rows.values):
            columns[name] = [row[position] for row in found]
        return pa.table(columns)

    def sql_type(self, plain: pa.DataType) -> str:
        """The database's name for a plain type."""
        if pa.types.is_decimal(plain):
            return f"DECIMAL({plain.precision}, {plain.scale})"
        return self.sql_types[plain]

    def load(self, tables: Iterable[pa.Table]) -> Table:
        staged = self.new_table()
        for position, table in enumerate(map(in_plain_types, tables)):
            if position == 0:
                require_distinct_names(table.column_names, self.syntax)
                types = {field.name: self.sql_type(field.type) for field in table.schema}
                self.run(self.create_statement(staged, types))
            if table.num_rows:
                with self.database.naming_errors():
                    self.insert(staged, table)
        return staged

    def stage(self, select: str) -> Table:
        staged = self.new_table()
        self.run(self.create_as_statement(staged, select))
        return staged

    def create_as_statement(self, table: Table, select: str) -> str:
        """The SQL that makes a table of a query's rows."""
        return f"CREATE TABLE {table} AS {select}"

    def survives_cast(self, rows: Rows, name: str, other_type: str) -> bool:
        value = rows.values[name]
        back = self.cast(self.cast(value, other_type), rows.types[name])
        changed = f"{value} IS NOT NULL AND ({back} IS NULL OR {back} <> {value})"
        try:
            return not self.has_rows(rows.source, f"{rows.where} AND {changed}")
        except Unavailable:
            raise
        except TanError:  # the cast failed
            return False

    def widen(self, table: Table, name: str, sql_type: str) -> None:
        raise TanError(
            f"column {name!r} of {table} cannot hold these values, and its type cannot be changed "
            f"in one step: make it {sql_type}, or name another out_table"
        )

    def apply(self, changes: Sequence[Change]) -> None:
        self.database.require_lock(self.writing)
        self.run_together(self.statements(changes))

    def run_together(self, statements: Sequence[str]) -> None:
        """Run all or none. After an error the connection is closed, which undoes them."""
        self.run("BEGIN")
        for statement in statements:
            self.run(statement)
        self.run("COMMIT")

    def new_table(self) -> Table:
        """A name for a staged table."""
        self.staged.append(self.writing.beside(self.writing.prefix(STAGED) + unique_name()))
        return self.staged[-1]

    def recover(self) -> None:
        """Clear up after whatever failed or was killed while writing the same table."""
        for table in self.database.tables_for(self.writing, STAGED):
            self.drop(table)

    def drop(self, table: Table) -> None:
        """Drop a table, if it exists."""
        self.run(f"DROP TABLE IF EXISTS {table}")

    def drop_staged(self) -> None:
        """Drop what this transaction has staged."""
        while self.staged:
            self.drop(self.staged.pop())
