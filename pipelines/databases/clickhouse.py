"""ClickHouse, through clickhouse-connect."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import pyarrow as pa

from ..runtime.extras import require
from ..runtime.log import logged
from .base import DECLARED, as_tuples, select_each
from .clickhouse_dialect import DIALECT
from .clickhouse_transaction import ClickHouseTransaction, bare_type, database_of
from .connected import Connected
from .tables import Table

# The SQL of a large model is far beyond the default limits.
LONG_QUERIES = {
    "max_query_size": 2**30,
    "max_ast_elements": 2**30,
    "max_expanded_ast_elements": 2**30,
}
# The driver's default of five minutes would end a long scan.
LONGEST_QUERY_SECONDS = 24 * 3600
_SQL_TYPE = b"clickhouse"  # the key of a column's own type in its metadata
_WIDE_NUMBER = re.compile(r"U?Int(128|256)")
# Arrow would get these as bare numbers or bytes, or not at all.
_AS_TEXT = re.compile(
    r"UUID|U?Int(128|256)|Enum.*|IPv[46]|FixedString.*|JSON.*|Variant.*|Dynamic.*"
)
_HASH_OF_NULL = 0x9E3779B97F4A7C15  # any number will do that no common value hashes to
_PASSING_ERRORS = re.compile("TIMEOUT|TOO_MANY|NETWORK_ERROR|MEMORY_LIMIT|QUERY_WAS_CANCELLED")


class ClickHouse(Connected):
    """A server, reached over HTTP or HTTPS."""

    dialect = DIALECT

    @property
    def identity(self) -> str:
        """The host, port and database."""
        url = urlsplit("//" + self.address.resolved.partition("://")[2].rpartition("@")[2])
        in_query = dict(parse_qsl(url.query)).get("database")
        return f"clickhouse://{url.netloc}/{in_query or url.path.strip('/')}"

    def connect(self) -> Any:
        driver = require("clickhouse_connect", "clickhouse")
        client = driver.get_client(
            dsn=self.address.resolved,
            autogenerate_session_id=False,
            send_receive_timeout=LONGEST_QUERY_SECONDS,
            query_retries=0,  # a statement that is sent again could insert its rows twice
        )
        return allowing_long_queries(client)

    def execute(self, connection: Any, sql: str) -> None:
        connection.raw_query(sql, settings={"wait_end_of_query": 1})

    def fetch(self, connection: Any, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        with connection.query_arrow_stream(sql, use_strings=True) as batches:
            yield from batches

    def rows_on(self, connection: Any, sql: str) -> list[tuple[Any, ...]]:
        with self.naming_errors():
            return as_tuples(connection.query_arrow(logged(sql), use_strings=True))

    def may_pass(self, error: Exception) -> bool:
        is_connection = type(error).__name__ in ("OperationalError", "StreamFailureError")
        return is_connection or bool(_PASSING_ERRORS.search(str(error)))

    def names_beside(self, table: Table) -> list[str]:
        query = f"SELECT name FROM system.tables WHERE database = {database_of(table)}"
        return [name for (name,) in self.rows(query)]

    def new_transaction(self, connection: Any, writing: Table | None) -> ClickHouseTransaction:
        return ClickHouseTransaction(self, connection, writing)

    def create_schema(self, name: str) -> None:
        self.run(f"CREATE DATABASE IF NOT EXISTS {DIALECT.quote_table(name)}")

    def schema(self, sql: str) -> pa.Schema:
        with self.connection() as connection:
            described = []
            for name, sql_type, *_ in self.rows_on(connection, f"DESCRIBE ({sql})"):
                described.append(_field(name, sql_type))
            expressions = [self.expression(field, True) for field in described]
            with self.naming_errors():
                query = f"{select_each(expressions, sql)} LIMIT 0"
                types = connection.query_arrow(query, use_strings=True).schema.types
        return pa.schema(map(pa.Field.with_type, described, types))

    def expression(self, field: pa.Field, is_key: bool) -> str:
        name = DIALECT.quote(field.name)
        sql_type = (field.metadata or {}).get(_SQL_TYPE, b"").decode()
        if _AS_TEXT.fullmatch(sql_type):
            return f"toString({name})"
        if sql_type.startswith("DateTime64"):
            return f"toTimeZone({name}, 'UTC')"
        if sql_type.startswith("DateTime"):  # it would come as a number of seconds
            return f"toDateTime64({name}, 3, 'UTC')"
        return name

    def moment(self, time: datetime) -> str:
        return f"toDateTime64('{time:%Y-%m-%d %H:%M:%S.%f}', 6, 'UTC')"

    def comparable(self, field: pa.Field) -> str:
        return self.expression(field, True)

    def row_hash(self, schema: pa.Schema) -> str:
        hashes = []
        for field in schema:
            value = self.expression(field, True)
            if pa.types.is_nested(field.type):
                value = f"toString({value})"
            hashes.append(f"ifNull(cityHash64({value}), {_HASH_OF_NULL})")
        return f"cityHash64({', '.join(hashes)})"


def allowing_long_queries(client: Any) -> Any:
    """The client, with those of the limits raised that its user may change."""
    for name, value in LONG_QUERIES.items():
        setting = client.server_settings.get(name)
        if setting and not setting.readonly:
            client.set_client_setting(name, value)
    return client


def _field(name: str, sql_type: str) -> pa.Field:
    """A column whose Arrow type is not known yet."""
    sql_type = bare_type(sql_type)
    metadata = {_SQL_TYPE: sql_type}
    if sql_type == "UUID":
        metadata[DECLARED] = "uuid"
    if _WIDE_NUMBER.fullmatch(sql_type):
        metadata[DECLARED] = "decimal"
    return pa.field(name, pa.null(), metadata=metadata)
