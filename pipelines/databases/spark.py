"""Spark and Databricks, through Spark Connect."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pyarrow as pa

from ..runtime.extras import require
from ..runtime.log import logged
from .connected import Connected
from .spark_dialect import DIALECT
from .spark_transaction import SparkTransaction
from .tables import Table

# Files that vanish under a query, writers that clash, and a server that is away.
_PASSING_ERRORS = re.compile(
    "FILE_NOT_EXIST|FileNotFound|Concurrent|UNAVAILABLE|RETRIES_EXCEEDED|INVALID_HANDLE"
)
# The client's default is to try a server that is away for over ten minutes. These tries take
# about twenty seconds.
RETRIES = {"max_retries": 6, "initial_backoff": 300, "backoff_multiplier": 2}
_CLUSTER = re.compile(r";x-databricks-cluster-id=[^;]*")


class Spark(Connected):
    """A run has one session, since each session remembers which files a table has."""

    dialect = DIALECT
    shares_connection = True

    @property
    def identity(self) -> str:
        """The host, port and cluster."""
        server, _, options = self.address.resolved.partition("://")[2].partition("/")
        return f"sc://{server}{''.join(_CLUSTER.findall(options))}"

    def connect(self) -> Any:
        sessions = require("pyspark.sql.connect.session", "spark")
        retries = require("pyspark.sql.connect.client.retries", "spark")
        # The builder would also make it the default session of the whole process.
        session = sessions.SparkSession("sc://" + self.address.resolved.partition("://")[2])
        session.client.set_retry_policies([retries.DefaultPolicy(**RETRIES)])
        session.clearProgressHandlers()
        session.conf.set("spark.sql.session.timeZone", "UTC")
        return session

    def disconnect(self, connection: Any) -> None:
        """`stop` would also stop a local server that the user's program has started."""
        try:
            connection.client.release_session()
        finally:
            connection.client.close()

    def execute(self, connection: Any, sql: str) -> None:
        connection.sql(sql)

    def fetch(self, connection: Any, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        """The frame's own methods give all the rows at once, or one by one."""
        plan = connection.sql(sql)._plan.to_proto(connection.client)
        for piece in connection.client.to_table_as_iterator(plan, {}):
            if isinstance(piece, pa.Table):
                yield from piece.to_batches()

    def may_pass(self, error: Exception) -> bool:
        return bool(_PASSING_ERRORS.search(f"{type(error).__name__} {error}"))

    def names_beside(self, table: Table) -> list[str]:
        query = f"SHOW TABLES IN {table.place}" if table.places else "SHOW TABLES"
        return [name for _, name, _ in self.rows(query)]

    def new_transaction(self, connection: Any, writing: Table | None) -> SparkTransaction:
        return SparkTransaction(self, connection, writing)

    def schema(self, sql: str) -> pa.Schema:
        types = require("pyspark.sql.pandas.types", "spark")
        with self.connection() as session, self.naming_errors():
            return types.to_arrow_schema(session.sql(logged(_as_query(sql))).schema, timezone="UTC")

    def moment(self, time: datetime) -> str:
        return f"TIMESTAMP '{time:%Y-%m-%d %H:%M:%S.%f}Z'"

    def bytes_of(self, text: str) -> str:
        return f"CAST({text} AS BINARY)"

    def row_hash(self, schema: pa.Schema) -> str:
        """xxhash64 passes over a null, and refuses a map."""
        values = []
        for field in schema:
            value = DIALECT.quote(field.name)
            if pa.types.is_nested(field.type):
                value = DIALECT.text(value)
            if pa.types.is_string(field.type):
                value = self.bytes_of(value)
            values += [value, f"isnull({value})"]
        return f"xxhash64({', '.join(values)})"

    def exact_sum(self, number: str) -> str:
        return DIALECT.text(f"sum(CAST({number} AS DECIMAL(20, 0)))")


def _as_query(sql: str) -> str:
    """Spark runs a statement as soon as it is given one, so only a query may get that far."""
    return f"SELECT * FROM ({sql}) AS t"
