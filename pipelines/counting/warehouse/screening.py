"""What the values of some columns would show, asked of the database so that they stay there."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ...encoding.identifiers import OVERFLOWED, why_texts_identify
from ...encoding.profile import MAX_DISTINCT, MAX_HUGE_VALUES, ColumnProfile
from ...encoding.retyping import FEW_LEVELS
from ...encoding.roles import Roles
from ...sources.arrays import EXACT_FLOATS
from ...sources.in_warehouse import fetch
from .columns import Columns
from .survey import Variety


def screened(roles: Roles, texts: Mapping[str, Variety], wanted: Collection[str]) -> Roles:
    """The roles with amounts that are stored as text read as numbers, and identifiers withheld.
    `texts` is a survey of all rows. The columns that the user `wanted` are no identifiers."""
    forced = dict(roles.forced)
    withheld = dict(roles.withheld)
    for name, variety in texts.items():
        has_fractions = variety.distinct > FEW_LEVELS and variety.with_points > 0
        why = why_texts_identify(variety.present, variety.distinct, variety.with_spaces)
        if has_fractions and not variety.not_amounts and name not in forced:
            forced[name] = "number"
        elif variety.distinct > MAX_DISTINCT:
            withheld[name] = OVERFLOWED
        elif why and name not in wanted:
            withheld[name] = why
    return replace(roles, forced=forced, withheld=dict(sorted(withheld.items())))


def sharpen(columns: Columns, name: str, profile: ColumnProfile) -> None:
    """Add what buckets cannot tell of whole numbers, in the rare columns where that matters."""
    if profile.types != {"integer"} or profile.sketch is None:
        return
    sketch = profile.sketch
    if sketch.shift and len(sketch.keys):
        least_span = sketch.lows[-1] - sketch.highs[0]
        if least_span <= profile.present <= profile.high - profile.low + 1:  # it may be a serial
            rows = columns.labelled({"tan_value": columns.number(name)})
            query = f"SELECT min(tan_value) AS low, max(tan_value) AS high FROM ({rows}) AS valued"
            profile.low, profile.high = (end[0].as_py() for end in fetch(columns.rows, query))
    if max(-profile.low, profile.high) >= EXACT_FLOATS and columns.is_exact(name):
        profile.huge = _huge_values(columns, name)


def _huge_values(columns: Columns, name: str) -> list[int]:
    """None are fetched if there are too many to be codes."""
    values = {"tan_value": columns.number(name), "tan_text": columns.text(name, trimmed=False)}
    distinct = (
        f"SELECT tan_text, count(*) OVER () AS n FROM ({columns.labelled(values)}) AS valued"
        f" WHERE abs(tan_value) >= {EXACT_FLOATS} GROUP BY tan_text"
    )
    query = f"SELECT tan_text FROM ({distinct}) AS each_once WHERE n <= {MAX_HUGE_VALUES}"
    return sorted(int(text) for texts in fetch(columns.rows, query) for text in texts.to_pylist())
