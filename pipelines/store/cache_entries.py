"""Profiles and tallies as cache entries."""

from __future__ import annotations

import io
from collections import Counter

import numpy as np

from tan_core.sample import Sample
from tan_core.schema import Schema
from tan_core.sketch import Sketch

from ..data.profile import ColumnProfile, Profile
from ..data.sampling import level_ids
from ..data.tally import Tally, Wanted, translate
from .cache import Entry, digest, from_bytes, to_bytes


def profile_entry(profile: Profile) -> Entry:
    sketches = [column.sketch for column in profile.columns.values() if column.sketch]
    columns = {
        name: [sorted(c.types), c.present, c.levels, c.overflowed, c.low, c.high]
        + ([c.sketch.shift, len(c.sketch.keys)] if c.sketch else [])
        for name, c in profile.columns.items()
    }
    head = [profile.rows, profile.unlabelled, profile.classes, sorted(profile.target_types)]
    entry = {"head": to_bytes([head, columns, list(profile.tokens)])}
    if sketches:
        entry["keys"] = np.concatenate([sketch.keys for sketch in sketches])
        entry["counts"] = np.concatenate([sketch.counts for sketch in sketches])
    for position, counts in enumerate(profile.tokens.values()):
        entry[f"tokens{position}"] = np.frombuffer(counts.write_ipc(None).getvalue(), np.uint8)
    return entry


def entry_profile(entry: Entry) -> Profile:
    (rows, unlabelled, classes, target_types), columns, texts = from_bytes(entry["head"])
    profile, start = Profile(rows, unlabelled, classes, set(target_types)), 0
    for name, (types, present, levels, overflowed, low, high, *sketched) in columns.items():
        sketch = None
        if sketched:
            span = slice(start, start + sketched[1])
            sketch, start = (
                Sketch(sketched[0], entry["keys"][span], entry["counts"][span]),
                span.stop,
            )
        profile.columns[name] = ColumnProfile(
            set(types), present, Counter(levels), overflowed, sketch, low, high
        )
    for position, name in enumerate(texts):
        import polars as pl

        profile.tokens[name] = pl.read_ipc(io.BytesIO(entry[f"tokens{position}"].tobytes()))
    return profile


def encoding_key(schema: Schema, profile: Profile) -> str:
    """A digest of how the schema encodes the values of one unit, whose profile this is.

    New levels, and new edges above the unit's values, leave it as it was.
    """
    parts = []
    for variable in schema.variables:
        column = profile.columns.get(variable.name, ColumnProfile())
        edges = [edge for edge in variable.edges or () if edge < column.high]
        pooled = sorted(column.levels.keys() - set(variable.values)) if variable.pooled else []
        parts.append((variable.name, variable.edges is None, edges, pooled))
    return digest(parts)


def tally_entry(tally: Tally, schema: Schema, wanted: Wanted) -> Entry:
    """The schema's level ids go with it, so that a later schema can find its cells."""
    ids = [level_ids(variable) for variable in (*schema.variables, schema.target)]
    filled = np.flatnonzero(tally.cells != 0)
    entry = {
        "ids": np.concatenate(ids),
        "sizes": np.array([wanted.per_class, len(tally.cells), *map(len, ids)]),
        "filled": filled.astype(np.min_scalar_type(len(tally.cells))),
        "counts": tally.cells[filled],
    }
    if sample := tally.sample:
        entry |= {name: getattr(sample, name) for name in ("codes", "labels", "hashes", "copies")}
    return entry


def entry_tally(entry: Entry, schema: Schema, wanted: Wanted) -> Tally | None:
    per_class, length, *sizes = entry["sizes"].tolist()
    if per_class < wanted.per_class:
        return None
    cells = np.zeros(length)
    cells[entry["filled"]] = entry["counts"]
    sample = None
    if wanted.per_class and "codes" in entry:
        sample = Sample(entry["codes"], entry["labels"], entry["hashes"], entry["copies"])
    ids = np.split(entry["ids"], np.cumsum(sizes)[:-1])
    return translate(Tally(cells, sample), wanted.scopes, ids, schema)
