"""Hashes of raw values, which depend on what a value is and not on how it is stored.

Records of scores hold sums of these, so they must never change. A null hashes to 0, so a column
of nulls is as good as no column.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from tan_core.schema import Floats, Ints

from ..sources.arrays import one_chunk
from ..sources.key_types import key_text
from ..sources.request import ReadAs
from .arrow import DistinctValues, read_numbers
from .hashing import GOLDEN_RATIO, IdSums, mix

WORD_BYTES = 8
PLAIN_DIGITS = 18  # whole numbers of up to this many digits fit an int64
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(WORD_BYTES + 1)], np.uint64)


def salt(name: str) -> np.uint64:
    """An odd number for a column, so that two columns' values cannot trade places unnoticed."""
    return np.uint64(xxhash.xxh3_64_intdigest(name.encode()) | 1)


def key_hashes(columns: Sequence[pa.Array], rows: int) -> Ints:
    """A hash of each row's keys. A key hashes as its text would, so 17 is "17" but not "017"."""
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        hashes += _one_key(column)
        mix(mix(hashes))
    return hashes


def input_hashes(
    table: pa.Table, inputs: Mapping[str, ReadAs], distinct: DistinctValues | None = None
) -> Ints:
    """A hash of each row's values in a model's columns."""
    distinct = distinct or DistinctValues()
    hashes = np.zeros(table.num_rows, np.uint64)
    indices = []
    ids = []
    for name, read_as in inputs.items():
        array = one_chunk(table.column(name))
        if read_as in ("number", "date"):
            numbers = read_numbers(array, name, "number" if read_as == "number" else "timestamp")
            hashes += number_hashes(numbers, salt(name))
        elif read_as == "prose":
            hashes += _text_hashes(pc.utf8_trim_whitespace(key_text(array))) * salt(name)
        else:
            own, texts = distinct.of(name, array)
            if not array.null_count:  # without the place for null, more columns share a lookup
                texts = texts[:-1]
            ids.append(_level_hashes(texts, int(salt(name))))
            indices.append(own.astype(np.min_scalar_type(len(texts)), copy=False))
    return hashes + IdSums(ids)(indices, table.num_rows)


def number_hashes(numbers: Floats, multiplier: np.uint64) -> Ints:
    """Hashes of floats, among which NaN is null."""
    bits = (numbers + 0.0).view(np.uint64)  # adding zero turns -0.0 into 0.0
    bits ^= GOLDEN_RATIO  # so that zero is not null
    bits ^= bits >> 32  # round numbers differ only in their high bits, which a product would lose
    bits *= multiplier
    is_null = np.isnan(numbers)
    if is_null.any():
        bits *= ~is_null
    return bits


def _level_hashes(texts: Sequence[str | None], seed: int) -> Ints:
    hashes = [
        0 if text is None else xxhash.xxh3_64_intdigest(text.encode(), seed) for text in texts
    ]
    return np.array(hashes, np.uint64)


def _one_key(array: pa.Array) -> Ints:
    """Plain whole numbers stand for themselves, which spares most keys being spelled out."""
    if pa.types.is_integer(array.type) and not array.null_count:
        numbers = array.to_numpy()
        if not len(numbers) or 0 <= numbers.min() <= numbers.max() < 10**PLAIN_DIGITS:
            return numbers.astype(np.uint64) + 1
    texts = key_text(array)
    hashes = _text_hashes(texts)
    if pc.ascii_is_decimal(texts).true_count:
        pattern = f"^(0|[1-9][0-9]{{0,{PLAIN_DIGITS - 1}}})$"
        is_plain = pc.match_substring_regex(texts, pattern).fill_null(False)
        numbers = texts.filter(is_plain).cast(pa.uint64()).to_numpy()
        hashes[is_plain.to_numpy(zero_copy_only=False)] = numbers + 1
    return hashes


def _text_hashes(texts: pa.Array) -> Ints:
    """Mixes in eight bytes of every string at a time, where a call for each would be slow."""
    texts = texts.fill_null("").cast(pa.large_string())
    _, offset_buffer, data_buffer = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    padded = np.append(data, np.zeros(WORD_BYTES, np.uint8))
    word_at: Ints = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    lengths = np.diff(offsets)
    hashes = mix(lengths.astype(np.uint64))
    rows = np.flatnonzero(lengths)
    starts = offsets[rows] - offsets[0]
    left = lengths[rows]
    while len(rows):
        words = word_at[starts] & _LOW_BYTES.take(np.minimum(left, WORD_BYTES))
        hashes[rows] = mix(mix(hashes[rows] + words))
        goes_on = left > WORD_BYTES
        rows = rows[goes_on]
        starts = starts[goes_on] + WORD_BYTES
        left = left[goes_on] - WORD_BYTES
    return hashes
