"""The audit of a stored version, with a recount of its source if one is named."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tan_core.errors import TanError

from ..config.audit import AuditSettings
from ..config.source import SourceSettings
from ..databases.schemes import find_database
from ..registry.folder import Registry
from ..registry.records import Record
from ..registry.trained import Trained
from ..runtime.progress import stage
from ..sources.in_warehouse import require_warehouse
from ..sources.opening import open_source
from .checks import Check, audit_database, imported_from, run_checks
from .local_rows import LocalRows
from .partitions import AuditedPartition
from .recount import recount
from .warehouse_rows import WarehouseRows, refuse_text

_WINDOW = ("since", "until", "last_days", "as_of")


class Audit(Record):
    """The report of `tan audit`."""

    version: str
    passed: bool
    imported_from: str | None  # the network file, if its tables were imported and not counted
    checks: list[Check]
    partitions: list[AuditedPartition]


def audit_version(registry: Registry, version: str | None, options: Mapping[str, Any]) -> Audit:
    """`options` has the source, and any settings for reading it that differ from training's."""
    settings = AuditSettings.parse(options)
    overrides = settings.only(SourceSettings).model_dump(exclude_unset=True)
    if settings.in_warehouse and not settings.source:
        raise TanError("in_warehouse needs a source to recount")
    if overrides and not overrides.get("source"):
        raise TanError(f"{min(overrides)} needs a source to recount")
    version = registry.choose(version)
    partitions: list[AuditedPartition] = []
    files = registry.version(version).files()
    network = imported_from(files)
    if network and overrides:
        raise TanError(f"there is nothing to recount: the tables were imported from {network}")
    with audit_database(files) as connection:
        checks = run_checks(connection, files)
        if overrides:
            trained = registry.load(version)
            reading = _source_settings(trained, overrides)
            on_source, partitions = _recount(connection, trained, reading, settings.in_warehouse)
            checks += on_source
    passed = not any(check.offending for check in checks)
    return Audit(
        version=version, passed=passed, imported_from=network, checks=checks, partitions=partitions
    )


def _recount(
    connection: Any, trained: Trained, settings: SourceSettings, in_warehouse: bool
) -> tuple[list[Check], list[AuditedPartition]]:
    if in_warehouse:
        refuse_text(trained)
    with open_source(settings, expected=trained.expected_columns) as opened, stage("recounting"):
        source = trained.holdout.training_rows(opened).by_file()
        if not in_warehouse:
            return recount(connection, trained, LocalRows(connection, trained, source))
        require_warehouse(source)
        return recount(connection, trained, WarehouseRows(connection, trained, source))


def _source_settings(trained: Trained, overrides: Mapping[str, Any]) -> SourceSettings:
    """Those of training, less any that cannot apply to this source or beside the overrides."""
    recorded = trained.settings
    dropped: dict[str, Any] = {}
    if find_database(overrides["source"]) is None:
        dropped |= {"query": None, "partition_by": []}
        if " table " in (trained.lineage.source or ""):  # as opposed to a workbook's sheet
            dropped["table"] = None
    elif {"table", "query"} & overrides.keys():
        dropped |= {"table": None, "query": None}
    if "last_days" in overrides:
        dropped |= dict.fromkeys(_WINDOW)
    return recorded.only(SourceSettings, **dropped | dict(overrides))
