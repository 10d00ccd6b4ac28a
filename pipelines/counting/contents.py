"""What a partition gave to the counts, in brief: enough to tell later whether it has changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tan_core.schema import Floats, Ints, Schema

from ..encoding.hashing import MODULUS
from ..sources.arrays import count_codes
from .sampling import SPARE_BITS, level_ids

# A row's hash is a sum, so a plain total would not notice values that moved between rows. Each row
# adds the product of two remainders instead, small enough for SQL to add up billions of them.
CONTENT_MODULUS = 2**31
CONTENT_PRIME = 2**31 - 1


@dataclass
class Contents:
    """Labelled rows as the model sees them. Every field adds up, in any order of the rows."""

    rows: int = 0
    classes: Counter[str] = field(default_factory=Counter)  # rows of each, times their weights
    hash_sum: int = 0  # of each row's levels and class

    @classmethod
    def of(cls, schema: Schema, hashes: Ints, labels: Ints, weights: Floats | None) -> Contents:
        """From rows with the hashes that `RowHasher` gives them."""
        counts = count_codes(labels, schema.target.size, weights)
        classes = {schema.classes[label]: counts[label].item() for label in np.flatnonzero(counts)}
        with_class = (hashes + level_ids(schema.target).take(labels)) >> SPARE_BITS
        products = with_class - with_class // CONTENT_PRIME * CONTENT_PRIME  # faster than `%`
        products *= with_class
        products &= CONTENT_MODULUS - 1
        return cls(len(labels), Counter(classes), int(products.sum()))

    def add(self, other: Contents) -> None:
        """Take in more rows."""
        self.rows += other.rows
        self.classes.update(other.classes)
        self.hash_sum = (self.hash_sum + other.hash_sum) % MODULUS
