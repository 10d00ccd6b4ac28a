"""Joining stored scores to labels, in DuckDB so that neither has to fit in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.errors import TanError

from ..encoding.roles import Roles
from ..encoding.value_hashes import key_hashes
from ..export.score_columns import ScoreLayout
from ..runtime.log import logged
from ..runtime.progress import advance
from ..runtime.sql_files import read_sql
from ..sources.arrays import one_chunk, to_distinct
from ..sources.key_types import key_text
from ..sources.partition_names import partition_texts
from ..sources.request import ReadAs, Request
from ..sources.source import Source
from .outputs.base import Output, Stored

JOINED_ROWS = 2**17  # at a time


@dataclass(frozen=True)
class JoinColumns:
    """What a score and its label have in common."""

    keys: list[str]
    partition_columns: list[str]

    @property
    def names(self) -> list[str]:
        """All of them."""
        return [*self.keys, *self.partition_columns]


def load_labels(connection: Any, source: Source, target: str, join: JoinColumns) -> None:
    """Make the table `labels`, with one row for each identity."""
    connection.execute(logged(read_sql("scores/monitor_tables")))
    roles = Roles(target, ())
    read_as: dict[str, ReadAs] = {target: "label"}
    read_as.update(dict.fromkeys(join.names, "key"))
    for batch in source.batches(Request(tuple(read_as), read_as)):
        rows = roles.labelled(batch())
        keys = [one_chunk(rows.table[name]) for name in join.keys]
        keys += [_folder_spelling(one_chunk(rows.table[name])) for name in join.partition_columns]
        has_keys = np.all([key.is_valid().to_numpy(zero_copy_only=False) for key in keys], axis=0)
        columns = {
            "identity": key_hashes(keys, len(rows.labels)),
            "label": pa.array(rows.classes, pa.string()).take(rows.labels),
            "first_key": key_text(keys[0]),
        }
        connection.from_arrow(pa.table(columns).filter(has_keys)).insert_into("label_rows")
        advance(len(rows.labels))
    connection.execute(logged(read_sql("scores/labels")))
    conflict = connection.sql("SELECT first_key, label, other FROM labels WHERE label <> other")
    for key, label, other in conflict.limit(1).fetchall():
        raise TanError(
            f"{source.name}: {join.names[0]} {key} has the labels {label!r} and {other!r}: choose "
            f"one with where, or name more columns to join by than {', '.join(join.names)} in key"
        )


def load_scores(
    connection: Any,
    output: Output,
    stored: Stored,
    number: int,
    join: JoinColumns,
    classes: Sequence[str],
) -> None:
    """Add a partition's scores to the table `score_rows`, with a probability for each class."""
    assert stored.record is not None
    layout = ScoreLayout.of(output.columns(stored), stored.partition, stored.record.keys)
    known = stored.record.keys or layout.source_keys(join.keys)
    stored_names = dict(zip(known, layout.stored_names(known), strict=True))
    in_name = partition_texts(stored.partition)
    for name in join.keys:
        if name not in stored_names:
            raise TanError(
                f"{output}: the scores of {stored.partition or 'it'} have no key {name!r}"
            )
    for scores in output.read(stored):
        rows = len(scores)
        keys = [one_chunk(scores[stored_names[name]]) for name in join.keys]
        for name in join.partition_columns:
            spelled = pa.scalar(_without_zeros(in_name.get(name)), pa.string())
            keys.append(pa.repeat(spelled, rows))
        probabilities = np.zeros((rows, len(classes)))
        for position, label in enumerate(classes):
            if f"p_{label}" in layout.probabilities:
                probabilities[:, position] = scores[f"p_{label}"].fill_null(0.0).to_numpy()
        columns = {
            "number": np.full(rows, number, np.int32),
            "identity": key_hashes(keys, rows),
            "prediction": key_text(one_chunk(scores["prediction"])),
            "probabilities": pa.FixedSizeListArray.from_arrays(probabilities.ravel(), len(classes)),
        }
        connection.from_arrow(pa.table(columns)).insert_into("score_rows")
        advance(rows)


def labelled_scores(connection: Any) -> Iterator[tuple[int, pa.RecordBatch]]:
    """The scores that have a label, in batches that each hold one partition's, by its number."""
    joined = connection.sql(logged(read_sql("scores/labelled")))
    for batch in joined.to_arrow_reader(JOINED_ROWS):
        numbers, starts, lengths = np.unique(
            batch["number"].to_numpy(), return_index=True, return_counts=True
        )
        for number, start, length in zip(numbers.tolist(), starts, lengths, strict=True):
            yield number, batch.slice(start, length)


def _folder_spelling(array: pa.Array) -> pa.Array:
    indices, texts = to_distinct(array)
    return pa.array(map(_without_zeros, texts), pa.string(), size=len(texts)).take(indices)


def _without_zeros(text: str | None) -> str | None:
    """The folder `month=07` holds the rows whose month is 7."""
    return (text.lstrip("0") or "0") if text and text.isdecimal() else text
