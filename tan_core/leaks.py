"""Attributes whose being null gives the label away."""

from __future__ import annotations

from .counts import Counts

# A field that is filled in after the outcome is present in much of one class and almost never in
# the others. One that is cleared after the outcome is null in the same way.
LEAST_COVERAGE = 0.25  # of the one class
LEAST_RATIO = 100.0  # of that share to the share among the other classes


def leaking_nulls(counts: Counts, attributes: tuple[int, ...]) -> list[int]:
    """Those that are null, or present, in much of one class and next to none of the others."""
    class_rows = counts[()]
    other_rows = class_rows.sum() - class_rows
    leaks = []
    for attribute in attributes:
        variable = counts.schema.variables[attribute]
        if not variable.has_null:
            continue
        nulls = counts[(attribute,)][variable.null_code]
        for rows in (nulls, class_rows - nulls):
            # One more row on each side, against the finding, keeps a few rows from proving it.
            coverage = rows / (class_rows + 1)
            elsewhere = (rows.sum() - rows + 1) / (other_rows + 1)
            if ((coverage >= LEAST_COVERAGE) & (coverage >= LEAST_RATIO * elsewhere)).any():
                leaks.append(attribute)
                break
    return leaks
