"""Auditing a version's files with SQL. Each check is a query that returns the offending rows."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa

from tan_core.errors import CheckFailed, TanError

from ..registry.layout import MANIFEST, SMALL_FILES
from ..registry.records import Record
from ..registry.views import views_for_checks, views_for_people
from ..runtime.engine import connect
from ..runtime.log import logged
from ..runtime.secrets import one_line
from ..runtime.sql_files import list_sql, read_sql

SHOWN_ROWS = 5
# An imported network's probabilities come from no counts, which the other checks are about.
CHECKS_WITHOUT_COUNTS = ("log_values", "names", "sums_to_one")


class Check(Record):
    """What came of one check."""

    name: str
    rule: str
    offending: int
    examples: list[dict[str, Any]]


@contextmanager
def audit_database(files: Mapping[str, pa.Table]) -> Iterator[Any]:
    """DuckDB with a version's files, and the views that the checks read."""
    with connect() as connection:
        try:
            for name, table in files.items():
                _add_file(connection, name, table)
            # Several checks read each of these, so they are worked out once.
            connection.execute(read_sql("flat").replace("TEMP VIEW", "TEMP TABLE"))
            connection.execute(views_for_checks(files))
        except (duckdb.Error, KeyError) as error:
            raise TanError(f"the model is damaged: {_first_line(error)}") from error
        yield connection


def rule_of(sql: str) -> str:
    """A check's rule, which the comment that opens its SQL states."""
    rule = []
    for line in sql.splitlines():
        if not line.startswith("-- "):
            break
        rule.append(line.removeprefix("-- "))
    return " ".join(rule)


def run_check(connection: Any, name: str, sql: str) -> Check:
    """Run one check."""
    try:
        rows = connection.sql(logged(sql)).to_arrow_table()
    except duckdb.Error as error:  # such as a level too far out to number a cell
        rows = pa.table({"error": [_first_line(error)]})
    examples = rows.slice(0, SHOWN_ROWS).to_pylist()
    return Check(name=name, rule=rule_of(sql), offending=len(rows), examples=examples)


def imported_from(files: Mapping[str, pa.Table]) -> str | None:
    """The network file whose tables a version took, or None if it counted rows."""
    lineage = json.loads(files[MANIFEST]["lineage"][0].as_py())
    return lineage.get("imported_from") or None


def check_queries(files: Mapping[str, pa.Table]) -> dict[str, str]:
    """The SQL of each check that applies to a version, by name."""
    names = CHECKS_WITHOUT_COUNTS if imported_from(files) else list_sql("audits")
    queries = {name: read_sql(f"audits/{name}") for name in names}
    if "moments" in files:
        queries |= {name: read_sql(f"continuous/{name}") for name in list_sql("continuous")}
    return queries


def run_checks(connection: Any, files: Mapping[str, pa.Table]) -> list[Check]:
    """Every check that applies, on the `audit_database` of these files."""
    return [run_check(connection, name, sql) for name, sql in check_queries(files).items()]


def audit_files(files: Mapping[str, pa.Table]) -> list[Check]:
    """Every check, on a version's files."""
    with audit_database(files) as connection:
        return run_checks(connection, files)


def require_passed(checks: Sequence[Check]) -> None:
    """Raise if any check found a row."""
    failed = [check.name for check in checks if check.offending]
    if failed:
        raise CheckFailed(f"the audit failed: {', '.join(failed)}")


def query(files: Mapping[str, pa.Table], sql: str) -> pa.Table:
    """A user's own query on the views."""
    with audit_database(files) as connection:
        try:
            connection.execute(views_for_people())
            result = connection.sql(logged(sql))
            return pa.table({}) if result is None else result.to_arrow_table()
        except duckdb.Error as error:
            raise TanError(f"the query failed: {one_line(error)}") from error


def _add_file(connection: Any, name: str, table: pa.Table) -> None:
    """As `stored_<name>`, with nulls for any column that its format did not have yet."""
    for field in SMALL_FILES.get(name, ()):
        if field.name not in table.column_names:
            table = table.append_column(field, pa.nulls(len(table), field.type))
    if name == "counts":  # the checks read `flat_counts`, so a copy would not pay
        connection.register(f"stored_{name}", table)
    else:
        connection.from_arrow(table).create(f"stored_{name}")


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
