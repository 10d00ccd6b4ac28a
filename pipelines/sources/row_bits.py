"""A choice among a fragment's rows, by their positions."""

from __future__ import annotations

import numpy as np
import xxhash

from tan_core.schema import Ints, Mask


class RowBits:
    """A bit for each row, clear until it is set."""

    def __init__(self) -> None:
        self._bytes = np.zeros(0, np.uint8)

    def set(self, rows: Ints) -> None:
        """Choose the rows at these positions."""
        if not len(rows):
            return
        byte, bit = np.divmod(rows, 8)
        needed = int(byte.max()) + 1
        if needed > len(self._bytes):
            self._bytes = np.pad(
                self._bytes, (0, needed)
            )  # more than doubles, so it is seldom done
        np.bitwise_or.at(self._bytes, byte, (0b1000_0000 >> bit).astype(np.uint8))

    def mask(self, start: int, rows: int) -> Mask:
        """Whether each of some consecutive rows is chosen."""
        first_byte, skipped = divmod(start, 8)
        bits = np.zeros(skipped + rows, np.bool_)
        known = np.unpackbits(self._bytes[first_byte : first_byte + len(bits) // 8 + 1])
        bits[: len(known)] = known[: len(bits)]
        return bits[skipped:]

    def digest(self) -> str:
        """The same for the same choice."""
        return xxhash.xxh3_128_hexdigest(self._bytes.tobytes().rstrip(b"\0"))
