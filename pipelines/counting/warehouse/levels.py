"""The training rows as levels, in SQL.

The profile has met every spelling, so each is looked up as it is, with the code that Python gives
it. That is exact, and far quicker than the general matching that scoring needs.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tan_core.errors import TanError
from tan_core.schema import TEMPORAL, Schema, Variable

from ...encoding.profile import Profile
from ...encoding.sql import amount_expression, bin_expression
from .columns import Columns

MAX_ATTRIBUTES = 1200  # PostgreSQL selects 1,664 columns at most


@dataclass(frozen=True)
class Spellings:
    """The texts that each column holds, before any were merged."""

    met: Mapping[str, Collection[str]]
    padded: Collection[str]  # the columns that have to be trimmed

    @classmethod
    def of(cls, profile: Profile, target: str) -> Spellings:
        """From the profile of all rows."""
        met = {name: list(column.levels) for name, column in profile.columns.items()}
        padded = {name for name, column in profile.columns.items() if column.is_padded}
        return cls(met | {target: list(profile.classes)}, padded)


def level_name(attribute: int) -> str:
    """The column of `levels_query` that holds an attribute."""
    return f"x{attribute}"


def levels_query(
    columns: Columns,
    schema: Schema,
    spellings: Spellings,
    attributes: Sequence[int],
    kept: Mapping[str, str] | None = None,
) -> str:
    """Each labelled row's `tan_part`, `tan_weight`, class as `label`, and the levels asked for.
    `kept` names more SQL over the source to pass through."""
    if len(attributes) > MAX_ATTRIBUTES:
        raise TanError(
            f"{len(attributes):,} attribute columns; in_warehouse the limit is {MAX_ATTRIBUTES:,}"
        )
    sql = columns.sql
    values = dict(kept or {})
    label = _code(columns, schema.target, "tan_label", spellings)
    levels = [f"{sql.narrow(label, schema.target.size)} AS label"]
    for attribute in attributes:
        variable = schema.variables[attribute]
        name = variable.column
        value = f"tan_value{attribute}"
        if variable.edges is None:
            values[value] = columns.text(name, trimmed=name in spellings.padded)
            level = _code(columns, variable, value, spellings)
        elif variable.type in TEMPORAL:
            values[value] = amount_expression(variable.type, columns.column(name), sql.dialect)
            level = bin_expression(variable, value, sql.dialect, unobserved="0")
        else:
            values[value] = columns.number(name)
            level = sql.bin(variable, value) or bin_expression(variable, value, sql.dialect, "0")
        levels.append(f"{sql.narrow(level, variable.size)} AS {level_name(attribute)}")
    listed = ",\n  ".join(["tan_part", "tan_weight", *levels, *(kept or ())])
    return f"SELECT {listed}\nFROM ({columns.labelled(values)}) AS cleaned{sql.fence}"


def _code(columns: Columns, variable: Variable, text: str, spellings: Spellings) -> str:
    """Pooled values, which may be very many, are left to the default."""
    otherwise = len(variable.values) if variable.pooled else 0
    codes = {}
    for spelling in sorted(spellings.met[variable.name]):
        code = variable.text_code(spelling)
        if code is None or "\0" in spelling:
            raise TanError(f"column {variable.name!r}: {spelling!r} cannot be counted in_warehouse")
        if code != otherwise:
            codes[spelling] = code
    level = columns.sql.code(text, codes, otherwise)
    if not variable.has_null:
        return level
    return f"CASE WHEN {text} IS NULL THEN {variable.null_code} ELSE {level} END"
