"""Tallies as cache entries."""

from __future__ import annotations

from collections import Counter

import numpy as np

from tan_core.sample import Sample
from tan_core.schema import Schema

from .cache import Entry, json_array, json_value
from .contents import Contents
from .sampled_text import joined_texts, split_texts
from .tally import Tally, Wanted, schema_ids, translate

_SAMPLE_PREFIX = "sample "


def tally_entry(tally: Tally, schema: Schema, wanted: Wanted) -> Entry:
    """The schema's level ids go with it, so that a later schema can find its cells."""
    ids = schema_ids(schema)
    filled = np.flatnonzero(tally.cells != 0)
    contents = [[own.rows, own.classes, own.hash_sum] for own in tally.contents]
    entry = {
        "ids": np.concatenate(ids),
        "sizes": np.array([wanted.per_class, len(tally.cells), *map(len, ids)]),
        "filled": filled.astype(np.min_scalar_type(len(tally.cells))),
        "counts": tally.cells[filled],
        "contents": json_array(contents),
        "reach": json_array(tally.reach),
    }
    if tally.sample is not None:
        for name, array in vars(tally.sample).items():
            if array is not None and name != "texts":
                entry[_SAMPLE_PREFIX + name] = array
        if tally.sample.texts is not None:
            entry["texts"], entry["text sizes"] = joined_texts(tally.sample.texts)
    return entry


def entry_tally(entry: Entry, schema: Schema, wanted: Wanted) -> Tally | None:
    """The tally in this schema's codes, or None if its sample is too small."""
    per_class, length, *sizes = entry["sizes"].tolist()
    if per_class < wanted.per_class:
        return None
    cells = np.zeros(length)
    cells[entry["filled"]] = entry["counts"]
    sample = None
    contents = []
    if wanted.per_class:
        arrays = {}
        for name, array in entry.items():
            if name.startswith(_SAMPLE_PREFIX):
                arrays[name.removeprefix(_SAMPLE_PREFIX)] = array
        if "texts" in entry:
            arrays["texts"] = split_texts(entry["texts"], entry["text sizes"])
        sample = Sample(**arrays)
        for rows, classes, hash_sum in json_value(entry["contents"]):
            contents.append(Contents(rows, Counter(classes), hash_sum))
    ids = np.split(entry["ids"], np.cumsum(sizes)[:-1])
    reach = json_value(entry["reach"]) if wanted.per_class else {}
    return translate(Tally(cells, sample, contents, reach), wanted.scopes, ids, schema)
