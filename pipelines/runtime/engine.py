"""DuckDB as tan's own engine, for counting, filtering and auditing."""

from __future__ import annotations

import os
import tempfile
import uuid
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# Past this DuckDB spills to disk, so memory does not grow with the rows.
MEMORY_LIMIT = "768MB"


def connect(threads: int | None = None) -> DuckDBPyConnection:
    """An in-memory database that downloads nothing and spills large work to a temporary folder."""
    import duckdb  # scoring files needs no DuckDB, and importing it takes a tenth of a second

    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "memory_limit": MEMORY_LIMIT,
        "temp_directory": os.path.join(tempfile.gettempdir(), f"tan-{uuid.uuid4().hex}"),
    }
    if threads:
        config["threads"] = threads
    connection = duckdb.connect(config=config)
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return connection
