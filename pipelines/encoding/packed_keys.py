"""Folding several columns of codes into one small integer key."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tan_core.schema import Ints

BYTE_VALUES = 256


def pack(columns: Sequence[Ints], sizes: Sequence[int], out: Ints) -> None:
    """Write the columns to `out` as the digits of one number, the first most significant."""
    digits = _joined_within_bytes(columns, sizes)
    out[:] = digits[0][0]
    for column, size in digits[1:]:
        if size < BYTE_VALUES**out.itemsize:  # or else all digits so far are zero
            out *= size
        np.add(out, column, out=out, casting="unsafe")


def _joined_within_bytes(columns: Sequence[Ints], sizes: Sequence[int]) -> list[tuple[Ints, int]]:
    """Neighbours become one digit while that fits in a byte, where arithmetic is fastest."""
    digits = [(columns[0], sizes[0])]
    for column, size in zip(columns[1:], sizes[1:], strict=True):
        last, last_size = digits[-1]
        if last_size * size < BYTE_VALUES and last.dtype == column.dtype:
            joined = last * size
            joined += column
            digits[-1] = (joined, last_size * size)
        else:
            digits.append((column, size))
    return digits
