"""Auditing a model's tables with SQL. Each check is a query that returns the offending rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from typing import Any

import duckdb
import pyarrow as pa

from tan_core.errors import CheckFailed, TanError

from ..data.engine import connect
from ..data.sql_files import list_sql, read_sql
from ..store.layout import TABLE_NAMES
from ..store.registry import Registry, audit_views

SHOWN_ROWS = 5
Check = dict[str, Any]  # name, rule, offending (how many), examples


def stored_tables(registry: Registry, version: str) -> dict[str, pa.Table]:
    return {name: registry.read(version, name) for name in TABLE_NAMES}


@contextmanager
def audit_database(tables: Mapping[str, pa.Table]) -> Iterator[Any]:
    """DuckDB with the documented views over these tables."""
    with connect() as connection:
        try:
            for name, table in tables.items():
                connection.from_arrow(table).create(f"stored_{name}")
            connection.execute(audit_views())
        except duckdb.Error as error:
            raise TanError(f"the model is damaged: {str(error).splitlines()[0]}") from None
        yield connection


def run_check(connection: Any, name: str, sql: str) -> Check:
    """The comment that opens the SQL states the rule."""
    rule = " ".join(line[3:] for line in takewhile(lambda x: x.startswith("-- "), sql.splitlines()))
    try:
        rows = connection.sql(sql).to_arrow_table()
    except duckdb.Error as error:  # such as a level too far out to number a cell
        rows = pa.table({"error": str(error).splitlines()[:1]})
    examples = rows.slice(0, SHOWN_ROWS).to_pylist()
    return {"name": name, "rule": rule, "offending": len(rows), "examples": examples}


def run_checks(connection: Any) -> list[Check]:
    return [run_check(connection, name, read_sql(f"audits/{name}")) for name in list_sql("audits")]


def audit_tables(tables: Mapping[str, pa.Table]) -> list[Check]:
    with audit_database(tables) as connection:
        return run_checks(connection)


def require_passed(checks: list[Check]) -> None:
    if failed := [check["name"] for check in checks if check["offending"]]:
        raise CheckFailed(f"the audit failed: {', '.join(failed)}")


def query(tables: Mapping[str, pa.Table], sql: str) -> pa.Table:
    with audit_database(tables) as connection:
        try:
            result = connection.sql(sql)
            return pa.table({}) if result is None else result.to_arrow_table()
        except duckdb.Error as error:
            raise TanError(f"the query failed: {' '.join(str(error).split())}") from None
