"""The sample of encoded rows, and each partition's contents, from one scan.

Each class gives the patterns with the smallest hashes, over all the partitions of a query, and
those that are a large part of it. All its other rows come back as one sum.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tan_core.inference import code_type
from tan_core.sample import Sample
from tan_core.schema import Ints, Schema

from ...encoding.hashing import MODULUS
from ...sources.in_warehouse import fetch
from ..contents import Contents
from ..sampling import PATTERN_BITS, SPARE_BITS
from ..tally import Tally
from .columns import Columns
from .hashes import content_hash, pattern_hash
from .levels import Spellings, level_name, levels_query

# More patterns are fetched than the sample needs, so that the cached ones still fill it after a
# rolling window has dropped many of the partitions.
MARGIN = 1.5
MORE_PATTERNS = 200  # and so that chance cannot leave a small sample short
# A pattern is fetched if a plain sample would hold it this often. That is far below `HEAVY`, as it
# may be commoner in other partitions.
COMMON = 2
WORD = 2**62  # levels are packed in numbers below this
NOT_SAMPLED = -1


def sample_partitions(
    columns: Columns, partitions: int, schema: Schema, spellings: Spellings, per_class: int
) -> list[Tally]:
    """For each partition, a tally without cells."""
    words = _words(schema.sizes)
    found = fetch(columns.rows, patterns_query(columns, partitions, schema, spellings, per_class))
    if not found:
        found = [pa.array([], pa.int64())] * (7 + len(words))
    copies, distinct = (column.cast(pa.float64()).to_numpy() for column in found[:2])
    rows, hash_sums, parts, labels, hashes, *packed = (
        column.cast(pa.int64()).to_numpy() for column in found[2:]
    )
    everything = Sample(
        _unpacked(packed, words, schema, len(rows)),
        labels.astype(schema.target.dtype),
        hashes.astype(np.uint64) << SPARE_BITS,
        copies,
    )
    tallies = []
    for part in range(partitions):
        own = np.flatnonzero(parts == part)
        classes = {}
        reach = {}
        for label in np.unique(labels[own]).tolist():
            of_class = own[labels[own] == label]
            classes[schema.classes[label]] = float(copies[of_class].sum())
            reach[schema.classes[label]] = _fetched(per_class) / float(distinct[of_class[0]])
        hash_sum = sum(hash_sums[own].tolist()) % MODULUS
        contents = Contents(int(rows[own].sum()), Counter(classes), hash_sum)
        sample = everything.take(own[hashes[own] != NOT_SAMPLED])
        tallies.append(Tally(np.zeros(0), sample, [contents], reach))
    return tallies


def patterns_query(
    columns: Columns, partitions: int, schema: Schema, spellings: Spellings, per_class: int
) -> str:
    """A row for each sampled pattern in each partition, and one for the rest of each class."""
    sql = columns.sql
    attributes = range(len(schema.variables))
    words = {}
    for position, members in enumerate(_words(schema.sizes)):
        terms = [f"{sql.whole(level_name(each))} * {stride}" for each, stride in members.items()]
        words[f"word{position}"] = " + ".join(terms)
    values = {"pattern": pattern_hash(sql, schema, list(map(level_name, attributes))), **words}
    listed = ",\n  ".join(f"{value} AS {name}" for name, value in values.items())
    levels = levels_query(columns, schema, spellings, attributes)
    hashed = f"SELECT tan_part, tan_weight, label,\n  {listed}\nFROM ({levels}) AS levelled"
    keys = ", ".join(["tan_part", "label", *values])
    grouped = (
        f"SELECT {keys}, count(*) AS n, {sql.real('sum(tan_weight)')} AS copies\n"
        f"FROM ({hashed}) AS hashed GROUP BY {keys}"
    )
    in_all = "sum(copies) OVER (PARTITION BY label, pattern)" if partitions > 1 else "copies"
    totalled = f"SELECT *, {in_all} AS all_copies FROM ({grouped}) AS grouped"
    by_class = (
        "SELECT *, sum(copies / all_copies) OVER (PARTITION BY label) AS class_patterns,"
        f" sum(copies) OVER (PARTITION BY label) AS class_copies\nFROM ({totalled}) AS totalled"
    )
    is_sampled = (
        f"pattern * class_patterns < {sql.dialect.number(_fetched(per_class) * 2.0**PATTERN_BITS)}"
        f" OR all_copies * {per_class} >= {COMMON} * class_copies"
    )
    shown = {}
    for name in values:
        shown[f"shown_{name}"] = f"CASE WHEN {is_sampled} THEN {name} ELSE {NOT_SAMPLED} END"
    content = f"n * ({content_hash(sql, schema, 'pattern', 'label')})"
    listed = ",\n  ".join(f"{value} AS {name}" for name, value in shown.items())
    marked = (
        f"SELECT tan_part, label, n, copies, class_patterns, {content} AS content,\n  {listed}\n"
        f"FROM ({by_class}) AS by_class"
    )
    keys = ", ".join(["tan_part", "label", *shown])
    return (
        "SELECT sum(copies) AS weight, max(class_patterns) AS patterns,"
        f" {sql.whole('sum(n)')} AS all_rows, {sql.whole('sum(content)')} AS hash_sum, {keys}\n"
        f"FROM ({marked}) AS marked GROUP BY {keys}"
    )


def _fetched(per_class: int) -> float:
    return MARGIN * per_class + MORE_PATTERNS


def _words(sizes: Sequence[int]) -> list[dict[int, int]]:
    """The attributes of each word, with their strides."""
    words: list[dict[int, int]] = []
    stride = WORD
    for attribute, size in enumerate(sizes):
        if stride * size >= WORD:
            words.append({})
            stride = 1
        words[-1][attribute] = stride
        stride *= size
    return words


def _unpacked(
    packed: Sequence[Ints], words: list[dict[int, int]], schema: Schema, rows: int
) -> Ints:
    codes = np.zeros((len(schema.variables), rows), code_type(schema.sizes))
    for numbers, members in zip(packed, words, strict=True):
        for attribute, stride in members.items():
            codes[attribute] = numbers // stride % schema.sizes[attribute]
    return codes
