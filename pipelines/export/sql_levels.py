"""From a relation's raw rows to their levels, as named queries."""

from __future__ import annotations

from collections.abc import Mapping

from tan_core.schema import NULL_MARK, Variable

from ..databases.dialect import Dialect
from ..encoding.sql import CategoryLookup, amount_expression, bin_expression
from .sql_text import NamedQuery, comment, select

MOST_JOINS = 48  # SQLite joins 64 tables at most


def level_queries(
    variables: Mapping[int, Variable],
    relation: str,
    dialect: Dialect,
    kept: Mapping[str, str],
    with_codes: bool = False,
    amounts: Mapping[str, str] | None = None,
) -> list[NamedQuery]:
    """The steps up to `tan_levels`, whose x<i> is the level of `variables[i]`, or NULL.

    `relation` is a table or a query in brackets, and is read once, as `source`. `kept` names SQL
    over its columns to pass through. `with_codes` adds l<i>, which is never NULL: the level, or
    `size` for a null that has none, or `size + 1` for a value that training never saw.
    On the way c<i> is a column's amount or text, and m<i> that text's match key. `amounts`
    names more columns, as SQL over the c<i> of binned variables.
    """
    cleaned = [f"{value} AS {name}" for name, value in kept.items()]
    matched = list(kept)
    levels = [*kept, *(f"{value} AS {name}" for name, value in (amounts or {}).items())]
    tables = _CodeTables(dialect)
    for number, variable in variables.items():
        column = dialect.column("source", variable.column)
        value = f"c{number}"
        unobserved = str(variable.size) if with_codes else "NULL"
        if variable.edges is not None:
            cleaned.append(f"{amount_expression(variable.type, column, dialect)} AS {value}")
            matched.append(value)
            level = bin_expression(variable, value, dialect, unobserved)
        else:
            lookup = CategoryLookup(variable, dialect)
            key = f"m{number}"
            cleaned.append(f"{lookup.text(column)} AS {value}")
            matched.append(f"{lookup.key(value)} AS {key}")
            if lookup.by_text:
                matched.append(value)
            found = [tables.code(value, lookup.by_text), tables.code(key, lookup.by_key)]
            if with_codes:
                found.append(f"CASE WHEN {key} <> '{NULL_MARK}' THEN {variable.size + 1} END")
            level = lookup.level(key, found, unobserved)
        levels.append(
            f"{comment(variable.name)}\n  {level} AS {'l' if with_codes else 'x'}{number}"
        )
    joined = "\n".join(["tan_matched", *tables.joins])
    queries = [
        NamedQuery("tan_rows", select(cleaned or ["1 AS one"], f"{relation} AS source"), keep=True),
        NamedQuery("tan_matched", select(matched or ["one"], "tan_rows"), keep=True),
    ]
    last = select(levels or ["one"], joined)
    if with_codes:
        queries.append(NamedQuery("tan_codes", last, keep=True))
        last = _known_levels(variables)
    return [*queries, NamedQuery("tan_levels", last, keep=True)]


def _known_levels(variables: Mapping[int, Variable]) -> str:
    columns = ["*"]
    for number, variable in variables.items():
        columns.append(f"CASE WHEN l{number} < {variable.size} THEN l{number} END AS x{number}")
    return select(columns, "tan_codes")


class _CodeTables:
    """Writes tables of codes into the query: short ones as CASE, long ones to be joined."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.joins: list[str] = []

    def code(self, column: str, codes: Mapping[str, int]) -> str:
        """SQL for the code of a column's text, NULL if it has none."""
        # No query can hold a zero byte.
        codes = {text: code for text, code in codes.items() if "\0" not in text}
        if not codes:
            return "NULL"
        most = self._dialect.most_cases
        if most is None or len(codes) <= most or len(self.joins) >= MOST_JOINS:
            return self._dialect.code(column, codes)
        table = f"tan_{column}_codes"
        rows = f"({self._dialect.code_table(codes)}) AS spellings"
        # The grouping changes no row. Without it PostgreSQL expects each join to multiply the rows,
        # and spends seconds compiling the query for a table of any size.
        unique = f"SELECT spelling, min(code) AS code FROM {rows} GROUP BY spelling"
        self.joins.append(f"LEFT JOIN ({unique}) AS {table} ON {table}.spelling = {column}")
        return f"{table}.code"
