"""The model as one SELECT: raw rows to levels, levels to scores, scores to probabilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tan_core.errors import TanError

from ..databases.dialect import Dialect
from ..databases.schemes import find_dialect
from ..databases.syntax import quote, quote_table
from ..encoding.sql import CategoryLookup, amount_expression, bin_expression
from ..registry.trained import Trained
from .score_columns import score_columns
from .sql_scores import ScoreSql
from .sql_text import comment, named_query, select, values_table

INLINE_VALUES = 64  # a CASE tries its values one by one, so longer lists are joined instead
MOST_JOINS = 48  # SQLite joins 64 tables at most
MAX_COLUMNS = 1200  # PostgreSQL selects 1,664 at most, and the steps need some of their own
MOST_ARGUMENTS = 100  # SQLite limits a function's arguments
LEAST_EXPONENT = -700  # PostgreSQL refuses an exp() that underflows


def to_sql(trained: Trained, table: str, dialect_name: str, keys: Sequence[str]) -> str:
    """A query that gives the keys, prediction and probabilities of each row of a table."""
    model = trained.model
    schema = model.schema
    dialect = find_dialect(dialect_name)
    if model.texts:
        raise TanError("SQL export does not cover text columns: score this model with `tan score`")
    if len(model.used) + len(keys) + 2 * schema.target.size > MAX_COLUMNS:
        raise TanError(f"the SELECT would need over {MAX_COLUMNS:,} columns: use fewer (select)")
    if dialect.ignores_name_case:
        _refuse_case_twins(trained, keys, dialect)
    kept = [f"k{position}" for position in range(len(keys))]
    if table.strip('"').lower().startswith("tan_"):  # as the queries below are named
        table = dialect.table_prefix + table
    parts = _levels(trained, table, dialect, keys) + ScoreSql(model, dialect, kept).queries()
    classes = range(schema.target.size)
    top = _greatest([f"s{k}" for k in classes], dialect)
    odds = [f"exp({dialect.greatest}(s{k} - top, {LEAST_EXPONENT})) AS e{k}" for k in classes]
    ranked = f"(SELECT *, {top} AS top FROM tan_scores) AS ranked"
    parts.append(named_query("tan_odds", select(["row_id", *kept, *odds], ranked), keep=True))
    total = " + ".join(f"e{k}" for k in classes)
    outputs = [
        *kept,
        _prediction(trained, dialect),
        *(f"e{k} / total" for k in classes),
        dialect.literal(trained.version),
    ]
    names = score_columns(keys, schema.classes)
    for name in filter(dialect.is_too_long, names):
        raise TanError(f"{dialect.name} would cut the column name {name!r} short")
    columns = [f"{value} AS {quote(name)}" for value, name in zip(outputs, names, strict=True)]
    final = select(columns, f"(SELECT *, {total} AS total FROM tan_odds) AS summed")
    settings = trained.settings
    about = f"{settings.kind} model of {settings.target}, version {trained.version}"
    return f"{comment(about)}\nWITH " + ",\n".join(parts) + f"\n{final}\nORDER BY row_id"


def _refuse_case_twins(trained: Trained, keys: Sequence[str], dialect: Dialect) -> None:
    schema = trained.model.schema
    settings = trained.settings
    read = [*keys, *(schema.names[attribute] for attribute in trained.model.used)]
    others = [schema.target.name, *trained.summary.dropped, *settings.exclude, *settings.key]
    spellings = defaultdict(set)
    for name in (*read, *schema.names, *others, *trained.lineage.columns):
        spellings[name.encode().lower()].add(name)  # only ASCII letters lose their case
    for name in read:
        twins = sorted(spellings[name.encode().lower()])
        if len(twins) > 1:
            raise TanError(
                f"{dialect.name} cannot tell the columns {twins[0]!r} and {twins[1]!r} apart: "
                "rename one, and train again"
            )


def _levels(trained: Trained, table: str, dialect: Dialect, keys: Sequence[str]) -> list[str]:
    """The steps up to `tan_levels`, whose x<i> is the level of attribute i or, if that is
    unobserved, NULL. On the way c<i> is its amount or text, and m<i> that text's match key."""
    common = ["row_id", *(f"k{position}" for position in range(len(keys)))]
    cleaned = ["row_number() OVER () AS row_id"]
    cleaned += [f"source.{quote(key)} AS k{position}" for position, key in enumerate(keys)]
    matched = list(common)
    levels = list(common)
    tables = _CodeTables(dialect)
    for attribute in trained.model.used:
        variable = trained.model.schema.variables[attribute]
        column = f"source.{quote(variable.name)}"
        value = f"c{attribute}"
        if variable.edges is not None:
            cleaned.append(f"{amount_expression(variable.type, column, dialect)} AS {value}")
            matched.append(value)
            level = bin_expression(variable, value, dialect, unobserved="NULL")
        else:
            lookup = CategoryLookup(variable, dialect)
            key = f"m{attribute}"
            cleaned.append(f"{lookup.text(column)} AS {value}")
            matched.append(f"{lookup.key(value)} AS {key}")
            if lookup.by_text:
                matched.append(value)
            found = [tables.code(value, lookup.by_text), tables.code(key, lookup.by_key)]
            level = lookup.level(key, found, unobserved="NULL")
        levels.append(f"{comment(variable.name)}\n  {level} AS x{attribute}")
    return [
        named_query("tan_rows", select(cleaned, f"{quote_table(table)} AS source"), keep=True),
        named_query("tan_matched", select(matched, "tan_rows"), keep=True),
        *tables.queries,
        named_query("tan_levels", select(levels, "\n".join(["tan_matched", *tables.joins])), True),
    ]


class _CodeTables:
    """Writes tables of codes into the query: short ones as CASE, long ones to be joined."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self.queries: list[str] = []
        self.joins: list[str] = []

    def code(self, column: str, codes: Mapping[str, int]) -> str:
        """SQL for the code of a column's text, NULL if it has none."""
        pairs = []
        for text, code in codes.items():
            if "\0" not in text:  # no query can hold it
                pairs.append((self._dialect.literal(text), str(code)))
        if not pairs:
            return "NULL"
        if len(pairs) <= INLINE_VALUES or len(self.joins) >= MOST_JOINS:
            cases = " ".join(f"WHEN {text} THEN {code}" for text, code in pairs)
            return f"CASE {column} {cases} END"
        table = f"tan_{column}_codes"
        self.queries.append(values_table(table, ["spelling", "code"], pairs))
        # The grouping changes no row. Without it PostgreSQL expects each join to multiply the rows,
        # and spends seconds compiling the query for a table of any size.
        unique = f"SELECT spelling, min(code) AS code FROM {table} GROUP BY spelling"
        self.joins.append(f"LEFT JOIN ({unique}) AS {table} ON {table}.spelling = {column}")
        return f"{table}.code"


def _prediction(trained: Trained, dialect: Dialect) -> str:
    target = trained.model.schema.target
    costs = trained.model.costs
    merits = [f"e{k}" for k in range(target.size)]
    if costs is not None:
        for k in range(target.size):
            actuals = np.flatnonzero(costs[:, k])
            losses = [f" - e{a} * ({dialect.number(costs[a, k])})" for a in actuals]
            merits[k] = f"(0{''.join(losses)})"
    labels = [
        label if target.type != "text" else dialect.literal(label)
        for label in map(str, target.labels)
    ]
    cases = " ".join(
        f"WHEN {merit} THEN {label}" for merit, label in zip(merits, labels, strict=True)
    )
    return f"CASE {_greatest(merits, dialect)} {cases} END"


def _greatest(values: Sequence[str], dialect: Dialect) -> str:
    if len(values) > MOST_ARGUMENTS:
        first = _greatest(values[:MOST_ARGUMENTS], dialect)
        values = [first, _greatest(values[MOST_ARGUMENTS:], dialect)]
    return f"{dialect.greatest}({', '.join(values)})" if len(values) > 1 else values[0]
