"""The lot that each row draws, by a hash of its values. The lowest lots are held out.

These must never change: stored versions are audited and compared by them. `lots_sql` has the same
rule in SQL, so it uses only MD5 and arithmetic that fits a signed 64-bit integer.
"""

from __future__ import annotations

from hashlib import md5

import numpy as np
import pyarrow as pa

from tan_core.schema import NUMERIC_TYPES, Ints
from tan_core.sketch import order_keys

from ..databases.pushdown import MAGNITUDE
from .arrays import one_chunk, to_distinct, to_numbers, value_type

LOTS = 1_000_000
PRIME = 2**31 - 1
DIGEST_DIGITS = 15  # as `Pushdown.digest` takes
# Equal rows step through the lots by the golden ratio, so each gets its share however often it
# repeats.
GOLDEN_STEP = 618_034
MULTIPLIER = 950_706_376  # a primitive root of the prime, so every column gets another power of it


def column_factor(position: int) -> int:
    """What a column's ids are multiplied by, so that values cannot trade places unnoticed."""
    return pow(MULTIPLIER, position + 1, PRIME)


def draw_lots(table: pa.Table) -> tuple[Ints, Ints]:
    """Each row's lot, and a wider hash that tells different rows apart."""
    total: Ints = np.zeros(len(table), np.int64)
    identities = np.zeros(len(table), np.uint64)
    for position, column in enumerate(table.columns):
        ids = _value_ids(one_chunk(column))
        total += _remainder(_remainder(ids) * column_factor(position))
        identities += ids.view(np.uint64)
        identities ^= identities >> 32
        identities *= 0xD6E8FEB86659FD93
    total = _remainder(total)
    # Squaring twice breaks up the regular steps that serial numbers would take.
    squared = _remainder(total * total + MULTIPLIER)
    return _remainder(squared * squared + total) % LOTS, identities


def _value_ids(array: pa.Array) -> Ints:
    """Not negative, and 0 for null and for what cannot be an attribute."""
    if value_type(array.type) is None:
        return np.zeros(len(array), np.int64)
    if value_type(array.type) not in NUMERIC_TYPES:
        indices, texts = to_distinct(array)
        return np.array([_digest(text) if text else 0 for text in texts], np.int64).take(indices)
    if pa.types.is_timestamp(array.type):
        array = array.cast(pa.timestamp("us"), safe=False)  # as far as every database keeps them
    numbers = to_numbers(array)
    ids = (order_keys(numbers) + 1) & MAGNITUDE
    return np.where(np.isnan(numbers), 0, ids)


def _digest(text: str) -> int:
    return int(md5(text.encode(), usedforsecurity=False).hexdigest()[:DIGEST_DIGITS], 16)


def _remainder(numbers: Ints) -> Ints:
    return numbers - numbers // PRIME * PRIME  # numpy divides by a constant far faster than `%`
