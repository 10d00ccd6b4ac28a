"""Planning a recount: which attributes to group by together, so that few GROUP BYs fill all tables.

Training packs attributes too, by other code. A fault there must not repeat itself here.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tan_core.counts import Scope
from tan_core.schema import Schema

MOST_CELLS = 2**16  # of a block, so that its groups stay in the CPU's cache
ROWS_PER_CELL = 8  # with fewer, summing a block's cells costs more than its GROUP BY saved


@dataclass(frozen=True)
class Block:
    """Attributes that are counted together, and the count tables that are sums of those counts."""

    attributes: Scope
    scopes: dict[int, Scope]  # by their `scope_id`


def slots_of(schema: Schema) -> list[int]:
    """Each attribute's levels, and one more for the values that have none, as in `scope_axes`."""
    return [size + 1 for size in schema.sizes]


def strides_of(attributes: Scope, slots: Sequence[int]) -> dict[int, int]:
    """What a step in each attribute's level adds to the number of a cell, in row-major order."""
    strides = {}
    stride = 1
    for attribute in reversed(attributes):
        strides[attribute] = stride
        stride *= slots[attribute]
    return strides


def stored_scopes(connection: Any, schema: Schema) -> dict[int, Scope]:
    """The attributes of each table that counts all rows, from an `audit_database`."""
    positions = {name: position for position, name in enumerate(schema.names)}
    query = "SELECT scope_id, variables FROM scopes WHERE bag = 0 ORDER BY scope_id"
    scopes = {}
    for scope_id, names in connection.sql(query).fetchall():
        scopes[scope_id] = tuple(positions[name] for name in names)
    return scopes


def plan_blocks(scopes: Mapping[int, Scope], slots: Sequence[int], rows: int) -> list[Block]:
    """Blocks that hold every scope once.

    Neighbouring attributes form teams, so small that any two fit in a block. That block then holds
    all the pairs between the two teams, and any table within one of them.
    """
    most_cells = min(MOST_CELLS, rows // ROWS_PER_CELL)
    teams = _teams(slots, math.isqrt(most_cells))
    members: dict[Scope, dict[int, Scope]] = defaultdict(dict)
    holders: dict[Scope, Scope] = {}  # for a team, or no attribute at all, a block that has it
    teams_of = {}
    for scope_id, scope in scopes.items():
        teams_of[scope_id] = sorted({teams[attribute] for attribute in scope})
    for scope_id in sorted(scopes, key=lambda each: len(teams_of[each]), reverse=True):
        scope = scopes[scope_id]
        own_teams = teams_of[scope_id]
        together = sum(own_teams, ())
        if together in holders:
            together = holders[together]
        elif math.prod(slots[attribute] for attribute in together) > max(most_cells, 1):
            together = scope
        members[together][scope_id] = scope
        for team in [(), *own_teams]:
            if set(team) <= set(together):
                holders.setdefault(team, together)
    blocks = []
    for own in members.values():
        needed = set[int]().union(*own.values())
        blocks.append(Block(tuple(sorted(needed)), own))
    return blocks


def _teams(slots: Sequence[int], most_cells: int) -> list[Scope]:
    """The team of each attribute."""
    teams: list[Scope] = []
    first = 0
    while first < len(slots):
        end = first + 1
        while end < len(slots) and math.prod(slots[first : end + 1]) <= most_cells:
            end += 1
        teams += [tuple(range(first, end))] * (end - first)
        first = end
    return teams
