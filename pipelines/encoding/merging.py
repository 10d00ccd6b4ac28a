"""Making one level, or one class, of the spellings that mean one value.

It happens after the profiles of all rows are added up, so the order and split of the rows do not
matter. Nothing need be stored: `Variable.text_code` finds a level from each of its spellings.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tan_core.schema import Schema, Variable
from tan_core.spellings import FRACTION, TRUTH_DIGITS, is_word, span_keys, value_key, value_keys

from .profile import Profile
from .roles import Roles

SUM_DIGITS = 6  # sums of weights differ in their last digits with the order of the rows


@dataclass(frozen=True)
class _Column:
    """What decides how the spellings of one column merge."""

    name: str
    rows: Mapping[str, float]  # of each spelling
    is_declared: bool  # categorical, so that its words are taken as written
    has_typed_fractions: bool
    known: Variable | None  # in the model that is being updated


def merge_spellings(profile: Profile, roles: Roles, known: Schema | None) -> list[str]:
    """Rename the profile's classes and levels in place. Gives notes on what was merged."""
    notes = []
    target = _Column(
        roles.target,
        profile.class_rows,
        roles.target in roles.declared,
        "number" in profile.target_types,
        known.target if known else None,
    )
    names = _new_names(target)
    if names:
        _rename_classes(profile, names)
        notes.append(_note(roles.target, names, "class"))
    for name, column in sorted(profile.columns.items()):
        variable = known.variable(known.node(name)) if known else None
        if column.levels:
            is_typed = column.has_typed_fractions or bool(variable and variable.type == "number")
            names = _new_names(
                _Column(name, column.levels, name in roles.declared, is_typed, variable)
            )
            if names:
                column.levels = _added_up(column.levels, names)
                notes.append(_note(name, names, "level"))
    return notes


def _new_names(column: _Column) -> dict[str, str]:
    """The name of each spelling that is to count under another."""
    known: Collection[str] = column.known.codes if column.known else ()
    spellings = list({*column.rows, *known} if known else column.rows)
    keys = value_keys(spellings)
    if column.known and column.known.is_format_1:  # it named durations in another way
        for position, spelling in enumerate(spellings):
            if spelling in known:
                keys[position] = min(span_keys(spelling), default=keys[position])
    if len(set(keys)) == len(keys):
        return {}
    groups = defaultdict(list)
    for spelling, key in zip(spellings, keys, strict=True):
        groups[key].append(spelling)
    is_flag = groups.keys() <= set(TRUTH_DIGITS.values())
    if is_flag and not known and not TRUTH_DIGITS.keys().isdisjoint(spellings):
        for word, digit in TRUTH_DIGITS.items():  # so that the pair is never 0 and true
            if digit in groups and word not in spellings:
                groups[digit].append(word)
    names = {}
    for key, group in groups.items():
        named_already = [spelling for spelling in group if spelling in known]
        if len(group) == 1 or len(named_already) > 1 or not _are_one_value(key, group, column):
            continue
        name = min(named_already or group, key=lambda text: _rank(text, column, is_flag))
        names.update({spelling: name for spelling in group if spelling != name})
    return _findable(names, spellings, column)


def _are_one_value(key: str, group: list[str], column: _Column) -> bool:
    if column.is_declared and all(map(is_word, group)):
        return len({unicodedata.normalize("NFC", spelling) for spelling in group}) == 1
    # As text, 3.1 and 3.10 may be two versions, or two diagnoses.
    is_fraction = ":" not in key and re.match(FRACTION, key)
    return column.has_typed_fractions or not is_fraction


def _rank(spelling: str, column: _Column, is_flag: bool) -> tuple[object, ...]:
    """The least names the level: words for a flag, a number at its plainest, else the commonest."""
    key = value_key(spelling)
    return (
        not (is_flag and spelling in TRUTH_DIGITS),
        not (is_flag and spelling.lower() in TRUTH_DIGITS),
        not (spelling == key and not is_word(spelling)),
        -round(column.rows.get(spelling, 0), SUM_DIGITS),
        spelling,
    )


def _findable(names: dict[str, str], spellings: list[str], column: _Column) -> dict[str, str]:
    """Only the merges that encoding will repeat. Format 1's levels, for one, match less."""
    is_format_1 = column.known is not None and column.known.is_format_1
    while names:
        values = tuple({names.get(spelling, spelling) for spelling in spellings})
        merged = Variable(column.name, "text", values, is_format_1=is_format_1)
        found = {
            old: new for old, new in names.items() if merged.text_code(old) == merged.codes[new]
        }
        if len(found) == len(names):
            break
        names = found
    return names


def _added_up(rows: Counter[str], names: Mapping[str, str]) -> Counter[str]:
    merged: Counter[str] = Counter()
    for spelling, count in sorted(rows.items()):
        merged[names.get(spelling, spelling)] += count
    return merged


def _rename_classes(profile: Profile, names: Mapping[str, str]) -> None:
    renamed = [names.get(label, label) for label in profile.classes]
    profile.classes = sorted(set(renamed))
    profile.class_rows = _added_up(profile.class_rows, names)
    belongs = np.array(renamed, object)[:, None] == np.array(profile.classes, object)
    for column in profile.columns.values():
        if column.sketch:
            column.sketch = replace(column.sketch, counts=column.sketch.counts @ belongs)
    for name, counts in profile.tokens.items():
        counts = counts.with_columns(counts["class"].replace(names))
        profile.tokens[name] = counts.group_by("token", "class").sum()


def _note(column: str, names: Mapping[str, str], what: str) -> str:
    spelling = min(names)
    note = f"{column}: {spelling!r} and {names[spelling]!r} are one {what}"
    if len(names) > 1:
        note += f" ({len(names):,} spellings were merged)"
    if any(map(is_word, names)):
        note += "; name the column in categorical to keep words as they are written"
    return note
