"""Listing, comparing and promoting the versions of a model folder."""

from __future__ import annotations

from typing import Any

from tan_core.errors import CheckFailed, TanError

from ..store.registry import Registry
from .audit import audit_tables, require_passed, stored_tables
from .overview import HEADLINE_METRICS, overview


def require_versions(registry: Registry) -> list[str]:
    if not (versions := registry.versions()):
        registry.choose()  # raises, saying why
    return versions


def list_versions(registry: Registry) -> list[dict[str, Any]]:
    """Oldest first."""
    versions, current = require_versions(registry), registry.current()
    listed: list[dict[str, Any]] = []
    for version in versions:
        try:
            head = registry.describe(version)
        except TanError:
            listed.append({"version": version, "status": "unreadable"})
            continue
        status = "rejected" if head["lineage"].get("rejected") else ""
        held_out = head["lineage"].get("held_out") or {}
        listed.append(
            {"version": version, "status": "current" if version == current else status}
            | {
                "kind": head["kind"],
                "estimator": head["estimator"],
                "rows": head["summary"]["rows"],
            }
            | {name: held_out.get(name) for name in ("accuracy", "auc", "log_loss")}
        )
    return listed


def compare_versions(registry: Registry, first: str, second: str) -> dict[str, Any]:
    """What changed from the first to the second. Edges are compared without their direction."""
    models = [registry.load(version) for version in (first, second)]
    old, new = map(overview, models)
    before, after = ({tuple(sorted(edge)) for edge in each["edges"]} for each in (old, new))
    was, now = (model.settings.model_dump(mode="json") for model in models)
    return {
        "versions": [old["version"], new["version"]],
        "rows": [old["rows"], new["rows"]],
        "held_out": {
            name: [(each["held_out"] or {}).get(name) for each in (old, new)]
            for name in HEADLINE_METRICS
            if old["held_out"] or new["held_out"]
        },
        "settings": {name: [was[name], now[name]] for name in was if was[name] != now[name]},
        "edges_gained": sorted(after - before),
        "edges_lost": sorted(before - after),
        "columns_gained": sorted({*new["columns"]} - {*old["columns"]}),
        "columns_lost": sorted({*old["columns"]} - {*new["columns"]}),
    }


def promote(registry: Registry, version: str | None, force: bool) -> str:
    """Make a version current after auditing it. None rolls back to the one before the current."""
    require_versions(registry)  # before the lock makes a folder
    with registry.writing():
        if version is None:
            current = registry.choose()
            older = [
                v["version"]
                for v in list_versions(registry)
                if v["version"] < current and not v["status"]
            ]
            if not older:
                raise TanError(f"{registry.root}: there is no earlier version to roll back to")
            version = older[-1]
        version = registry.choose(version)
        if registry.describe(version)["lineage"].get("rejected") and not force:
            raise CheckFailed(
                f"version {version} failed its gates: pass --force to promote it anyway"
            )
        require_passed(audit_tables(stored_tables(registry, version)))
        registry.promote(version)
    return version
