"""The export formats by name."""

from __future__ import annotations

from ..config.export import ExportSettings
from ..registry.trained import Trained
from .bif import to_bif
from .dot import to_dot
from .scorecard import to_scorecard
from .sql_select import to_sql
from .xmlbif import to_xmlbif


def export(trained: Trained, settings: ExportSettings) -> str:
    """A model as text."""
    if settings.format == "sql":
        assert settings.table is not None
        keys = settings.key if "key" in settings.model_fields_set else trained.settings.key
        return to_sql(trained, settings.table, settings.dialect, keys)
    if settings.format == "scorecard":
        return to_scorecard(trained, settings)
    if settings.format == "bif":
        return to_bif(trained)
    return to_dot(trained) if settings.format == "dot" else to_xmlbif(trained)
