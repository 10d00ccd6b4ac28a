"""The audit's views and checks, translated from DuckDB's SQL by SQLGlot.

The few things that SQLGlot would write wrongly for some database are first put in plainer terms.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.qualify import qualify

from .audit_schema import AuditSchema

_VIEW = re.compile(r"CREATE OR REPLACE TEMP VIEW (\w+) AS\s(.*?);$", re.DOTALL | re.MULTILINE)
SEPARATOR = ", "  # of a list's items, where a list is written as text


def views_in(text: str) -> Iterator[tuple[str, str]]:
    """The name and query of each view that a file makes."""
    for found in _VIEW.finditer(text):
        yield found[1], found[2]


class Translator:
    """Writes queries for an audit's schema. Each may read the tables, and the views before it.

    `longest_list` is the most items in any list that a query builds.
    """

    def __init__(
        self, schema: AuditSchema, tables: Mapping[str, Sequence[str]], longest_list: int
    ) -> None:
        self._schema = schema
        self._longest_list = longest_list
        self._columns: dict[str, Any] = {}
        for name, columns in tables.items():
            self.declare(name, columns)

    def declare(self, name: str, columns: Sequence[str]) -> None:
        """Make a table or view known."""
        self._columns[name] = dict.fromkeys(columns, "UNKNOWN")

    def view(self, name: str, sql: str) -> str:
        """The query of a view, which later ones may then read."""
        query = sqlglot.parse_one(sql, "duckdb")
        assert isinstance(query, exp.Query)
        # With each column under its table's name, no database can take one for an alias.
        query = qualify(query, dialect="duckdb", schema=self._columns)
        self.declare(name, query.named_selects)
        steps = {step.alias for step in query.find_all(exp.CTE)}
        for node in reversed(list(query.walk())):  # the innermost first
            plainer = self._plainer(node, steps)
            if plainer is not node:
                node.replace(plainer)
        for identifier in query.find_all(exp.Identifier):
            identifier.set("this", self._schema.folded(identifier.name))
        return query.sql(self._schema.dialect.name, pretty=True, comments=False)

    def _plainer(self, node: Any, steps: set[str]) -> Any:
        schema = self._schema
        if isinstance(node, exp.Table) and node.name not in steps:
            node.set("this", exp.var(schema.holding(node.name)))
        elif isinstance(node, exp.CTE) and not schema.dialect.materializes:
            node.set("materialized", None)
        elif isinstance(node, exp.Is) and node.expression == exp.true():
            return exp.func("coalesce", node.this.unnest(), exp.false())
        elif isinstance(node, exp.IntDiv):
            return _filled(
                schema.habits.whole_quotient, schema.dialect.name, a=node.this, b=node.expression
            )
        elif _merges_join_keys(node):
            return node.this
        elif _builds_list(node) and not schema.habits.has_lists:
            return self._list_as_text(node.this)
        return node

    def _list_as_text(self, filtered: exp.Filter) -> Any:
        """Few databases can aggregate in order, so each place in the list is picked by itself."""
        ordered = filtered.this.this
        pieces = []
        for place in range(self._longest_list):
            piece = _filled(
                f"coalesce('{SEPARATOR}' || max(CASE WHEN place = {place} AND (wanted) "
                "THEN coalesce(item, 'NULL') END), '')",
                "duckdb",
                place=ordered.expressions[0].this,
                wanted=filtered.expression.this,
                item=ordered.this,
            )
            pieces.append(piece)
        joined = pieces[0]
        for piece in pieces[1:]:
            joined = exp.DPipe(this=joined, expression=piece)
        return _filled(f"substr(joined, {len(SEPARATOR) + 1})", "duckdb", joined=joined)


def _merges_join_keys(node: Any) -> bool:
    """Whether it is a needless `coalesce(a.key, b.key)` for USING, which would blind a planner."""
    if not isinstance(node, exp.Coalesce):
        return False
    for key in [node.this, *node.expressions]:
        if not isinstance(key, exp.Column) or key.name != node.this.name:
            return False
    select = node.find_ancestor(exp.Select)
    return select is not None and all(join.side != "FULL" for join in select.args["joins"])


def _builds_list(node: Any) -> bool:
    """Whether it is `coalesce(list(item ORDER BY place) FILTER (wanted), [])`."""
    return isinstance(node, exp.Coalesce) and isinstance(node.expressions[0], exp.Array)


def _filled(template: str, dialect: str, **pieces: Any) -> Any:
    """An expression in which each column stands for the piece of that name."""

    def fill(node: Any) -> Any:
        return pieces[node.name].copy() if isinstance(node, exp.Column) else node

    return sqlglot.parse_one(template, dialect).transform(fill)
