"""The audit of a stored version, with a recount of its source if one is named."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tan_core.errors import TanError

from ..config.reading import ReadSettings
from ..store.registry import Registry
from .audit import audit_database, run_checks, stored_tables
from .recount import recount


def audit_version(
    registry: Registry, version: str | None, reading: Mapping[str, Any]
) -> dict[str, Any]:
    overrides = ReadSettings.parse(reading).model_dump(exclude_unset=True)
    if overrides and not overrides.get("source"):
        raise TanError(f"{min(overrides)} needs a source to recount")
    version = registry.choose(version)
    with audit_database(stored_tables(registry, version)) as connection:
        checks = run_checks(connection)
        if overrides:
            checks += recount(connection, registry.load(version), overrides)
    return {"version": version, "passed": not any(c["offending"] for c in checks), "checks": checks}
