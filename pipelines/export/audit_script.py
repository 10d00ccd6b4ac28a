"""An audit that needs no tan: a version's tables, the views and the checks, as one SQL script."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from ..audit.checks import audit_database, check_queries, imported_from, rule_of
from ..audit.recount import blocks_of
from ..databases.dialect import Dialect
from ..registry.trained import Trained
from ..registry.views import FOR_PEOPLE, views_for_checks
from ..runtime.sql_files import list_sql, read_sql
from .audit_schema import AuditSchema, versioned
from .audit_source import NoRecount, recount_query
from .audit_tables import create_table, flat_tables, insert_rows
from .audit_views import Translator, views_in
from .sql_text import comment, union_all

DEFAULT_SCHEMA = "tan_audit"  # followed by the version's name
RECOUNTED = "recounted_counts"
RECOUNTED_COLUMNS = ("scope_id", "cell", "class_index", "n")
SUMMARY = "audit_summary"
NOT_CHECKED = "not_checked"


@dataclass(frozen=True)
class AuditObjects:
    """What an audit puts in its schema. Each view's query is in the database's own SQL."""

    schema: AuditSchema
    tables: dict[str, pa.Table]
    views: dict[str, str]  # each after those that it reads
    source_views: dict[str, str]  # those that need the source, directly or not
    rules: dict[str, str]  # of each check, whose view is `check_<name>`

    def drops(self) -> Iterator[str]:
        """Statements that remove what an earlier run made, and nothing that depends on it."""
        for name in [SUMMARY, "check_source", RECOUNTED, *reversed(self.views)]:
            yield f"DROP VIEW IF EXISTS {self.schema.holding(name)}"
        for name in self.tables:
            yield f"DROP TABLE IF EXISTS {self.schema.holding(name)}"

    def loads(self) -> Iterator[str]:
        """Statements that make and fill the tables, and make the views over them."""
        for name, table in self.tables.items():
            yield create_table(self.schema, name, table)
        for name, table in self.tables.items():
            yield from insert_rows(self.schema, name, table)
            if self.schema.habits.after_loading:
                yield self.schema.habits.after_loading.format(self.schema.holding(name))
        yield from self._creations(self.views)

    def last_views(self) -> Iterator[str]:
        """Statements that make the recount's views, and the one that sums up all checks."""
        schema = self.schema
        counts = []
        for name in self.rules:
            counts.append(
                f"SELECT '{name}' AS {schema.column('check_name')}, "
                f"count(*) AS {schema.column('offending')} FROM {schema.holding(f'check_{name}')}"
            )
        yield from self._creations({**self.source_views, SUMMARY: union_all(counts)})

    def _creations(self, views: Mapping[str, str]) -> Iterator[str]:
        for name, query in views.items():
            yield f"CREATE VIEW {self.schema.holding(name)} AS\n{query}"


def to_audit_sql(
    trained: Trained,
    files: Mapping[str, pa.Table],
    dialect: Dialect,
    schema_name: str | None = None,
    table: str | None = None,
) -> str:
    """The script. Only in the default schema, which is the version's own, does it drop anything."""
    schema = AuditSchema(schema_name or versioned(DEFAULT_SCHEMA, trained.version), dialect)
    objects = audit_objects(files, schema, trained, table)
    statements = [*schema.create()]
    if schema_name is None:
        statements += objects.drops()
    statements += objects.loads()
    if schema.habits.has_transactions:
        statements = ["BEGIN", *statements, "COMMIT"]
    statements = [*schema.habits.session, *statements, *objects.last_views()]
    for name, rule in objects.rules.items():
        rows = f"{schema.holding(f'check_{name}')} AS offending"
        statements.append(f"{comment(rule)}\nSELECT '{name}' AS failed, offending.* FROM {rows}")
    if len(objects.tables[NOT_CHECKED]):
        statements.append(f"SELECT * FROM {schema.holding(NOT_CHECKED)}")
    return _heading(trained, objects) + "".join(f"\n\n{statement};" for statement in statements)


def audit_objects(
    files: Mapping[str, pa.Table],
    schema: AuditSchema,
    trained: Trained | None = None,
    table: str | None = None,
) -> AuditObjects:
    """The audit of a version's files, with a recount if the `trained` model is given."""
    network = imported_from(files)
    with audit_database(files) as connection:
        tables = flat_tables(connection, files)
        recount: str | NoRecount = NoRecount("`tan export --format audit-sql` writes the recount")
        if network:
            recount = NoRecount(_imported(network))
        elif trained:
            recount = recount_query(trained, blocks_of(connection, trained), schema, table)
    checks = check_queries(files)
    tables[NOT_CHECKED] = _not_checked(files, list(checks), recount)
    columns = {name: own.column_names for name, own in tables.items()}
    translator = Translator(schema, columns, _longest_list(tables))
    texts = [
        views_for_checks(files),
        read_sql("flat_listed_counts"),
        read_sql(f"views/{FOR_PEOPLE}"),
    ]
    views = {}
    for name, query in views_in("\n".join(texts)):
        views[name] = translator.view(name, query)
    for name, query in checks.items():
        views[f"check_{name}"] = translator.view(f"check_{name}", query)
    source_views = {}
    if isinstance(recount, str):
        checks["source"] = read_sql("recount/source")
        translator.declare(RECOUNTED, RECOUNTED_COLUMNS)
        source_views[RECOUNTED] = recount
        source_views["check_source"] = translator.view("check_source", checks["source"])
    rules = {name: rule_of(query) for name, query in checks.items()}
    return AuditObjects(schema, tables, views, source_views, rules)


def _imported(network: str | None) -> str:
    return f"the probability tables were imported from {network}, not counted from rows"


def _not_checked(
    files: Mapping[str, pa.Table], included: Sequence[str], recount: str | NoRecount
) -> pa.Table:
    """Each check that `tan audit` knows and the script lacks, with the reason."""
    reasons = {}
    for name in list_sql("audits"):
        if name not in included:
            reasons[name] = _imported(imported_from(files))
    if isinstance(recount, NoRecount):
        reasons["source"] = recount.reason
    if len(files["tokens"]):
        reasons["source_tokens"] = "SQL cannot split text into tokens: use `tan audit --source`"
    if "moments" in files:
        reasons["source_moments"] = "a script does not recount moments: use `tan audit --source`"
    layout = pa.schema({"not_checked": pa.string(), "reason": pa.string()})
    return pa.table([list(reasons), list(reasons.values())], layout)


def _longest_list(tables: Mapping[str, pa.Table]) -> int:
    last_places = []
    for name in ("scope_axes", "table_axes"):
        last_places.append(pc.max(tables[name]["position"]).as_py() or 0)
    return max(last_places) + 1


def _heading(trained: Trained, objects: AuditObjects) -> str:
    settings = trained.settings
    lines = [
        f"Audit of the {settings.kind} model of {settings.target}, version {trained.version}.",
        f"This loads the version's tables into {objects.schema} and makes views over them.",
        "Each query at the end gives the rows that fail one check: none, if all is well.",
        f"To check again later, read the view {SUMMARY} or the views check_*.",
    ]
    for row in objects.tables[NOT_CHECKED].to_pylist():
        lines.append(f"Not checked: {row['not_checked']}, since {row['reason']}.")
    return "\n".join(map(comment, lines))
