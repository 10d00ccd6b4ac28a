"""Recounting a model's source with plain SQL. Only the readers are shared with training."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..config.reading import ReadSettings
from ..data.columns import NO_AMOUNT, column_type, one_chunk
from ..data.engine import literal, quote
from ..data.progress import advance, stage
from ..data.roles import Roles
from ..data.scratch import Scratch
from ..data.sources.opening import is_duckdb, is_postgres, open_source
from ..data.sql_files import read_sql
from ..export.sql_levels import DIALECTS, amount_expression, bin_expression, text_expression
from ..store.trained import Trained
from .audit import Check, run_check
from .corpus import decays
from .fit import expected_columns
from .gates import training_rows

DUCKDB = DIALECTS["duckdb"]
SCOPES_PER_QUERY = 32
_NEEDLESS_ENDING = r"\.0+$|( 00:00:00)?\+00$| 00:00:00$|^-?nan$"  # of a number or time as text


def recount(connection: Any, trained: Trained, overrides: Mapping[str, Any]) -> list[Check]:
    """`overrides` has the source, and any read settings that differ from those of training."""
    settings, schema = trained.settings, trained.model.schema
    if not (is_duckdb(overrides["source"]) or is_postgres(overrides["source"])):
        overrides = {"query": None, "partition_by": [], **overrides}
        if settings.source and (is_duckdb(settings.source) or "://" in settings.source):
            overrides = {"table": None, **overrides}
    elif {"table", "query"} & overrides.keys():
        overrides = {"table": None, "query": None, **overrides}
    roles = Roles(settings.target, schema.names, tuple(settings.text), settings.weight)
    roles = replace(roles, forced=trained.lineage.get("read_as", {}))
    columns = "".join(f"a{i} INTEGER, " for i in range(len(schema.variables)))
    connection.execute(read_sql("counts/recount_tables").format(columns=columns))
    for position, variable in enumerate((*schema.variables, schema.target)):
        if variable.edges is None:
            known = {"value": list(variable.codes), "level": list(variable.codes.values())}
            connection.register(f"known{position}", pa.table(known))
    reading = settings.only(ReadSettings, **overrides)
    with open_source(reading, expected=expected_columns(settings)) as source, stage("recounting"):
        units = training_rows(source, settings.key, trained.lineage.get("holdout", 0)).units
        for unit, decay in zip(units, decays(len(units), settings.half_life), strict=True):
            for batch in unit.batches(roles.request(Scratch())):
                _encode(connection, trained, roles, batch(), decay)
    place = {name: position for position, name in enumerate(schema.names)}
    queries = []
    for scope_id, names in connection.sql("FROM scopes").fetchall():
        own = [f"a{place[name]}" for name in names]
        fill = {"levels": ", ".join(own), "columns": "".join(f"{each}, " for each in own)}
        queries.append(read_sql("counts/recount").format(scope_id=scope_id, **fill))
    for start in range(0, len(queries), SCOPES_PER_QUERY):
        chunk = "UNION ALL\n".join(queries[start : start + SCOPES_PER_QUERY])
        connection.execute(f"INSERT INTO recount {chunk}")
    checks = [run_check(connection, "source", read_sql("counts/compare"))]
    if roles.texts:
        checks.append(run_check(connection, "source_tokens", read_sql("counts/compare_tokens")))
    return checks


def _encode(connection: Any, trained: Trained, roles: Roles, table: pa.Table, decay: float) -> None:
    schema = trained.model.schema
    place = {name: f"c{position}" for position, name in enumerate(table.column_names)}
    numbered = table.rename_columns(list(place.values()))
    connection.register("batch", numbered.append_column("row", pa.array(np.arange(len(table)))))
    levels, joins = [], []
    for position, variable in enumerate((*schema.variables, schema.target)):
        found = column_type(table.schema.field(variable.name).type)
        column = quote(place[variable.name])
        if variable.edges is not None:
            amount = amount_expression(
                variable, _amount(column, table.schema.field(variable.name).type), DUCKDB
            )
            levels.append(bin_expression(variable, amount, DUCKDB, unobserved="-1"))
            continue
        text = text_expression("raw", DUCKDB)
        if found in ("number", "timestamp"):
            text = f"nullif(regexp_replace({text}, '{_NEEDLESS_ENDING}', ''), '')"
        null = str(variable.null_code) if variable.has_null else "-1"
        null = "NULL" if variable is schema.target else null
        spelled = f"SELECT raw, {text} AS value FROM (SELECT DISTINCT {column} AS raw FROM batch)"
        joins.append(
            f"LEFT JOIN (SELECT raw, coalesce(level, -1) AS level FROM ({spelled}) LEFT JOIN "
            f"known{position} USING (value) WHERE value IS NOT NULL) AS m{position} "
            f"ON m{position}.raw = {column}"
        )
        levels.append(f"coalesce(m{position}.level, {null})")
    weight = f"CAST({place[roles.weight]} AS DOUBLE)" if roles.weight else "1"
    attributes = "".join(f"{level}, " for level in levels[:-1])
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE piece AS FROM (SELECT row, {attributes} {levels[-1]} AS "
        f"class_index, {weight} * {decay!r}::DOUBLE AS weight FROM batch {' '.join(joins)}) "
        "WHERE class_index IS NOT NULL AND weight > 0;"
        "INSERT INTO encoded SELECT * EXCLUDE (row) FROM piece"
    )
    for name in roles.texts:
        from ..data.tokens import Tokeniser

        connection.register(
            "words", Tokeniser.of(trained.settings)(one_chunk(table[name])).to_arrow()
        )
        connection.execute(
            f"INSERT INTO found_tokens SELECT {literal(name)}, token, class_index, sum(weight) "
            "FROM words JOIN piece USING (row) GROUP BY ALL"
        )
    advance(len(table))


def _amount(column: str, arrow: pa.DataType) -> str:
    """The column in a form that can be cast to a number or a date."""
    if column_type(arrow) == "text":
        markers = ", ".join(map(literal, sorted(NO_AMOUNT)))
        return f"CASE WHEN lower(trim({column})) NOT IN ({markers}) THEN {column} END"
    is_span = pa.types.is_duration(arrow) or pa.types.is_time(arrow)
    return f"epoch({column})" if is_span else column
