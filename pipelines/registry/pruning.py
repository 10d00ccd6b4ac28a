"""Deleting old versions, but not those that a rollback or a stored score needs."""

from __future__ import annotations

from dataclasses import dataclass, field

from .folder import Registry
from .log import Log


@dataclass
class Pruning:
    """What came of pruning."""

    deleted: list[str] = field(default_factory=list)
    spared: dict[str, str] = field(default_factory=dict)  # each version past the limit, and why


def rollback_target(registry: Registry, log: Log) -> str | None:
    """The version that was current before this one, passing over those rolled back or pruned."""
    stored = set(registry.versions()) - {registry.current()}
    earlier = [version for version in log.succession()[:-1] if version in stored]
    return earlier[-1] if earlier else None


def prune(registry: Registry, log: Log, keep: int, force: bool = False) -> Pruning:
    """Keep the current version, the newest `keep` that were promoted, and as many challengers and
    rejected ones as have come since. Without `force`, also keep what is still needed."""
    versions = registry.versions()
    current = registry.current() or ""
    promoted = log.versions_with(["promoted", "inherited"])
    good = [version for version in versions if version in promoted]
    untried = [version for version in versions if version not in promoted]
    rejected = log.versions_with(["rejected"])
    challengers = [version for version in untried if version not in rejected]
    failed_since = [version for version in untried if version in rejected and version > current]
    kept = {current, *good[-keep:], *challengers[-keep:], *failed_since[-keep:]}
    needed = {} if force else _needed(registry, log)
    result = Pruning()
    for version in versions:
        if version in kept:
            continue
        if version in needed:
            result.spared[version] = needed[version]
            continue
        registry.version(version).delete()
        log.add("pruned", version)
        result.deleted.append(version)
    return result


def _needed(registry: Registry, log: Log) -> dict[str, str]:
    reasons = dict.fromkeys(log.versions_with(["inherited"]), "it may have served before the log")
    target = rollback_target(registry, log)
    if target:
        reasons[target] = "a rollback would return to it"
    for version, output in sorted(log.serving()):
        reasons[version] = f"scores in {output} name it"
    return reasons
