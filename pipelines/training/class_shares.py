"""The gate on each partition's class shares.

Labels that have not matured, or a broken label feed, leave one partition with too few of a class.
Held-out metrics do not show that, because the held-out rows have the same wrong labels.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..registry.records import TrainedPartition, Verdict

NAME = "max_class_shift"
# A share must be off by this many standard errors more, as there may be thousands to check.
STANDARD_ERRORS = 3.0


def check_class_shares(partitions: Sequence[TrainedPartition], limit: float) -> Verdict:
    """Fails if a class's share of a partition differs from its usual share, beyond chance, by
    more than `limit` times that usual share."""
    labelled = [partition for partition in partitions if partition.rows]
    if len(labelled) < 2:
        return Verdict(name=NAME, passed=None, detail="there is only one partition")
    classes = sorted({label for partition in labelled for label in partition.classes})
    counts = np.array([[each.classes.get(label, 0) for label in classes] for each in labelled])
    shares = counts / counts.sum(axis=1, keepdims=True)
    # The median is not dragged along by a few bad partitions. For a class too rare to be in most
    # partitions it is zero, and the overall share stands in.
    median = np.median(shares, axis=0)
    usual = np.where(median > 0, median, counts.sum(axis=0) / counts.sum())
    rows = np.array([[partition.rows] for partition in labelled], np.float64)
    wider = np.maximum(usual * (1 - usual), shares * (1 - shares))
    chance = STANDARD_ERRORS * np.sqrt(wider / rows)
    shifts = np.maximum(np.abs(shares - usual) - chance, 0) / usual
    if not shifts.any():
        return Verdict(name=NAME, passed=True, detail="no partition differs beyond chance")
    partition, label = np.unravel_index(shifts.argmax(), shifts.shape)
    detail = (
        f"{classes[label]} is {shares[partition, label]:.1%} of {labelled[partition].name} and "
        f"usually {usual[label]:.1%}: a shift of {shifts.max():.2f} beyond chance, against a "
        f"limit of {limit:g}"
    )
    return Verdict(name=NAME, passed=bool(shifts.max() <= limit), detail=detail)
