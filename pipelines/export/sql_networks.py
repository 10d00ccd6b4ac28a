"""SQL for networks with arcs between attributes, and for mixtures of them.

Complete rows look their cells up in `tan_lookup`. The others have their unobserved attributes
summed out one at a time.
"""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.counts import Scope
from tan_core.errors import TanError
from tan_core.graph import elimination_order
from tan_core.model import Model

from ..databases.dialect import Dialect
from .sql_cells import Cells, Placed, real
from .sql_gaussians import GaussianSql
from .sql_parts import parts_of
from .sql_text import (
    LOWEST_EXPONENT,
    NamedQuery,
    any_null,
    comment,
    select,
    spread,
    union_all,
)

NESTED_STEPS = 12  # each is three queries deep, and MySQL nests 63 at most


class NetworkSql:
    """Scores are log joint probabilities."""

    def __init__(self, model: Model, dialect: Dialect, keys: Sequence[str]) -> None:
        self.gaussians = GaussianSql.of(model, dialect)
        self.model = model
        self.dialect = dialect
        self.keys = keys
        self.sizes = model.schema.sizes
        self.steps: list[NamedQuery] = []
        self.unnamed = 0  # steps since the last named one
        self.parts = parts_of(model)
        self.cells = Cells(dialect, self.parts[0].width)
        self.tables: list[list[Placed]] = []
        for part in self.parts:
            self.tables.append([self.cells.place(scope, values) for scope, values in part.tables])

    def queries(self) -> list[NamedQuery]:
        """From `tan_levels` to `tan_scores`."""
        self.steps = [self.cells.query()]
        if any(part.eliminates for part in self.parts):
            numbers = self.dialect.numbers({"n": range(max(self.sizes))})
            self.steps.append(NamedQuery("tan_numbers", numbers, keep=True))
        cells = []
        summed_out = []
        for position, part in enumerate(self.parts):
            head = f"row_id, {part.bag} AS bag, {position} AS part"
            condition = part.condition
            if part.eliminates:
                used = part.attributes
                last = self._eliminate(position, used)
                summed_out.append(f"SELECT {head}, {', '.join(self.cells.columns)} FROM {last}")
                condition = f"NOT ({any_null(used)})"
            rows = "tan_levels"
            if condition:
                chosen = f"SELECT * FROM tan_levels WHERE {condition}"
                rows = self._step(f"tan_rows_{position}", chosen)
            own = [table.named_cell(self.model.schema) for table in self.tables[position]]
            cells.append(f"SELECT * FROM ({spread(self.dialect, head, own, rows)}) AS own")
        sums = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in self.cells.columns)
        looked_up = (
            f"SELECT row_id, bag, part, {sums}\nFROM tan_cells LEFT JOIN tan_lookup USING (cell)\n"
            "GROUP BY row_id, bag, part"
        )
        return [
            *self.steps,
            NamedQuery("tan_cells", union_all(cells)),
            NamedQuery("tan_parts", union_all([looked_up, *summed_out])),
            NamedQuery("tan_scores", self._combine(), keep=True),
        ]

    def _step(self, name: str, query: str) -> str:
        """A relation for a query that is read once. Where names are scarce, few get one."""
        self.unnamed += 1
        if self.dialect.most_named_queries and self.unnamed < NESTED_STEPS:
            return f"{self.dialect.kept_apart(query)} AS {name}"
        self.unnamed = 0
        self.steps.append(NamedQuery(name, query, keep=True))
        return name

    def _eliminate(self, position: int, used: list[int]) -> str:
        """The relation in which all attributes are summed out of a part's incomplete rows."""
        most = self.dialect.most_summed_out
        if most and len(used) > most:
            raise TanError(
                f"{self.dialect.name} cannot run a network of over {most} columns: "
                "use fewer (select), or the weighted estimator"
            )
        constant, *pending = self.tables[position]
        columns = ["row_id", *(f"x{attribute}" for attribute in used)]
        for column, value in zip(self.cells.columns, constant.rows[0], strict=True):
            columns.append(f"{real(value, self.dialect)} AS {column}")
        name = f"tan_open_{position}"
        incomplete = f"SELECT {', '.join(columns)} FROM tan_levels WHERE {any_null(used)}"
        relation = f"({incomplete}) AS {name}"
        cliques = elimination_order((table.scope for table in pending), self.sizes.__getitem__)
        left = list(used)
        expanded: set[int] = set()
        for node in _depth_first(cliques):
            touching = [table for table in pending if node in table.scope]
            pending = [table for table in pending if node not in table.scope]
            new = sorted(set(_attributes(touching)) - expanded)
            expanded.update(new)
            step = self._sum_out(node, name, relation, touching, left, new)
            left.remove(node)
            name = f"tan_without_{position}_{node}"
            about = comment(f"sum out {self.model.schema.names[node]}")
            relation = self._step(name, f"{about}\n{step}")
        return relation

    def _sum_out(
        self,
        node: int,
        source: str,
        relation: str,
        tables: list[Placed],
        left: list[int],
        new: list[int],
    ) -> str:
        """Copy each row for every level of its unobserved attributes among `new`, add the
        `tables`, and sum over `node`. `left` is the attributes that `source` still has."""
        levels = {attribute: f"x{attribute}" for attribute in left}
        joins = [relation]
        for attribute in new:
            number = f"n{attribute}"
            levels[attribute] = f"coalesce(x{attribute}, {number}.n)"
            joins.append(
                f"LEFT JOIN tan_numbers {number} "
                f"ON x{attribute} IS NULL AND {number}.n < {self.sizes[attribute]}"
            )
        for index, table in enumerate(tables):
            joins.append(f"LEFT JOIN tan_lookup t{index} ON t{index}.cell = {table.cell(levels)}")
        gaussians = self.gaussians if self.gaussians and node in self.gaussians.parents else None
        if gaussians:
            read = ", ".join(["row_id AS evidence_id", *gaussians.evidence_columns([node])])
            evidence = f"(SELECT {read} FROM tan_levels WHERE x{node} IS NULL) AS evidence"
            joins.append(f"LEFT JOIN {evidence} ON evidence_id = row_id")
        kept = [attribute for attribute in left if attribute != node]
        columns = ["row_id", *(f"{levels[attribute]} AS x{attribute}" for attribute in kept)]
        for label, name in enumerate(self.cells.columns):
            added = [f"coalesce(t{index}.{name}, 0)" for index in range(len(tables))]
            if gaussians:
                logs = gaussians.evidence(node, levels[node], label)
                added.append(f"CASE WHEN evidence_id IS NULL THEN 0 ELSE {logs} END")
            columns.append(" + ".join([f"{source}.{name}", *added]) + f" AS {name}")
        copies = f"SELECT {', '.join(columns)}\nFROM " + "\n".join(joins)
        groups = ", ".join(["row_id", *(f"x{attribute}" for attribute in kept)])
        return self._log_sum(copies, groups)

    def _log_sum(self, rows: str, groups: str) -> str:
        """ln(sum(exp(v))) in each group, without overflow."""
        tops = []
        sums = []
        for name in self.cells.columns:
            tops.append(f"max({name}) OVER (PARTITION BY {groups}) AS top_{name}")
            below_top = f"{self.dialect.greatest}({name} - top_{name}, {LOWEST_EXPONENT})"
            sums.append(f"max({name}) + ln(sum(exp({below_top}))) AS {name}")
        topped = f"SELECT each_one.*, {', '.join(tops)}\nFROM ({rows}) AS each_one"
        return f"SELECT {groups}, {', '.join(sums)}\nFROM ({topped}) AS topped GROUP BY {groups}"

    def _combine(self) -> str:
        """Mix each bag's parts, then average the bags."""
        member = self.model.members[0]
        source = "tan_parts"
        scores = [f"avg({name})" for name in self.cells.columns]
        if member[0].label is not None:  # a part for each class
            scores = []
            for label in range(len(member)):
                scores.append(f"avg(CASE WHEN part % {len(member)} = {label} THEN v0 END)")
        elif len(member) > 1:
            source = f"({self._log_sum(self._mixed_parts(), 'row_id, bag')}) AS mixed"
        columns = ["row_id", *(f"{score} AS s{label}" for label, score in enumerate(scores))]
        averaged = f"{select(columns, source)} GROUP BY row_id"
        if not self.keys:
            return averaged
        joined = f"({averaged}) AS averaged JOIN tan_levels USING (row_id)"
        return select(["averaged.*", *self.keys], joined)

    def _mixed_parts(self) -> str:
        """The parts that a row mixes: a fallback only where it is alone."""
        fallbacks = []
        for position, part in enumerate(self.parts):
            if part.is_fallback:
                fallbacks.append(str(position))
        counted = "SELECT *, count(*) OVER (PARTITION BY row_id, bag) AS taking_part FROM tan_parts"
        wanted = f"taking_part = 1 OR part NOT IN ({', '.join(fallbacks)})"
        return f"SELECT * FROM ({counted}) AS counted WHERE {wanted}"


def _attributes(tables: Sequence[Placed]) -> list[int]:
    return sorted({attribute for table in tables for attribute in table.scope})


def _depth_first(cliques: Sequence[Scope]) -> list[int]:
    """The same eliminations, ordered so that few attributes are expanded at once: each branch is
    finished before the next starts, the largest first."""
    rank = {clique[0]: position for position, clique in enumerate(cliques)}
    branches: dict[int | None, list[list[int]]] = {}  # by the node that they lead to
    for node, *around in cliques:
        order = []
        for branch in sorted(branches.pop(node, []), key=len, reverse=True):
            order += branch
        following = min(around, key=rank.__getitem__, default=None)
        branches.setdefault(following, []).append([*order, node])
    return [node for tree in branches.get(None, []) for node in tree]
