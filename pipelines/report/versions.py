"""A folder's versions in plain values: the list, and what changed between two."""

from __future__ import annotations

from typing import Any

from ..registry.folder import Registry
from .overview import HEADLINE_METRICS, overview


def list_versions(registry: Registry) -> list[dict[str, Any]]:
    """Oldest first."""
    versions = registry.versions()
    if not versions:
        registry.choose()  # raises, saying why
    current = registry.current()
    log = registry.log()
    challengers = log.versions_with(["challenger"]) - log.versions_with(["promoted"])
    rolled_back = log.versions_with(["promoted"]) - set(log.succession())
    serving = sorted(log.serving())
    listed: list[dict[str, Any]] = []
    for version in versions:
        manifest = registry.readable_manifest(version)
        if manifest is None:
            listed.append({"version": version, "status": "unreadable"})
            continue
        statuses = {
            "current": version == current,
            "rejected": manifest.lineage.rejected,
            "challenger": version in challengers,
            "rolled back": version in rolled_back,
        }
        row: dict[str, Any] = {
            "version": version,
            "status": next(filter(statuses.get, statuses), ""),
            "kind": manifest.kind,
            "estimator": "imported" if manifest.lineage.imported_from else manifest.estimator,
            "rows": 0 if manifest.lineage.imported_from else manifest.summary.rows,
        }
        for name in ("accuracy", "auc", "log_loss"):
            row[name] = (manifest.lineage.held_out or {}).get(name)
        row["served"] = [output for served, output in serving if served == version]
        listed.append(row)
    return listed


def compare_versions(registry: Registry, first: str, second: str) -> dict[str, Any]:
    """What changed from the first to the second. Edges are compared without their direction,
    and between two multinets also class by class."""
    models = [registry.load(first), registry.load(second)]
    old, new = map(overview, models)
    old_settings, new_settings = (model.settings.model_dump(mode="json") for model in models)
    settings = {}
    for name, value in old_settings.items():
        if value != new_settings[name]:
            settings[name] = [value, new_settings[name]]
    held_out = {}
    if old["held_out"] or new["held_out"]:
        for name in HEADLINE_METRICS:
            held_out[name] = [(each["held_out"] or {}).get(name) for each in (old, new)]
    old_edges = _links(old["edges"])
    new_edges = _links(new["edges"])
    class_edges = {}
    for label in sorted(old["class_edges"].keys() & new["class_edges"].keys()):
        before = _links(old["class_edges"][label])
        after = _links(new["class_edges"][label])
        class_edges[label] = {"gained": sorted(after - before), "lost": sorted(before - after)}
    return {
        "versions": [old["version"], new["version"]],
        "rows": [old["rows"], new["rows"]],
        "held_out": held_out,
        "settings": settings,
        "edges_gained": sorted(new_edges - old_edges),
        "edges_lost": sorted(old_edges - new_edges),
        "class_edges": class_edges,
        "columns_gained": sorted({*new["columns"]} - {*old["columns"]}),
        "columns_lost": sorted({*old["columns"]} - {*new["columns"]}),
    }


def _links(edges: list[list[str]]) -> set[tuple[str, ...]]:
    return {tuple(sorted(edge)) for edge in edges}
