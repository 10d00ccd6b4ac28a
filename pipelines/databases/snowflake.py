"""Snowflake: `snowflake://USER:PASSWORD@ACCOUNT/DATABASE/SCHEMA?warehouse=NAME`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, unquote

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.extras import require
from ..runtime.log import logged
from .connected import Connected
from .plain_types import INSTANT, LOCAL_TIME
from .snowflake_dialect import DIALECT
from .staging import StagingTransaction
from .syntax import split_table_name
from .tables import Table

_FIXED_OPTIONS = {
    # Otherwise it asks the metadata services of three clouds where it is running.
    "platform_detection_timeout_seconds": 0.0,
    "log_imported_packages_in_telemetry": False,
    "arrow_number_to_decimal": True,
    "autocommit": True,
    "client_session_keep_alive": True,
}
_SESSION = {
    "CLIENT_TELEMETRY_ENABLED": False,
    "CLIENT_OUT_OF_BAND_TELEMETRY_ENABLED": False,
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "TIMEZONE": "UTC",
    # With every digit, the text of a time equals that time.
    "DATE_OUTPUT_FORMAT": "YYYY-MM-DD",
    "TIME_OUTPUT_FORMAT": "HH24:MI:SS.FF9",
    "TIMESTAMP_NTZ_OUTPUT_FORMAT": "YYYY-MM-DD HH24:MI:SS.FF9",
    "TIMESTAMP_LTZ_OUTPUT_FORMAT": "YYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM",
    "TIMESTAMP_TZ_OUTPUT_FORMAT": "YYYY-MM-DD HH24:MI:SS.FF9 TZH:TZM",
}
# By the driver's name for a type. Any other but FIXED comes as text.
_ARROW_TYPES = {
    "REAL": pa.float64(),
    "BOOLEAN": pa.bool_(),
    "BINARY": pa.binary(),
    "DATE": pa.date32(),
    "TIME": pa.time64("ns"),
    "TIMESTAMP_NTZ": pa.timestamp("us"),
    "TIMESTAMP_LTZ": pa.timestamp("us", "UTC"),
    "TIMESTAMP_TZ": pa.timestamp("us", "UTC"),
}
_UNQUOTED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_NO_SUCH_OBJECT = 2003  # the number of that error
_LARGEST_HASH = 2**62  # HASH is a NUMBER(19), which Arrow's integers need not hold


class Snowflake(Connected):
    """Every name is quoted, so that tan's own columns keep their letter case."""

    dialect = DIALECT

    @property
    def identity(self) -> str:
        """The account, database and schema."""
        options = self._options()
        place = [options.get(name, "") for name in ("account", "database", "schema")]
        return "snowflake://" + "/".join(place).lower()

    def connect(self) -> Any:
        options = self._options() | _FIXED_OPTIONS
        connection = _driver().connect(**options, session_parameters=dict(_SESSION))
        connection.telemetry_enabled = False
        return connection

    def execute(self, connection: Any, sql: str) -> None:
        with connection.cursor() as cursor:
            cursor.execute(sql)

    def fetch(self, connection: Any, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        """The driver gives each batch the narrowest integers that hold its values."""
        with connection.cursor() as cursor:
            cursor.execute(sql)
            schema = _arrow_schema(cursor.description)
            for table in cursor.fetch_arrow_batches(force_microsecond_precision=True):
                columns = list(map(self._as_declared, table.columns, schema))
                yield from pa.Table.from_arrays(columns, schema=schema).to_batches(rows)

    def rows_on(self, connection: Any, sql: str) -> list[tuple[Any, ...]]:
        """The results of SHOW and DESCRIBE do not come as Arrow."""
        with self.naming_errors(), connection.cursor() as cursor:
            return list(cursor.execute(logged(sql)).fetchall())

    def may_pass(self, error: Exception) -> bool:
        return type(error).__name__ in ("OperationalError", "InterfaceError", "RequestTimeoutError")

    def new_transaction(self, connection: Any, writing: Table | None) -> _SnowflakeTransaction:
        return _SnowflakeTransaction(self, connection, writing)

    def names_beside(self, table: Table) -> list[str]:
        catalog = "".join(DIALECT.quote(name) + "." for name in table.places[:-1])
        schema = DIALECT.literal(table.places[-1]) if table.places else "current_schema()"
        query = f"SELECT table_name FROM {catalog}information_schema.tables"
        return [name for (name,) in self.rows(f"{query} WHERE table_schema = {schema}")]

    def table(self, name: str) -> Table:
        """`orders` means ORDERS, as it does in SQL, unless there is a table called "orders"."""
        *places, own_name = split_table_name(name)
        if len(places) == 2:
            databases = self.rows("SELECT database_name FROM information_schema.databases")
            places[0] = _meant(places[0], [found for (found,) in databases])
        if places:
            catalog = "".join(DIALECT.quote(each) + "." for each in places[:-1])
            schemas = self.rows(f"SELECT schema_name FROM {catalog}information_schema.schemata")
            places[-1] = _meant(places[-1], [found for (found,) in schemas])
        table = Table(DIALECT, own_name, tuple(places))
        return table.beside(_meant(own_name, self.names_beside(table)))

    def companion(self, table: Table, ending: str) -> Table:
        """A name in capitals gets an ending in capitals, so that it too needs no quotes."""
        return table.with_ending(ending.upper() if table.name.isupper() else ending)

    def schema(self, sql: str) -> pa.Schema:
        with self.connection() as connection, self.naming_errors(), connection.cursor() as cursor:
            cursor.execute(logged(f"SELECT * FROM ({sql}) AS t LIMIT 0"))
            return _arrow_schema(cursor.description)

    def moment(self, time: datetime) -> str:
        return f"CAST('{time:%Y-%m-%d %H:%M:%S.%f}+00:00' AS TIMESTAMP_TZ)"

    def bytes_of(self, text: str) -> str:
        return f"hex_encode({DIALECT.text(text)})"

    def row_hash(self, schema: pa.Schema) -> str:
        columns = ", ".join(map(DIALECT.quote, schema.names))
        return f"CAST(mod(hash({columns}), {_LARGEST_HASH}) AS BIGINT)"

    def _options(self) -> dict[str, Any]:
        """The driver's arguments. Those after `?` are passed on by name."""
        location, _, query = self.address.resolved.partition("://")[2].partition("?")
        login, _, place = location.rpartition("@")
        user, _, password = login.partition(":")
        given = {"user": user, "password": password}
        given.update(zip(("account", "database", "schema"), place.split("/"), strict=False))
        options: dict[str, Any] = {name: unquote(text) for name, text in given.items() if text}
        for name, text in parse_qsl(query):
            options[name] = {"true": True, "false": False}.get(text.lower(), text)
            if name.endswith("timeout") and text.isdigit():
                options[name] = int(text)
        return options

    def _as_declared(self, column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
        try:
            return column.cast(field.type)
        except pa.ArrowInvalid:
            raise TanError(
                f"{self}: a column has values beyond {field.type}: cast it to text in a query"
            ) from None


class _SnowflakeTransaction(StagingTransaction):
    moment_type = "TIMESTAMP_TZ(9)"
    text_type = "VARCHAR"
    sql_types = {
        pa.bool_(): "BOOLEAN",
        pa.int64(): "BIGINT",
        pa.float64(): "DOUBLE",
        pa.string(): text_type,
        pa.date32(): "DATE",
        LOCAL_TIME: "TIMESTAMP_NTZ",
        INSTANT: "TIMESTAMP_TZ",
    }

    def column_types(self, table: Table) -> dict[str, str]:
        with self.database.naming_errors(), self.connection.cursor() as cursor:
            try:
                columns = cursor.execute(logged(f"DESCRIBE TABLE {table}")).fetchall()
            except _driver().ProgrammingError as error:
                if error.errno == _NO_SUCH_OBJECT:
                    return {}
                raise
        return {name: _widest(sql_type) for name, sql_type, *_ in columns}

    def insert(self, table: Table, rows: pa.Table) -> None:
        """The driver uploads Parquet files, and has them copied in."""
        pandas = require("pandas", "snowflake")
        tools = require("snowflake.connector.pandas_tools", "snowflake")
        tools.write_pandas(
            self.connection,
            rows.to_pandas(types_mapper=pandas.ArrowDtype),
            str(table),
            quote_identifiers=False,
            use_logical_type=True,
        )

    def load(self, tables: Iterable[pa.Table]) -> Table:
        """The driver is given only plain names, which it need not quote."""
        names: list[str] = []

        def numbered(table: pa.Table) -> pa.Table:
            names[:] = table.column_names
            return table.rename_columns([f"C{position}" for position in range(len(names))])

        loaded = super().load(map(numbered, tables))
        columns = [f"C{position} AS {DIALECT.quote(name)}" for position, name in enumerate(names)]
        return self.stage(f"SELECT {', '.join(columns)} FROM {loaded}") if names else loaded

    def create_as_statement(self, table: Table, select: str) -> str:
        return f"CREATE TRANSIENT TABLE {table} AS {select}"  # which is not kept once dropped


def _driver() -> Any:
    return require("snowflake.connector", "snowflake")


def _widest(sql_type: str) -> str:
    """A query's columns are only as wide as its literals, and width costs nothing."""
    if sql_type.startswith("VARCHAR"):
        return "VARCHAR"
    return re.sub(r"NUMBER\(\d+,0\)", "NUMBER(38,0)", sql_type)


def _meant(name: str, existing: Sequence[str]) -> str:
    if name in existing or not _UNQUOTED_NAME.fullmatch(name):
        return name
    return name.upper()


def _arrow_schema(description: Sequence[Any]) -> pa.Schema:
    type_names = _driver().constants.FIELD_ID_TO_NAME
    fields = []
    for column in description:
        type_name = type_names[column.type_code]
        if type_name != "FIXED":
            arrow_type = _ARROW_TYPES.get(type_name, pa.string())
        elif column.scale:
            arrow_type = pa.decimal128(column.precision, column.scale)
        else:
            arrow_type = pa.int64()  # every whole number is declared with 38 digits
        fields.append(pa.field(column.name, arrow_type))
    return pa.schema(fields)
