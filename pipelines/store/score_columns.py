"""The names of the columns of scores."""

from __future__ import annotations

from collections.abc import Sequence

PARTITION_COLUMN = "source_partition"  # in a database table


def probability_columns(classes: Sequence[str]) -> list[str]:
    return [f"p_{label}" for label in classes]


def score_columns(keys: Sequence[str], classes: Sequence[str], reasons: int = 0) -> list[str]:
    """A key named like one of tan's own columns gets `key_` before its name."""
    own = ["prediction", *probability_columns(classes), "model_version"]
    own += [f"reason_{rank}{end}" for rank in range(1, reasons + 1) for end in ("", "_value")]
    taken = {name.lower() for name in (*own, PARTITION_COLUMN)}
    renamed = []
    for key in keys:
        name = key
        while name.lower() in taken or (name != key and name in keys):
            name = f"key_{name}"
        renamed.append(name)
    return renamed + own
