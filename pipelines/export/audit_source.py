"""The recount of an audit script, written from a version's records without seeing the table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from ..audit.blocks import Block
from ..audit.partitions import Share
from ..audit.recount import trained_partitions
from ..audit.warehouse_sql import TableRows
from ..databases.dialect import Dialect
from ..databases.pushdown import PUSHDOWNS, pushdown
from ..databases.syntax import split_table_name
from ..registry.trained import Trained
from ..sources.column_names import match_columns
from ..sources.lots_sql import HashedType, split_rows
from ..sources.partition_names import NULL_PARTITION, partition_texts
from ..sources.selection import filtered
from ..sources.window import Window
from .audit_schema import AuditSchema

BETWEEN_VALUES = " // "  # of several partition columns, in the one text that stands for them


@dataclass(frozen=True)
class NoRecount:
    """Why a script cannot recount."""

    reason: str


def recount_query(
    trained: Trained, blocks: Sequence[Block], schema: AuditSchema, table: str | None
) -> str | NoRecount:
    """The query for `recounted_counts`, on `table` or else on what the version was trained on."""
    dialect = schema.dialect
    query = _table_or_query(trained, schema, table)
    partitions = trained_partitions(trained, None)
    columns = _partition_columns([partition.name for partition in partitions])
    shares = {}
    for partition in partitions:
        decay = partition.decay or 1.0
        key = dialect.literal(_partition_key(partition.name)) if columns else str(decay)
        shares[key] = Share(decay)
    if not shares:  # a model that was fitted in memory names no partition
        shares["0"] = Share(1 / trained.lineage.weight_unit)
    reason = _obstacle(trained, dialect, query, bool(columns), len(shares))
    if reason or query is None:
        return NoRecount(reason)
    query = _without_holdout(trained, dialect, _selected(trained, dialect, query, columns))
    partition_key = "0"
    if columns:
        partition_key = _partition_key_sql(columns, dialect)
        is_trained = f"{partition_key} IN ({', '.join(shares)})"
        query = f"SELECT * FROM ({query}) AS source WHERE {is_trained}"
    return TableRows(trained, dialect, query, partition_key, {}).recount(shares, blocks)


def _obstacle(
    trained: Trained, dialect: Dialect, query: str | None, has_partitions: bool, decays: int
) -> str:
    """What keeps SQL from finding the rows that were counted; empty if nothing does."""
    if trained.lineage.updated_from:
        return "the version was updated with rows of which it has no record"
    if query is None:
        return "the version was not trained on a database: export it again with --table"
    if decays > 1 and not has_partitions:
        return "the version weighed its rows by their files, which a table does not tell apart"
    if trained.holdout.share and trained.holdout.rule == 1:
        return "format 1 held rows out by a hash that SQL cannot follow: use `tan audit --source`"
    if trained.holdout.share and dialect.name not in PUSHDOWNS:
        return f"{dialect.name} cannot work out which rows were held out: use `tan audit --source`"
    return ""


def _table_or_query(trained: Trained, schema: AuditSchema, table: str | None) -> str | None:
    settings = trained.settings
    if table is None and settings.query:
        return settings.query.strip().rstrip(";") + "\n"  # it may end in a comment
    _, was_in_database, recorded = (trained.lineage.source or "").partition(" table ")
    if table is None and was_in_database:
        table = settings.table or recorded
    if table is None:
        return None
    pieces = split_table_name(table)
    if len(pieces) == 1 and schema.habits.default_schema:
        pieces.insert(0, _schema_in_url(settings.source) or schema.habits.default_schema)
    quoted = [schema.dialect.quote(schema.folded(piece)) for piece in pieces]
    return f"SELECT * FROM {'.'.join(quoted)}"


def _schema_in_url(source: str | None) -> str | None:
    """The last piece of `snowflake://account/database/schema`."""
    if not source or not source.startswith("snowflake://"):
        return None
    _, _, name = urlsplit(source).path.strip("/").partition("/")
    return unquote(name)


def _selected(trained: Trained, dialect: Dialect, query: str, partition_by: Sequence[str]) -> str:
    """The rows within the filter and the window, with the model's names for their columns."""
    settings = trained.settings
    stored_names = trained.lineage.stored_names
    conditions = []
    if settings.where:
        conditions.append(f"({settings.where}\n)")  # it may end in a comment
    window = Window.of(settings)
    if window and not window.selects_partitions(list(partition_by)):
        name = _recorded_spelling(trained, str(window.column))
        conditions.append(window.condition(dialect.literal, dialect.quote(name)))
    query = filtered(query, conditions)
    if not stored_names:
        return query
    schema = trained.model.schema
    needed = [*schema.columns(), schema.target.name, *partition_by, *_hashed_columns(trained)]
    if settings.weight:
        needed.append(settings.weight)
    columns = []
    for name in dict.fromkeys(needed):
        stored = dialect.column("t", stored_names.get(name, name))
        columns.append(f"{stored} AS {dialect.quote(name)}")
    return f"SELECT {', '.join(columns)} FROM ({query}) AS t"


def _recorded_spelling(trained: Trained, name: str) -> str:
    """The table's own name for a column that the user named."""
    found = match_columns([name], trained.lineage.columns).get(name, name)
    return trained.lineage.stored_names.get(found, found)


def _hashed_columns(trained: Trained) -> list[str]:
    holdout = trained.holdout
    return sorted(holdout.keys or holdout.columns) if holdout.share else []


def _without_holdout(trained: Trained, dialect: Dialect, query: str) -> str:
    holdout = trained.holdout
    if not holdout.share:
        return query
    hashed: dict[str, HashedType] = {}
    for name in _hashed_columns(trained):
        hashed[name] = trained.lineage.holdout_types.get(name, "unknown")
    return split_rows(pushdown(dialect), query, hashed, bool(holdout.keys), holdout.lots, False)


def _partition_columns(names: Sequence[str]) -> list[str]:
    """The columns whose values name the partitions. Files' names are no such values."""
    if not names or not all("=" in name for name in names):
        return []
    return list(partition_texts(names[0]))


def _partition_key(name: str) -> str:
    texts = partition_texts(name).values()
    return BETWEEN_VALUES.join(NULL_PARTITION if text is None else text for text in texts)


def _partition_key_sql(columns: Sequence[str], dialect: Dialect) -> str:
    """SQL for a row's `_partition_key`, whatever the types of the columns."""
    texts = []
    for name in columns:
        text = dialect.canonical_text(dialect.column("source", name))
        texts.append(f"coalesce({text}, {dialect.literal(NULL_PARTITION)})")
    key = texts[0]
    for text in texts[1:]:
        key = dialect.written(f"{{0}} || '{BETWEEN_VALUES}' || {{1}}", key, text)
    return key
