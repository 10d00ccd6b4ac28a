"""What a partition gave to the counts, in brief: enough to tell later whether it has changed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from tan_core.schema import Floats, Ints, Schema

from ..encoding.hashing import MODULUS, mix
from ..sources.arrays import count_codes
from .sampling import level_ids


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
        with_class = mix(hashes + level_ids(schema.target).take(labels))
        return cls(len(labels), Counter(classes), int(with_class.sum()))

    def add(self, other: Contents) -> None:
        """Take in more rows."""
        self.rows += other.rows
        self.classes.update(other.classes)
        self.hash_sum = (self.hash_sum + other.hash_sum) % MODULUS
