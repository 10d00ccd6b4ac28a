"""What computing a partition's scores finds out about them, wherever they are computed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from .observed import Observed
from .record import Digests, PartitionRecord, WarehouseDigests


@dataclass(frozen=True)
class Measured:
    """It has one kind of digests: tan's own or the database's."""

    observed: Observed
    repeated_keys: int | None  # None without keys
    digests: Digests | None = None
    warehouse_digests: WarehouseDigests | None = None
    is_positional: bool = False
    notes: list[str] = field(default_factory=list)


# Called once all scores are computed, and before any is published. It raises to stop them.
MakeRecord = Callable[[Measured], PartitionRecord]
