"""Telling whether a database's rows are still the same, by their number and a sum of hashes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from ..databases.base import as_tuples

MODULUS = 2**64


@dataclass(frozen=True)
class Checksum:
    """It adds up, in any order of the rows."""

    rows: int = 0
    hash_sum: int = 0

    def __add__(self, other: Checksum) -> Checksum:
        return Checksum(self.rows + other.rows, (self.hash_sum + other.hash_sum) % MODULUS)

    @classmethod
    def of_aggregates(cls, rows: int, hash_sum: str | None) -> Checksum:
        """From a database's own count, and the text of its sum."""
        return cls(rows, int(hash_sum or 0) % MODULUS)

    @classmethod
    def of_hashes(cls, hashes: pa.ChunkedArray) -> Checksum:
        """From the hash that a database has given each row."""
        return cls(len(hashes), int(hashes.to_numpy().astype(np.uint64).sum()))

    @classmethod
    def of_rows(cls, table: pa.Table) -> Checksum:
        """From whole rows, for a database that cannot hash them itself."""
        hash_sum = 0
        for row in as_tuples(table):
            hash_sum += xxhash.xxh3_64_intdigest(repr(row).encode())
        return cls(table.num_rows, hash_sum % MODULUS)
