"""Any database for which SQLAlchemy has a dialect. SQLGlot writes its names and strings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.extras import require
from ..runtime.log import logged
from ..runtime.secrets import Address
from .alchemy_transaction import VERBATIM, AlchemyTransaction, sqlalchemy
from .base import DECLARED
from .plain_types import INSTANT, LOCAL_TIME
from .python_values import PythonRows, RowDatabase
from .syntax import GlotSyntax, Syntax
from .tables import Table
from .transaction import EVERY_ROW

SAMPLE_ROWS = 1000  # from which the columns' types are found
_SQLGLOT_NAMES = {
    "mssql": "tsql",
    "postgresql": "postgres",
    "awsathena": "athena",
    "cockroachdb": "postgres",
}
# The settings in a URL's query, or in an ODBC string there, that say which database it is.
_PLACE = re.compile(
    r"(?:^|;)\s*((?:server|host|port|unix_socket|dsn|database|catalog|schema)=[^;]*)", re.IGNORECASE
)
_IN_BRACES = re.compile(r"\{(?:[^}]|\}\})*\}")  # how ODBC quotes a password


class Alchemy(RowDatabase):
    """It has no known way to hash a row, so tan fetches whole rows and hashes them itself."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        self.scheme = address.resolved.partition("://")[0].lower()
        self.dialect = self.syntax_for(self.scheme.partition("+")[0])

    def syntax_for(self, backend: str) -> Syntax:
        """How the database that SQLAlchemy calls so writes names and values."""
        from sqlglot import Dialect

        name = _SQLGLOT_NAMES.get(backend, backend)
        if name == "tsql":
            return _SqlServerSyntax(name)
        return GlotSyntax(name) if Dialect.get(name) else _UnknownSyntax("")

    @property
    def identity(self) -> str:
        """The kind, host, port and database."""
        with self.naming_errors():
            url = sqlalchemy().make_url(self.address.resolved)
        settings = []
        for name, value in sorted(url.query.items()):
            settings.append(str(value) if name == "odbc_connect" else f"{name}={value}")
        places = _PLACE.findall(_IN_BRACES.sub("", ";".join(settings)))
        server = f"{url.host or ''}:{url.port or ''}"
        return ";".join([f"{url.get_backend_name()}://{server}/{url.database or ''}", *places])

    def connect(self) -> Any:
        library = sqlalchemy()
        try:
            engine = library.create_engine(
                self.address.resolved, poolclass=library.NullPool, hide_parameters=True
            )
        except ModuleNotFoundError as error:
            raise TanError(
                f"{self.scheme}:// needs the driver {error.name}, which is not installed: "
                "install it, or name another driver, as in mysql+pymysql://"
            ) from None
        return engine.connect()

    def execute(self, connection: Any, sql: str) -> None:
        connection.exec_driver_sql(sql, execution_options=VERBATIM)
        connection.commit()

    def fetch_rows(
        self, connection: Any, sql: str, rows: int
    ) -> Iterator[tuple[list[str], PythonRows]]:
        options = VERBATIM | {"stream_results": True}
        with connection.exec_driver_sql(sql, execution_options=options) as result:
            for batch in result.partitions(rows):
                yield list(result.keys()), batch
        connection.rollback()  # or the next query would see this one's snapshot, and keep its locks

    def rows_on(self, connection: Any, sql: str) -> list[tuple[Any, ...]]:
        return self._small_result(connection, sql)[1]

    def may_pass(self, error: Exception) -> bool:
        return isinstance(
            error, sqlalchemy().exc.OperationalError | sqlalchemy().exc.InterfaceError
        )

    def names_beside(self, table: Table) -> list[str]:
        schema = ".".join(table.places) or None
        with self.connection() as connection, self.naming_errors():
            names = sqlalchemy().inspect(connection).get_table_names(schema)
            connection.rollback()
        return names

    def schema(self, sql: str) -> pa.Schema:
        """The types are those of the first values."""
        with self.connection() as connection:
            names, sample = self._small_result(connection, self._sample("*", sql, EVERY_ROW))
        fields = []
        for position, name in enumerate(names):
            values = [row[position] for row in sample if row[position] is not None]
            if not values and len(sample) == SAMPLE_ROWS:
                column = self.dialect.quote(name)
                found = self.rows(self._sample(column, sql, f"{column} IS NOT NULL"))
                values = [value for (value,) in found]
            fields.append(_field(name, values))
        return pa.schema(fields)

    def row_hash(self, schema: pa.Schema) -> str | None:
        return None

    def moment(self, time: datetime) -> str:
        return f"'{time:%Y-%m-%d %H:%M:%S.%f}'"

    def holds(self, arrow_type: pa.DataType) -> bool:
        return super().holds(arrow_type) and not pa.types.is_boolean(arrow_type)

    @contextmanager
    def writing(self, table: Table) -> Iterator[None]:
        with super().writing(table):
            with self.transaction(table) as transaction:
                assert isinstance(transaction, AlchemyTransaction)
                transaction.require_rollback()
            yield

    def new_transaction(self, connection: Any, writing: Table | None) -> AlchemyTransaction:
        return AlchemyTransaction(self, connection, writing)

    def _sample(self, columns: str, sql: str, where: str) -> str:
        """A query for the first rows of another that meet a condition."""
        select = f"SELECT {columns} FROM ({sql}) AS t WHERE {where}"
        return self.dialect.written(f"SELECT * FROM ({{0}}) AS t LIMIT {SAMPLE_ROWS}", select)

    def _small_result(self, connection: Any, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
        """The names of a query's columns, and all its rows."""
        with self.naming_errors():
            result = connection.exec_driver_sql(logged(sql), execution_options=VERBATIM)
            rows = list(map(tuple, result))
            connection.rollback()
        return list(result.keys()), rows


class _SqlServerSyntax(GlotSyntax):
    def literal(self, text: str) -> str:
        return "N" + super().literal(text)  # or it keeps only the letters of one code page


class _UnknownSyntax(GlotSyntax):
    """Standard SQL, for a database that SQLGlot does not know."""

    def quote(self, name: str) -> str:
        return super().quote(self._without_backslash(name))

    def literal(self, text: str) -> str:
        return super().literal(self._without_backslash(text))

    def _without_backslash(self, text: str) -> str:
        if "\\" in text:
            raise TanError(f"{text!r}: it is not known how this database reads a backslash")
        return text


def has_dialect(scheme: str) -> bool:
    """Whether SQLAlchemy is installed, and knows the databases of a URL scheme."""
    try:
        dialects = require("sqlalchemy.dialects", "sqlalchemy")
    except TanError:
        return False
    try:
        dialects.registry.load(scheme.replace("+", "."))
    except sqlalchemy().exc.NoSuchModuleError:
        return False
    return True


def _field(name: str, values: Sequence[Any]) -> pa.Field:
    """A column that has these values, among others. Decimals come as text, having no one scale."""
    kinds = set(map(type, values))
    if kinds == {UUID}:
        return pa.field(name, pa.string(), metadata={DECLARED: "uuid"})
    is_beyond_int64 = kinds == {int} and not -(2**63) <= min(values) <= max(values) < 2**63
    if Decimal in kinds or is_beyond_int64:
        return pa.field(name, pa.string(), metadata={DECLARED: "decimal"})
    times = [value for value in values if isinstance(value, date)]
    if times and isinstance(times[0], datetime):
        return pa.field(name, INSTANT if times[0].tzinfo else LOCAL_TIME)
    try:
        inferred = pa.infer_type(times or values or [""])
    except pa.ArrowException:
        inferred = pa.string()
    return pa.field(name, pa.string() if pa.types.is_nested(inferred) else inferred)
