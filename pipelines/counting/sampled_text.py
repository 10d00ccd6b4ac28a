"""The text of sampled rows, which is kept as a bounded list of token hashes.

Most candidates leave the sample again, so short texts wait as they are and are tokenised last.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import xxhash

from tan_core.sample import Sample
from tan_core.schema import Ints
from tan_core.text_terms import OCCURRENCE, token_hashes
from tan_core.weighted_text import LONG_TEXT

from ..encoding.hashing import mix

if TYPE_CHECKING:
    import polars as pl

    from ..encoding.tokens import Tokeniser

SHORT_TEXT = 2000  # characters, which take about the memory of the longest list of hashes
TOKENISED_AT_ONCE = 4096  # texts


def with_text_hashes(hashes: Ints, texts: pa.Table | None) -> Ints:
    """Hashes of rows that also tell their texts apart."""
    if texts is None:
        return hashes
    import polars as pl

    for column in texts.columns:
        encoded = _as_text(column).cast(pl.Binary).to_list()
        own = np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64, len(encoded))
        hashes = mix(hashes + own)
    return hashes


def chosen_texts(texts: pa.Table, rows: Ints) -> np.ndarray:
    """Some rows' texts as Python strings, shaped (texts, rows)."""
    return np.array([_as_text(column).gather(rows).to_list() for column in texts.columns], object)


def tokenised(sample: Sample, tokeniser: Tokeniser | None, shortest: int = 0) -> Sample:
    """The sample with token hashes in place of each text that has at least this length."""
    if sample.texts is None or tokeniser is None:
        return sample
    texts = sample.texts.flatten()
    due = np.flatnonzero([isinstance(text, str) and len(text) >= shortest for text in texts])
    for start in range(0, len(due), TOKENISED_AT_ONCE):
        places = due[start : start + TOKENISED_AT_ONCE]
        found = tokeniser(pa.array(texts[places], pa.large_string()))
        texts[places] = _occurrences(found, len(places))
    return replace(sample, texts=texts.reshape(sample.texts.shape))


def joined_texts(texts: np.ndarray) -> tuple[Ints, Ints]:
    """Tokenised texts as two plain arrays: their bytes end to end, and the size of each."""
    sizes = np.fromiter(map(len, texts.flat), np.int32).reshape(texts.shape)
    return np.frombuffer(b"".join(texts.flat), np.uint8), sizes


def split_texts(joined: np.ndarray, sizes: Ints) -> np.ndarray:
    """The reverse of `joined_texts`."""
    data = joined.tobytes()
    texts = np.empty(sizes.size, object)
    start = 0
    for position, size in enumerate(sizes.ravel().tolist()):
        texts[position] = data[start : start + size]
        start += size
    return texts.reshape(sizes.shape)


def _as_text(column: pa.ChunkedArray) -> pl.Series:
    import polars as pl

    return pl.Series(column).cast(pl.String).fill_null("")


def _occurrences(found: pl.DataFrame, rows: int) -> np.ndarray:
    """Each row's bytes, from a tokeniser's output. They go by hash, so word order is not kept."""
    distinct = found["token"].unique()
    hashes = found["token"].replace_strict(distinct, token_hashes(distinct.to_list())).to_numpy()
    keys = found["row"].to_numpy().astype(np.uint64) << 32 | hashes.astype(np.uint64)
    keys, times = np.unique(keys, return_counts=True)
    occurrences = np.empty(len(keys), OCCURRENCE)
    occurrences["hash"] = keys.astype(np.uint32)
    occurrences["times"] = times
    occurrences = np.repeat(occurrences, times)
    owners = np.repeat((keys >> 32).astype(np.intp), times)

    # Of a long text, LONG_TEXT evenly spaced occurrences stay.
    lengths = np.bincount(owners, minlength=rows)
    places = np.arange(len(owners)) - (np.cumsum(lengths) - lengths)[owners]
    is_kept = places * LONG_TEXT % lengths[owners] < LONG_TEXT
    sizes = np.bincount(owners[is_kept], minlength=rows) * OCCURRENCE.itemsize
    return split_texts(occurrences[is_kept], sizes)
