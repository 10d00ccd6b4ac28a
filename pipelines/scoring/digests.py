"""Digests of a partition's keys, inputs and scores, taken batch by batch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from tan_core.schema import Ints

from ..databases.base import DeclaredType
from ..encoding.hashing import MODULUS, mix
from ..encoding.value_hashes import input_hashes, key_hashes, number_hashes, salt
from ..runtime.threads import in_order
from ..sources.arrays import one_chunk
from ..sources.key_types import as_key, key_text
from ..sources.request import Batch, ReadAs, Request
from ..sources.source import Partition
from .record import Digests


@dataclass(frozen=True)
class RowHashes:
    """Hashes of each row of a batch; None for what the batch does not hold or was not asked."""

    rows: int
    keys: Ints | None
    inputs: Ints | None = None
    scores: Ints | None = None


class Digester:
    """Adds up batches in their order. Rows count by their keys or, if `is_positional`, by their
    place; otherwise their order is moot."""

    def __init__(self, is_positional: bool) -> None:
        self._is_positional = is_positional
        self._sums = {"keys": 0, "inputs": 0, "scores": 0}
        self.rows = 0

    def identities(self, hashes: RowHashes) -> Ints:
        """What tells the rows of the next batch apart."""
        if hashes.keys is not None:
            return hashes.keys
        if self._is_positional:
            return mix(np.arange(self.rows, self.rows + hashes.rows, dtype=np.uint64))
        return np.zeros(hashes.rows, np.uint64)

    def add(self, hashes: RowHashes) -> None:
        """Take in the next batch."""
        identities = self.identities(hashes)
        self._add("keys", identities)
        for name, values in (("inputs", hashes.inputs), ("scores", hashes.scores)):
            if values is not None:
                self._add(name, mix(values + identities))
        self.rows += hashes.rows

    def digests(self) -> Digests:
        """Of the rows so far."""
        return Digests(**self._sums)

    def _add(self, name: str, hashes: Ints) -> None:
        self._sums[name] = (self._sums[name] + int(hashes.sum())) % MODULUS


def key_columns(
    table: pa.Table, keys: Sequence[str], declared: Mapping[str, DeclaredType]
) -> list[pa.Array]:
    """A batch's keys, in the types that they have in their source."""
    return [as_key(one_chunk(table.column(key)), declared.get(key)) for key in keys]


def hash_keys(columns: Sequence[pa.Array]) -> Ints | None:
    """None without keys."""
    return key_hashes(columns, len(columns[0])) if columns else None


def hash_scores(scores: pa.Table, probability_columns: Iterable[str]) -> Ints:
    """A hash of each row's prediction, probabilities and version."""
    hashes = np.zeros(scores.num_rows, np.uint64)
    for name in ("prediction", "model_version"):
        column = one_chunk(scores.column(name))
        if not pa.types.is_dictionary(column.type):
            column = column.dictionary_encode(null_encoding="encode")
        ids = key_hashes([key_text(column.dictionary)], len(column.dictionary)) * salt(name)
        hashes += ids[0] if len(ids) == 1 else ids.take(column.indices.to_numpy())
    for name in probability_columns:
        values = one_chunk(scores.column(name)).cast(pa.float64()).to_numpy(zero_copy_only=False)
        hashes += number_hashes(values, salt(name))
    return hashes


def digest_inputs(
    partition: Partition, keys: Sequence[str], inputs: Mapping[str, ReadAs], is_positional: bool
) -> Digester:
    """Read a partition's keys and inputs as scoring would, without scoring them."""
    read_as: dict[str, ReadAs] = dict.fromkeys(keys, "key")
    read_as |= inputs
    request = Request(tuple(read_as), read_as, positional=not keys)
    digester = Digester(is_positional)
    for hashes in in_order(
        partial(_hash_batch, partition, keys, inputs), partition.batches(request)
    ):
        digester.add(hashes)
    return digester


def _hash_batch(
    partition: Partition, keys: Sequence[str], inputs: Mapping[str, ReadAs], batch: Batch
) -> RowHashes:
    table = batch()
    columns = key_columns(table, keys, partition.declared_types)
    return RowHashes(table.num_rows, hash_keys(columns), input_hashes(table, inputs))
