"""ClickHouse inside this process, with its tables in a folder: `chdb://PATH[?database=NAME]`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from typing import Any
from urllib.parse import parse_qsl

import pyarrow as pa
from filelock import FileLock

from tan_core.errors import TanError

from ..runtime.extras import require
from ..runtime.secrets import Address
from .clickhouse import LONG_QUERIES, ClickHouse, allowing_long_queries
from .tables import Table


class ChdbFolder(ClickHouse):
    """One process at a time can open the folder, and a process one folder at a time."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        path, _, query = address.resolved.partition("://")[2].partition("?")
        if not path:
            raise TanError("chdb:// needs the path of a folder, as in chdb://data/warehouse")
        self.path = os.path.realpath(os.path.expanduser(path))
        self._database = dict(parse_qsl(query)).get("database")

    def __str__(self) -> str:
        return f"chdb://{self.path}" + (f"?database={self._database}" if self._database else "")

    @property
    def identity(self) -> str:
        return str(self)

    def exists(self) -> bool:
        return os.path.isdir(self.path)

    def connect(self) -> Any:
        require("chdb", "chdb")
        driver = require("clickhouse_connect", "chdb")
        if not self.exists():
            raise TanError(f"{self}: no such local folder")
        client = driver.get_client(interface="chdb", path=self.path, database=self._database)
        return allowing_long_queries(client)

    def fetch(self, connection: Any, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        """clickhouse-connect would hold all the rows of a query in memory."""
        with closing(require("chdb", "chdb").connect(self.path)) as engine:
            for name, value in LONG_QUERIES.items():
                engine.query(f"SET {name} = {value}")
            if self._database:
                engine.query(f"USE {self.dialect.quote(self._database)}")
            with engine.send_query(sql, "ArrowStream") as blocks:
                for block in blocks:
                    yield from pa.ipc.open_stream(block.bytes())

    def create_schema(self, name: str) -> None:
        self._create()
        super().create_schema(name)

    def locked(self, table: Table) -> AbstractContextManager[object]:
        self._create()
        return FileLock(os.path.join(self.path, table.prefix("lock") + "file"))

    def _create(self) -> None:
        with self.naming_errors():
            os.makedirs(self.path, exist_ok=True)

    def may_pass(self, error: Exception) -> bool:
        return "Unable to open" in str(error) or super().may_pass(error)
