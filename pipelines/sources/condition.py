"""What a SQL condition on rows depends on, told from DuckDB's parse of it."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from tan_core.errors import TanError

from ..runtime.log import logged

Node = dict[str, Any]
# With one argument it counts from today, which DuckDB's catalog does not say.
_READS_THE_CLOCK = ("age",)


class Stability(IntEnum):
    """How long an expression gives the same for the same row."""

    ALWAYS = 0
    FOR_ONE_QUERY = 1  # it may read the clock or another table
    NEVER = 2  # it may differ from row to row, as random() does


@dataclass(frozen=True)
class Condition:
    """A condition, with the names in it and the least stable of its functions and subqueries."""

    sql: str
    references: tuple[tuple[str, ...], ...]  # each as its dotted pieces
    has_star: bool
    stability: Stability

    @classmethod
    def parse(cls, sql: str, connection: Any) -> Condition:
        """Parse a condition without running it."""
        nodes = _parsed(sql, connection)
        references = [tuple(node["column_names"]) for node in nodes if "column_names" in node]
        has_star = any(node["class"] == "STAR" and node["columns"] for node in nodes)
        return cls(sql, tuple(references), has_star, _stability(nodes, connection, ()))

    def needs(self, columns: Sequence[str]) -> list[str]:
        """The columns that it may read. DuckDB ignores case, so it must be shown only one of
        `v` and `V`: the one that is named."""
        spellings = defaultdict(list)
        for column in columns:
            spellings[column.lower()].append(column)
        needed = list(columns) if self.has_star else []
        for reference in self.references:
            for name in reference:
                needed += [name] if name in columns else spellings[name.lower()]
        needed = list(dict.fromkeys(needed))
        for column in needed:
            twins = [twin for twin in spellings[column.lower()] if twin in needed]
            if len(twins) > 1:
                raise TanError(
                    f"a filter cannot tell the columns {twins[0]!r} and {twins[1]!r} apart: "
                    "name only one, exactly, or rename one"
                )
        return needed

    def is_pure(self, columns: Sequence[str]) -> bool:
        """Whether it is sure to depend on nothing but a row of these columns. A name that is no
        column may be a function, as `current_date` is."""
        known = {column.lower() for column in columns}
        for reference in self.references:
            if known.isdisjoint(name.lower() for name in reference):
                return False
        return self.stability == Stability.ALWAYS


def _parsed(expression: str, connection: Any) -> list[Node]:
    query = f"SELECT 1 WHERE ({expression}\n)"  # it may end in a comment
    [(text,)] = connection.execute(logged("SELECT json_serialize_sql(?)"), [query]).fetchall()
    tree = json.loads(text)
    if tree["error"]:
        raise TanError(f"where: {expression!r} is no SQL condition: {tree['error_message']}")
    return list(_expressions(tree))


def _expressions(tree: Any) -> Iterator[Node]:
    if isinstance(tree, dict):
        if "class" in tree:
            yield tree
        tree = list(tree.values())
    if isinstance(tree, list):
        for branch in tree:
            yield from _expressions(branch)


def _stability(nodes: Sequence[Node], connection: Any, within: tuple[str, ...]) -> Stability:
    """`within` names the macros whose definitions are being examined."""
    found = [Stability.ALWAYS]
    if any(node["class"] == "SUBQUERY" for node in nodes):
        found.append(Stability.FOR_ONE_QUERY)
    names = {node["function_name"].lower() for node in nodes if node["class"] == "FUNCTION"}
    for name in sorted(names.difference(within)):
        found.append(_function_stability(name, connection, within))
    return max(found)


def _function_stability(name: str, connection: Any, within: tuple[str, ...]) -> Stability:
    connection.execute(
        logged(
            "CREATE TEMP TABLE IF NOT EXISTS functions AS "
            "SELECT function_name, stability, macro_definition, parameters FROM duckdb_functions() "
            "WHERE function_type IN ('scalar', 'aggregate', 'macro')"
        )
    )
    query = "SELECT * EXCLUDE (function_name) FROM functions WHERE lower(function_name) = ?"
    overloads = connection.execute(logged(query), [name]).fetchall()
    declared = {stability for stability, _, _ in overloads}
    if "VOLATILE" in declared:
        return Stability.NEVER
    # One consistent overload is enough: the others read only the time zone, which is fixed.
    if "CONSISTENT" in declared and name not in _READS_THE_CLOCK:
        return Stability.ALWAYS
    if declared != {None}:
        return Stability.FOR_ONE_QUERY
    found = []
    for _, definition, parameters in overloads:
        nodes = _parsed(definition, connection)
        found.append(_stability(nodes, connection, (*within, name)))
        if any(
            node["column_names"][0] not in parameters for node in nodes if "column_names" in node
        ):
            found.append(Stability.FOR_ONE_QUERY)
    return max(found)
