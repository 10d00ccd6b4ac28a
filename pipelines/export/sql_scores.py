"""From the relation `tan_levels` to `tan_scores`, with a log score s<k> for each class.

A small model is a sum of CASE expressions. Any other looks its cells up in one table, and sums
unobserved attributes out one at a time for the rows that have some.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tan_core.counts import Scope
from tan_core.errors import TanError
from tan_core.graph import elimination_order
from tan_core.inference import ComponentScorer
from tan_core.model import Model
from tan_core.schema import Floats

from ..databases.dialect import Dialect
from .sql_text import comment, named_query, select, union_all, values_table

INLINE_VALUES, INLINE_FACTORS = 2000, 300
MAX_VALUES = 2_000_000
DECIMALS = 13


class ScoreSql:
    def __init__(self, model: Model, dialect: Dialect, keys: Sequence[str]) -> None:
        self.model, self.dialect, self.keys = model, dialect, keys
        self.sizes, self.classes = model.schema.sizes, model.schema.target.size
        self.parts = [
            (m, ComponentScorer(component, self.sizes, as_odds=False))
            for m, member in enumerate(model.members)
            for component in member
        ]
        self.is_mixture = len(model.members[0]) > 1
        # A plain sum needs each class only relative to the first.
        self.is_relative = not self.is_mixture and not any(p.needs_summing for _, p in self.parts)
        self.width = self.parts[0][1].width - self.is_relative
        self.values = [f"v{k}" for k in range(self.width)]
        self.lookup: list[tuple[int, Floats]] = []  # each table's first cell, and its rows
        self.tables = [self._tables(part) for _, part in self.parts]

    def queries(self) -> list[str]:
        size = sum(rows.size for _, rows in self.lookup)
        if (
            self.is_relative
            and len(self.parts) == 1
            and size <= INLINE_VALUES
            and len(self.lookup) <= INLINE_FACTORS
        ):
            return [named_query("tan_scores", self._inline(), keep=True)]
        queries = [self._lookup_table()]
        if any(part.needs_summing for _, part in self.parts):
            numbers = ([str(level)] for level in range(max(self.sizes)))
            queries.append(values_table("tan_numbers", ["n"], numbers))
        cells, summed = [], []
        for position, (member, part) in enumerate(self.parts):
            head = f"row_id, {member} AS bag, {position} AS part"
            condition = self._gate(part)
            if part.needs_summing and condition is None:
                used = sorted({a for scope, _ in self.tables[position] for a in scope})
                open_rows = " OR ".join(f"x{attribute} IS NULL" for attribute in used)
                steps, last = self._eliminate(position, used, open_rows)
                queries += steps
                summed.append(f"SELECT {head}, {', '.join(self.values)} FROM {last}")
                condition = f"NOT ({open_rows})"
            rows = "tan_levels"
            if condition:
                rows = f"tan_rows_{position}"
                queries.append(
                    named_query(rows, f"SELECT * FROM tan_levels WHERE {condition}", keep=True)
                )
            for scope, index in self.tables[position]:
                cell = self._cell(scope, self.lookup[index][0])
                cells.append(f"SELECT {head}, {cell} AS cell FROM {rows} {self._about(scope)}")
        sums = ", ".join(f"coalesce(sum({v}), 0) AS {v}" for v in self.values)
        pieces = [
            f"SELECT row_id, bag, part, {sums}\nFROM tan_cells LEFT JOIN tan_lookup USING (cell)\n"
            "GROUP BY row_id, bag, part",
            *summed,
        ]
        queries += [
            named_query("tan_cells", union_all(cells)),
            named_query("tan_parts", union_all(pieces)),
        ]
        return [*queries, named_query("tan_scores", self._combine(), keep=True)]

    def _tables(self, part: ComponentScorer) -> list[tuple[Scope, int]]:
        """Each scope with its place in the lookup. All constants become the first table."""
        shift = part.own_classes(self.model.prior_shift)
        constant = shift + sum(values for scope, values in part.tables if not scope)
        placed = []
        for scope, values in [((), constant), *(table for table in part.tables if table[0])]:
            rows = np.broadcast_to(values, (*values.shape[:-1], part.width)).reshape(-1, part.width)
            rows = rows[:, 1:] - rows[:, :1] if self.is_relative else rows
            start = self.lookup[-1][0] + len(self.lookup[-1][1]) if self.lookup else 0
            if not scope or rows.any() or part.needs_summing:
                placed.append((scope, len(self.lookup)))
                self.lookup.append((start, rows.round(DECIMALS)))
        return placed

    def _cell(self, scope: Scope, start: int, level: Callable[[int], str] = "x{}".format) -> str:
        terms = [str(start)] if start or not scope else []
        for axis, attribute in enumerate(scope):
            stride = math.prod(self.sizes[later] for later in scope[axis + 1 :])
            terms.append(level(attribute) + f" * {stride}" * (stride > 1))
        return " + ".join(terms)

    def _about(self, scope: Scope) -> str:
        return comment(", ".join(self.model.schema.names[a] for a in scope) or "baseline")

    def _real(self, value: float) -> str:
        return self.dialect.real_literal.format(self.dialect.number(value))

    def _inline(self) -> str:
        columns = ["row_id", *self.keys, f"{self._real(0)} AS s0"]
        for k in range(self.width):
            lines = []
            for scope, index in self.tables[0]:
                values = self.lookup[index][1][:, k].tolist()
                cases = " ".join(
                    f"WHEN {i} THEN {self.dialect.number(v)}" for i, v in enumerate(values)
                )
                term = (
                    f"+ CASE {self._cell(scope, 0)} {cases} ELSE 0 END"
                    if scope
                    else self._real(values[0])
                )
                lines.append(f"{self._about(scope)}\n  {term}")
            columns.append("\n  ".join(lines) + f"\n  AS s{k + 1}")
        return select(columns, "tan_levels")

    def _lookup_table(self) -> str:
        """Cells that add nothing are left out."""
        filled = [np.flatnonzero(rows.any(axis=1) | (start == 0)) for start, rows in self.lookup]
        if (total := sum(map(len, filled)) * self.width) > MAX_VALUES:
            raise TanError(
                f"the SELECT would hold {total:,} numbers; the limit is {MAX_VALUES:,}: train with "
                "lower max_levels, bins or max_terms, or a smaller kind"
            )
        listed = [
            [str(start + cell), *map(self.dialect.number if start + cell else self._real, values)]
            for (start, rows), cells in zip(self.lookup, filled, strict=True)
            for cell, values in zip(cells.tolist(), rows[cells].tolist(), strict=True)
        ]
        return values_table("tan_lookup", ["cell", *self.values], listed)

    def _gate(self, part: ComponentScorer) -> str | None:
        gate, is_open = part.component.super_parent, part.component.open_levels
        if gate is None or is_open is None:
            return None
        closed = ", ".join(map(str, np.flatnonzero(~is_open)))
        return f"x{gate} NOT IN ({closed})" if closed else f"x{gate} IS NOT NULL"

    def _eliminate(self, position: int, used: list[int], open_rows: str) -> tuple[list[str], str]:
        """Each step gives a row one copy per level of its unobserved attributes, adds the tables
        that are then complete, and sums one attribute out."""
        (_, constant), *pending = self.tables[position]
        first = [f"{self._real(v)} AS v{k}" for k, v in enumerate(self.lookup[constant][1][0])]
        name = f"tan_open_{position}"
        columns = ["row_id", *(f"x{attribute}" for attribute in used), *first]
        queries = [
            named_query(name, f"SELECT {', '.join(columns)} FROM tan_levels WHERE {open_rows}")
        ]
        left, filled = list(used), set[int]()
        for node in _depth_first(
            elimination_order((s for s, _ in pending), self.sizes.__getitem__)
        ):
            mine = [table for table in pending if node in table[0]]
            pending = [table for table in pending if node not in table[0]]
            new = sorted({a for scope, _ in mine for a in scope} - filled)
            filled.update(new)
            level = {a: f"coalesce(x{a}, n{a}.n)" if a in new else f"x{a}" for a in left}
            left.remove(node)
            joins = [
                f"LEFT JOIN tan_numbers n{a} ON x{a} IS NULL AND n{a}.n < {self.sizes[a]}"
                for a in new
            ]
            for scope, index in mine:
                cell = self._cell(scope, self.lookup[index][0], level.__getitem__)
                joins.append(f"LEFT JOIN tan_lookup t{index} ON t{index}.cell = {cell}")
            sums = [
                " + ".join([f"{name}.{v}", *(f"coalesce(t{i}.{v}, 0)" for _, i in mine)])
                + f" AS {v}"
                for v in self.values
            ]
            kept = [f"{level[a]} AS x{a}" for a in left]
            grown = f"SELECT {', '.join(['row_id', *kept, *sums])}\nFROM {name} " + "\n".join(joins)
            groups = ", ".join(["row_id", *(f"x{a}" for a in left)])
            name = f"tan_without_{position}_{node}"
            about = comment(f"sum out {self.model.schema.names[node]}")
            queries.append(named_query(name, f"{about}\n{self._log_sum(grown, groups)}", keep=True))
        return queries, name

    def _log_sum(self, rows: str, groups: str) -> str:
        """ln(sum(exp(v))) in each group, without overflow."""
        tops = ", ".join(f"max({v}) OVER own AS top_{v}" for v in self.values)
        sums = ", ".join(
            f"max({v}) + ln(sum(exp({self.dialect.greatest}({v} - top_{v}, -700)))) AS {v}"
            for v in self.values
        )
        topped = (
            f"SELECT *, {tops}\nFROM ({rows}) AS each_one WINDOW own AS (PARTITION BY {groups})"
        )
        return f"SELECT {groups}, {sums}\nFROM ({topped}) AS topped GROUP BY {groups}"

    def _combine(self) -> str:
        """Mix each bag's parts, then average the bags."""
        source, scores = "tan_parts", [f"avg({v})" for v in self.values]
        if self.is_relative:
            scores.insert(0, self._real(0))
        elif self.is_mixture and self.parts[0][1].component.label is not None:
            scores = [
                f"avg(CASE WHEN part % {self.classes} = {k} THEN v0 END)"
                for k in range(self.classes)
            ]
        elif self.is_mixture:
            fallbacks = ", ".join(
                str(i) for i, (_, p) in enumerate(self.parts) if p.component.is_fallback
            )
            counted = (
                "SELECT *, count(*) OVER (PARTITION BY row_id, bag) AS taking_part FROM tan_parts"
            )
            wanted = f"taking_part = 1 OR part NOT IN ({fallbacks})"
            chosen = f"SELECT * FROM ({counted}) AS counted WHERE {wanted}"
            source = f"({self._log_sum(chosen, 'row_id, bag')}) AS mixed"
        columns = ["row_id", *(f"{score} AS s{k}" for k, score in enumerate(scores))]
        averaged = f"{select(columns, source)} GROUP BY row_id"
        if not self.keys:
            return averaged
        joined = f"({averaged}) AS averaged JOIN tan_levels USING (row_id)"
        return select(["averaged.*", *self.keys], joined)


def _depth_first(cliques: Sequence[Scope]) -> list[int]:
    """The same eliminations, ordered so that few attributes are expanded at once: each branch is
    finished before the next starts, the largest first."""
    rank = {clique[0]: position for position, clique in enumerate(cliques)}
    branches: dict[int | None, list[list[int]]] = {}
    for node, *around in cliques:
        below = sorted(branches.pop(node, []), key=len, reverse=True)
        order = [*(each for branch in below for each in branch), node]
        branches.setdefault(min(around, key=rank.__getitem__, default=None), []).append(order)
    return [node for tree in branches.get(None, []) for node in tree]
