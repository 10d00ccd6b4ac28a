"""The export formats by name."""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.errors import TanError

from ..registry.trained import Trained
from .dot import to_dot
from .sql_select import to_sql
from .xmlbif import to_xmlbif


def export(
    trained: Trained,
    format: str,
    table: str | None = None,
    dialect: str = "duckdb",
    key: Sequence[str] | str | None = None,
) -> str:
    if format == "sql":
        if not table:
            raise TanError("table: name the table that the SELECT is to score")
        keys = trained.settings.key if key is None else [key] if isinstance(key, str) else key
        return to_sql(trained, table, dialect, keys)
    if format not in ("xmlbif", "dot"):
        raise TanError(f"format: expected sql, xmlbif or dot, not {format!r}")
    return to_dot(trained) if format == "dot" else to_xmlbif(trained)
