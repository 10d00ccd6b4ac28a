"""Profiles as cache entries."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterable

import numpy as np

from tan_core.schema import Schema, Variable
from tan_core.sketch import Sketch

from ..encoding.profile import ColumnProfile, Profile
from ..encoding.row_weights import WeightProfile
from ..runtime.digest import digest
from .cache import Entry, json_array, json_value


def profile_entry(profile: Profile) -> Entry:
    """The sketches lie end to end in two arrays; all else but the tokens is JSON."""
    columns = {}
    sketches = []
    for name, column in profile.columns.items():
        columns[name] = vars(column) | {"types": sorted(column.types)}
        if column.sketch:
            columns[name]["sketch"] = [column.sketch.shift, len(column.sketch.keys)]
            sketches.append(column.sketch)
    head = vars(profile) | {
        "target_types": sorted(profile.target_types),
        "columns": columns,
        "tokens": list(profile.tokens),
        "weights": vars(profile.weights),
    }
    entry = {"head": json_array(head)}
    if sketches:
        entry["keys"] = np.concatenate([sketch.keys for sketch in sketches])
        entry["counts"] = np.concatenate([sketch.counts for sketch in sketches])
    for position, counts in enumerate(profile.tokens.values()):
        entry[f"tokens{position}"] = np.frombuffer(counts.write_ipc(None).getvalue(), np.uint8)
    return entry


def entry_profile(entry: Entry) -> Profile:
    """The reverse of `profile_entry`."""
    head = json_value(entry["head"])
    columns = head.pop("columns")
    text_names = head.pop("tokens")
    profile = Profile(**head | {"target_types": set(head["target_types"])})
    profile.class_rows = Counter(profile.class_rows)
    profile.weights = WeightProfile(**head["weights"])
    start = 0
    for name, column in columns.items():
        column["types"] = set(column["types"])
        column["levels"] = Counter(column["levels"])
        if column["sketch"]:
            shift, buckets = column["sketch"]
            own = slice(start, start + buckets)
            column["sketch"] = Sketch(shift, entry["keys"][own], entry["counts"][own])
            start = own.stop
        profile.columns[name] = ColumnProfile(**column)
    for position, name in enumerate(text_names):
        import polars as pl  # slow to import, and needed only for text

        profile.tokens[name] = pl.read_ipc(io.BytesIO(entry[f"tokens{position}"].tobytes()))
    return profile


def encoding_key(schema: Schema, profile: Profile) -> str:
    """A digest of how the schema encodes the values that a profile met.

    New levels, and new edges above those values, leave it as it was.
    """
    rules: list[object] = [_renamed(schema.target, profile.classes)]
    for variable in schema.variables:
        column = profile.columns.get(variable.name, ColumnProfile())
        edges = [edge for edge in variable.edges or () if edge < column.high]
        moved = [pair for pair in variable.float32_codes.items() if pair[0] <= column.high]
        renamed = _renamed(variable, column.levels)
        rules.append((variable.name, variable.edges is None, edges, moved, renamed))
    return digest(rules)


def _renamed(variable: Variable, spellings: Iterable[str]) -> list[tuple[str, str | None]]:
    """The spellings that count under another name, pooled or merged, each with that name."""
    renamed = []
    for spelling in sorted(set(spellings).difference(variable.values)):
        code = variable.text_code(spelling)
        is_known = code is not None and code < variable.size
        renamed.append((spelling, variable.labels[code or 0] if is_known else None))
    return renamed
