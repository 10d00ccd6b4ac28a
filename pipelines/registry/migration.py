"""Versions of earlier formats, brought up to date as they are read. Their files never change."""

from __future__ import annotations

from typing import Any


def current_lineage(lineage: dict[str, Any], format_version: int) -> dict[str, Any]:
    """A stored lineage in the fields of `records.Lineage`."""
    if format_version > 1:
        return lineage
    partitions = [{"name": name} for name in lineage.get("units", ())]
    identity = lineage.get("source")
    return lineage | {"partitions": partitions, "source_identity": identity, "holdout_rule": 1}
