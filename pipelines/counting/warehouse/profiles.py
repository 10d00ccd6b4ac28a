"""The profiles of several partitions, from one scan in their database."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tan_core.schema import ColumnType, Floats, Ints
from tan_core.sketch import MAX_BUCKETS, key_numbers, sketch_numbers

from ...databases.pushdown import INFINITY_BITS, MANTISSA_BITS
from ...encoding.identifiers import FEW_ROWS, NEARLY_ALL
from ...encoding.profile import (
    MAX_DISTINCT,
    NARROWER,
    ColumnProfile,
    Profile,
    are_multiples,
    sketch_buckets,
)
from ...encoding.roles import MAX_CLASSES, check_class_count
from ...sources.arrays import to_distinct, value_type
from ...sources.in_warehouse import fetch
from .columns import Columns
from .value_counts import TOTALS, in_chunks, value_counts, value_name

# A glance may put a column's shift a few bits too low. Past this, it is surveyed in full instead.
MOST_BUCKETS = 16 * MAX_BUCKETS


@dataclass(frozen=True)
class Grain:
    """How finely the values of columns may be fetched."""

    shifts: Mapping[str, int]  # of numbers
    cleared: Collection[str]  # the texts that are known not to name their rows


@dataclass
class Profiled:
    """Each partition's profile, which lacks the columns that had too many values."""

    profiles: list[Profile]
    withheld: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Cells:
    """Rows of the result, each for one partition, class, column and value."""

    labels: Ints  # positions in the partition's classes
    wholes: Ints
    spellings: pa.Array
    rows: Floats
    weights: Floats


def profile_partitions(
    columns: Columns, partitions: int, names: Sequence[str], grain: Grain
) -> Profiled:
    """Of the columns `names`, which must be usable."""
    result = Profiled([Profile() for _ in range(partitions)])
    for chunk in in_chunks(names):
        found = fetch(columns.rows, profile_query(columns, chunk, grain))
        if found:
            _read_result(found, columns, chunk, grain, result)
    return result


def profile_query(columns: Columns, names: Sequence[str], grain: Grain) -> str:
    """Values by partition and class. A column with too many gives only rows without a value."""
    sql = columns.sql
    values = {}
    guarded = [TOTALS - 1]  # so that the list is never empty
    for position, name in enumerate(names):
        if columns.is_numeric(name):
            values[value_name(position)] = _bucket(columns, name, grain.shifts.get(name, 0))
        else:
            values[value_name(position)] = columns.text(name, trimmed=False)
            if name not in grain.cleared:
                guarded.append(position)
    is_numeric = list(map(columns.is_numeric, names))
    counts = value_counts(sql, columns.select(values), is_numeric, by=["tan_part", "tan_label"])
    # Texts are judged over all these rows. Buckets are limited for each partition and class.
    peers = (
        "PARTITION BY place, CASE WHEN spelling IS NULL THEN tan_part END,"
        " CASE WHEN whole IS NOT NULL THEN tan_label END"
    )
    judged = (
        f"SELECT *, count(*) OVER ({peers}) AS cells, sum(n) OVER ({peers}) AS present\n"
        f"FROM ({counts}) AS counts\nWHERE place = {TOTALS}"
        " OR tan_label IS NOT NULL AND (whole IS NOT NULL OR spelling IS NOT NULL)"
    )
    names_rows = f"present >= {FEW_ROWS} AND cells >= {NEARLY_ALL} * present"
    is_guarded = f"place IN ({', '.join(map(str, guarded))})"
    is_withheld = (
        f"whole IS NOT NULL AND cells > {MOST_BUCKETS}"
        f" OR {is_guarded} AND (cells > {MAX_DISTINCT} OR {names_rows})"
    )
    is_no_class = f"place = {TOTALS} AND cells > {MAX_CLASSES + 1}"
    shown = (
        f"SELECT tan_part, place, n, weight,"
        f" CASE WHEN {is_no_class} THEN '' ELSE tan_label END AS shown_label,"
        f" CASE WHEN {is_withheld} THEN NULL ELSE whole END AS shown_whole,"
        f" CASE WHEN {is_withheld} THEN NULL ELSE spelling END AS shown_spelling\n"
        f"FROM ({judged}) AS judged"
    )
    keys = "tan_part, place, shown_label, shown_whole, shown_spelling"
    sums = f"{sql.real('sum(n)')} AS all_rows, {sql.real('sum(weight)')} AS all_weight"
    return f"SELECT {keys}, {sums}\nFROM ({shown}) AS shown GROUP BY {keys}"


def _bucket(columns: Columns, name: str, shift: int) -> str:
    """A number's key without its last `shift` bits. If any are dropped, the lowest tells instead
    whether the number rules out the narrower type, as a fraction does."""
    sql = columns.sql
    number = columns.number(name)
    if not shift:
        return sql.order_key(number)
    key = sql.bit_and(sql.order_key(number), -(2**shift))
    kind = columns.kind(name)
    if kind not in NARROWER:
        return key
    unit = NARROWER[kind][1]
    is_multiple = f"floor({number} / {unit:g}) * {unit:g} = {number}"
    is_large = f"abs({number}) >= {2**MANTISSA_BITS}"  # Spark's floor would overflow
    return f"{key} + CASE WHEN {is_large} THEN 0 WHEN {is_multiple} THEN 0 ELSE 1 END"


def _read_result(
    found: Sequence[pa.Array], columns: Columns, names: Sequence[str], grain: Grain, into: Profiled
) -> None:
    parts, places, labels, wholes, spellings, rows, weights = found
    target = columns.roles.target
    label_indices, label_texts = to_distinct(labels)
    has_too_many = "" in labels.unique().to_pylist()
    check_class_count(target, MAX_CLASSES + 1 if has_too_many else len(set(label_texts) - {None}))
    has_value = (wholes.is_valid().to_numpy(False)) | spellings.is_valid().to_numpy(False)
    whole_numbers = wholes.cast(pa.int64()).fill_null(0).to_numpy()
    row_counts = rows.to_numpy(False)
    weight_sums = weights.to_numpy(False)
    runs = _runs(parts.cast(pa.int64()).to_numpy(), places.cast(pa.int64()).to_numpy())
    for part, place, own in runs:  # a partition's totals come first
        profile = into.profiles[part]
        if place == TOTALS:
            texts = [label_texts[index] for index in label_indices[own]]
            _set_totals(profile, texts, row_counts[own], weight_sums[own])
            profile.target_types = {str(value_type(columns.types[target]))}
            positions = {label: position for position, label in enumerate(profile.classes)}
            classes = np.array([positions.get(text or "", 0) for text in label_texts])
            continue
        name = names[place]
        if not has_value[own].all():
            into.withheld.add(name)
            continue
        own_labels = classes.take(label_indices[own])
        cells = _Cells(
            own_labels, whole_numbers[own], spellings.take(own), row_counts[own], weight_sums[own]
        )
        kind = columns.kind(name)
        assert kind is not None
        if columns.is_numeric(name):
            most = sketch_buckets(len(columns.roles.attributes), len(profile.classes))
            shift = grain.shifts.get(name, 0)
            profile.columns[name] = _of_numbers(cells, kind, shift, len(profile.classes), most)
        else:
            profile.columns[name] = _of_texts(cells, value_type(columns.types[name]))


def _runs(parts: Ints, places: Ints) -> list[tuple[int, int, Ints]]:
    """Each partition and column in order, with its rows of the result."""
    order = np.lexsort((places, parts))
    changes = np.flatnonzero(np.diff(parts[order]) | np.diff(places[order])) + 1
    return [(int(parts[own[0]]), int(places[own[0]]), own) for own in np.split(order, changes)]


def _set_totals(profile: Profile, labels: list[str | None], rows: Floats, weights: Floats) -> None:
    class_rows = {}
    profile.rows = 0
    for label, count, weight in zip(labels, rows.tolist(), weights.tolist(), strict=True):
        if label is None:
            profile.unlabelled = int(count)
        else:
            profile.rows += int(count)
            class_rows[label] = weight
    profile.class_rows = Counter(class_rows)
    profile.classes = sorted(class_rows)


def _of_texts(cells: _Cells, stored: ColumnType | None) -> ColumnProfile:
    profile = ColumnProfile(has_typed_fractions=stored == "number")
    for raw, rows, weight in zip(
        cells.spellings.to_pylist(), cells.rows.tolist(), cells.weights.tolist(), strict=True
    ):
        text = raw.strip()
        profile.is_padded |= text != raw or not text
        if text:
            profile.present += int(rows)
            profile.levels[text] += weight
    if profile.present:
        profile.types.add("boolean" if stored == "boolean" else "text")
    return profile


def _of_numbers(
    cells: _Cells, kind: ColumnType, shift: int, classes: int, most: int
) -> ColumnProfile:
    """Where bits were dropped, `low` and `high` are the ends of the outer buckets."""
    dropped = 2**shift - 1
    least_keys = np.maximum(cells.wholes & ~dropped, -1 - INFINITY_BITS)
    greatest_keys = np.minimum(cells.wholes | dropped, INFINITY_BITS)
    numbers = key_numbers(least_keys)
    is_finite = np.isfinite(numbers)
    profile = ColumnProfile(present=int(cells.rows.sum()))
    profile.low = float(numbers.min())
    profile.high = float(key_numbers(greatest_keys).max())
    if kind in NARROWER:
        narrower, unit = NARROWER[kind]
        is_narrow = (
            not (cells.wholes & 1).any() if shift else are_multiples(numbers[is_finite], unit)
        )
        kind = narrower if is_narrow else kind
    profile.types = {kind}
    profile.sketch = sketch_numbers(
        numbers[is_finite], cells.labels[is_finite], classes, cells.weights[is_finite], shift, most
    )
    return profile
