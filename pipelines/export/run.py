"""The export formats by name."""

from __future__ import annotations

from ..config.export import ExportSettings
from ..databases.schemes import find_dialect
from ..registry.save import to_files
from ..registry.trained import Trained
from ..registry.version import Version
from .bif import to_bif
from .dot import to_dot
from .scorecard import to_scorecard
from .sql_select import to_sql
from .xmlbif import to_xmlbif


def export(trained: Trained, settings: ExportSettings, stored: Version | None = None) -> str:
    """A model as text. An audit is of the `stored` files, or else of those it would be saved as."""
    if settings.format == "audit-sql":
        from .audit_script import to_audit_sql  # it imports SQLGlot, which is slow

        files = stored.files() if stored else to_files(trained)
        dialect = find_dialect(settings.dialect)
        return to_audit_sql(trained, files, dialect, settings.schema_name, settings.table)
    if settings.format == "sql":
        assert settings.table is not None
        keys = settings.key if "key" in settings.model_fields_set else trained.settings.key
        return to_sql(trained, settings.table, settings.dialect, keys)
    if settings.format == "scorecard":
        return to_scorecard(trained, settings)
    if settings.format == "bif":
        return to_bif(trained)
    return to_dot(trained) if settings.format == "dot" else to_xmlbif(trained)
