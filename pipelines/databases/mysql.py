"""MySQL and MariaDB, through SQLAlchemy and whichever driver the URL names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.extras import require
from .alchemy import Alchemy
from .alchemy_transaction import AlchemyTransaction
from .mysql_dialect import DIALECT
from .syntax import Syntax
from .tables import Table

LOCK_WAIT_SECONDS = 60  # for one try
INDEXED_CHARACTERS = 191  # the most that every row format allows
_SESSION = """SET time_zone = '+00:00', sql_mode = concat(@@sql_mode, ',STRICT_ALL_TABLES'),
wait_timeout = 2147483"""  # the longest that is allowed everywhere: the lock's connection idles
# Too many connections, a shutdown, a lock's timeout, a deadlock, and connections that fail.
_PASSING_ERRORS = (1040, 1053, 1205, 1213, 2002, 2003, 2006, 2013)
# CAST has names of its own for a column's types. Any other type is cast to text.
_CAST_TYPES = {
    r"\w*INT\w*(\(\d+\))? UNSIGNED.*": "UNSIGNED",
    r"\w*INT(EGER)?(\(\d+\))?": "SIGNED",
    r"DOUBLE.*": "DOUBLE",
    r"FLOAT.*": "FLOAT",
    r"(?:DECIMAL|NUMERIC)(\(.*\)).*": r"DECIMAL\1",
    r"(?:DATETIME|TIMESTAMP)(.*)": r"DATETIME\1",
    r"DATE": "DATE",
}


class MySQL(Alchemy):
    """A snapshot cannot be shared between connections, and some tables have none."""

    def syntax_for(self, backend: str) -> Syntax:
        return DIALECT

    def connect(self) -> Any:
        connection = super().connect()
        self.execute(connection, _SESSION)
        return connection

    def may_pass(self, error: Exception) -> bool:
        """The drivers call most errors operational, even an unknown column."""
        details = getattr(error, "orig", error).args
        return bool(details) and details[0] in _PASSING_ERRORS

    def bytes_of(self, text: str) -> str:
        return f"hex(CONVERT({text} USING utf8mb4))"

    def row_hash(self, schema: pa.Schema) -> str:
        values = [f"quote(CAST({DIALECT.quote(name)} AS BINARY))" for name in schema.names]
        digest = f"sha2(concat_ws(',', {', '.join(values)}), 256)"
        return f"CAST(conv(left({digest}, 15), 16, 10) AS SIGNED)"

    @contextmanager
    def locked(self, table: Table) -> Iterator[None]:
        """The lock ends with its connection."""
        name = f"concat('{table.prefix('lock')}', left(sha2({_schema_of(table)}, 256), 32))"
        with self.naming_errors():
            connection = self.connect()
        with connection:
            while self.rows_on(connection, f"SELECT get_lock({name}, {LOCK_WAIT_SECONDS})") == [
                (0,)
            ]:
                pass
            yield

    def new_transaction(self, connection: Any, writing: Table | None) -> _MySQLTransaction:
        return _MySQLTransaction(self, connection, writing)


class _MySQLTransaction(AlchemyTransaction):
    def alchemy_type(self, plain: pa.DataType) -> Any:
        types = require("sqlalchemy.dialects.mysql", "sqlalchemy")
        if pa.types.is_timestamp(plain):
            return types.DATETIME(fsp=6)
        if pa.types.is_string(plain):  # the usual collations take `a` and `A` for the same key
            return types.LONGTEXT(charset="utf8mb4", collation="utf8mb4_bin")
        return super().alchemy_type(plain)

    def column_types(self, table: Table) -> dict[str, str]:
        """SQLAlchemy misreads a name that has a backtick in it."""
        if not self.rows(f"SELECT 1 FROM information_schema.tables WHERE {_is_table(table)}"):
            return {}
        types = {}
        for name, sql_type, collation, *_ in self.rows(f"SHOW FULL COLUMNS FROM {table}"):
            # An ENUM's values are in its type, and keep their letter case.
            types[name] = f"{sql_type} COLLATE {collation}" if collation else sql_type.upper()
        return types

    def cast(self, value: str, sql_type: str) -> str:
        for pattern, cast_type in _CAST_TYPES.items():
            found = re.fullmatch(pattern, sql_type)
            if found:
                return f"CAST({value} AS {found.expand(cast_type)})"
        return DIALECT.text(value)

    def create_statement(self, table: Table, types: Mapping[str, str]) -> str:
        return f"{super().create_statement(table, types)} ENGINE = InnoDB"

    def widen(self, table: Table, name: str, sql_type: str) -> None:
        self.run(f"ALTER TABLE {table} MODIFY {self.column_definition(name, sql_type)}")

    def index(self, table: Table, column: str) -> None:
        self.run(f"ALTER TABLE {table} ADD INDEX ({DIALECT.quote(column)}({INDEXED_CHARACTERS}))")

    def require_safe(self, table: Table) -> None:
        unsafe = self.rows(
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines "
            f"USING (engine) WHERE {_is_table(table)} AND transactions <> 'YES'"
        )
        if unsafe:
            raise TanError(
                f"{self.database} table {table}: {unsafe[0][0]} has no transactions, so a killed "
                f"run could leave half a partition: run ALTER TABLE {table} ENGINE = InnoDB"
            )


def _schema_of(table: Table) -> str:
    return DIALECT.literal(table.places[-1]) if table.places else "database()"


def _is_table(table: Table) -> str:
    return f"table_schema = {_schema_of(table)} AND table_name = {DIALECT.literal(table.name)}"
