"""Keeping the audit of every promoted version in a database.

Each version gets a schema of its own, so publishing never overwrites a finished one. It is finished
once the table `PUBLISHED` lists it. Whatever a failure left before that is made again.
"""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from itertools import chain

import pyarrow as pa

from tan_core.errors import TanError, Unavailable

from ..config.audit import AuditTables
from ..databases.base import Database
from ..databases.schemes import find_database, find_dialect
from ..registry.folder import Registry
from ..runtime.secrets import Address
from ..sources.fragment import naming_errors
from .audit_schema import AuditSchema, versioned
from .audit_script import SUMMARY, audit_objects
from .audit_tables import create_table, insert_rows

PUBLISHED = "published_versions"
PUBLISHED_COLUMNS = pa.schema({"version": pa.string(), "schema_name": pa.string()})
# The named schema shows these views of the current version.
CURRENT_VIEWS = (
    "model",
    "classes",
    "variables",
    "levels",
    "tokens",
    "counts",
    "class_counts",
    "attribute_counts",
    "pair_counts",
    "cmi",
    "recomputed_cmi",
    "edges",
    "probabilities",
    "recomputed_probabilities",
    "weights",
    "factor_values",
    "gaussian_terms",
    "gaussian_scores",
    "gaussian_means",
    "gaussian_roots",
    "text_weights",
    "token_values",
    SUMMARY,
)
LISTING_BATCH_ROWS = 4096


def publish_audits(registry: Registry, settings: AuditTables) -> list[str]:
    """Publish each version that is or was current and is not there yet, and give their names."""
    database = find_database(settings.database)
    if database is None:
        raise TanError(f"audit_tables: {Address(settings.database)} is not a database")
    if registry.current() is None:
        return []
    publisher = _Publisher(database, settings.schema_name)
    added = []
    if not database.exists():
        with database.writing(database.table(PUBLISHED)):
            pass  # which makes its file or folder
    with database.holding():
        publisher.claim_schema()
        if _promoted(registry) - publisher.published():
            with registry.writing():  # keeps out another run of the job, and pruning
                for version in sorted(_promoted(registry) - publisher.published()):
                    publisher.add(registry, version)
                    added.append(version)
        current = registry.choose()
        if current in publisher.published():  # or else the run that promoted it is about to
            publisher.show(current)
    return added


def _promoted(registry: Registry) -> set[str]:
    """The versions that have been current, and have not been pruned."""
    promoted = registry.log().versions_with(["promoted", "rolled back"])
    return {registry.choose(), *promoted.intersection(registry.versions())}


class _Publisher:
    """The named schema of a database, and the versions' schemas beside it."""

    def __init__(self, database: Database, schema_name: str) -> None:
        self._database = database
        self._name = schema_name
        self._schema = AuditSchema(schema_name, find_dialect(database.dialect.name))

    def claim_schema(self) -> None:
        """Make the list of versions. From then on, tan may replace its views in the schema."""
        schema = self._schema
        if self._has(PUBLISHED):
            return
        for name in filter(self._has, CURRENT_VIEWS):
            raise TanError(f"audit_tables: {schema} has a {name} of its own: name another schema")
        self._run(
            [*schema.create(), create_table(schema, PUBLISHED, PUBLISHED_COLUMNS.empty_table())]
        )

    def published(self) -> set[str]:
        """The versions whose schemas are finished."""
        query = f"SELECT {self._schema.column('version')} FROM {self._schema.holding(PUBLISHED)}"
        versions = set()
        with naming_errors(self._database):
            for batch in self._database.stream(query, LISTING_BATCH_ROWS):
                versions.update(batch[0].to_pylist())
        return versions

    def add(self, registry: Registry, version: str) -> None:
        """Fill a version's schema, and then list it."""
        own = self._schema_of(version)
        objects = audit_objects(registry.version(version).files(), own)
        entry = pa.table([[version], [str(own)]], PUBLISHED_COLUMNS)
        listing = insert_rows(self._schema, PUBLISHED, entry)
        self._run(
            chain(own.create(), objects.drops(), objects.loads(), objects.last_views(), listing)
        )

    def show(self, version: str) -> None:
        """Point the named schema's views at a version."""
        own = self._schema_of(version)
        statements = []
        for name in CURRENT_VIEWS:
            statements += self._schema.replace_view(name, f"SELECT * FROM {own.holding(name)}")
        self._run(statements)

    def _run(self, statements: Iterable[str]) -> None:
        """On PostgreSQL in one transaction, as each statement alone would take a new connection."""
        with ExitStack() as stack:
            run = self._database.run
            if self._schema.dialect.name == "postgres":
                run = stack.enter_context(self._database.transaction()).run
            for statement in statements:
                run(statement)

    def _schema_of(self, version: str) -> AuditSchema:
        return AuditSchema(versioned(self._name, version), self._schema.dialect)

    def _has(self, name: str) -> bool:
        try:
            with naming_errors(self._database):
                self._database.schema(f"SELECT * FROM {self._schema.holding(name)}")
        except Unavailable:
            raise
        except TanError:
            return False
        return True
