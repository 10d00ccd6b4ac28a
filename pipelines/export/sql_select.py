"""The model as one SELECT: raw rows to levels, levels to scores, scores to probabilities."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tan_core.errors import TanError
from tan_core.schema import Variable

from ..databases.dialect import Dialect, quote, quote_table
from ..databases.schemes import find_dialect
from ..encoding.sql import amount_expression, bin_expression, text_expression
from ..registry.trained import Trained
from .score_columns import score_columns
from .sql_scores import ScoreSql
from .sql_text import comment, named_query, select, values_table

INLINE_VALUES, MOST_JOINED_COLUMNS = 64, 24
MAX_COLUMNS = 1200


def to_sql(trained: Trained, table: str, dialect_name: str, keys: Sequence[str]) -> str:
    model, schema = trained.model, trained.model.schema
    dialect = find_dialect(dialect_name)
    if model.texts:
        raise TanError("SQL export does not cover text columns: score this model with `tan score`")
    if len(model.used) + len(keys) + 2 * schema.target.size > MAX_COLUMNS:
        raise TanError(f"the SELECT would need over {MAX_COLUMNS:,} columns: use fewer (select)")
    kept = [f"k{position}" for position in range(len(keys))]
    if table.strip('"').lower().startswith("tan_"):  # as the queries below are named
        table = dialect.table_prefix + table
    parts = _levels(trained, table, dialect, keys) + ScoreSql(model, dialect, kept).queries()
    classes = range(schema.target.size)
    top = _greatest([f"s{k}" for k in classes], dialect)
    odds = [f"exp({dialect.greatest}(s{k} - top, -700)) AS e{k}" for k in classes]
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


def _levels(trained: Trained, table: str, dialect: Dialect, keys: Sequence[str]) -> list[str]:
    """Column x<i> is the level of attribute i, or NULL if it is unobserved."""
    schema, used = trained.model.schema, trained.model.used
    common = ["row_id", *(f"k{position}" for position in range(len(keys)))]
    cleaned = ["row_number() OVER () AS row_id"]
    cleaned += [f"source.{quote(key)} AS k{position}" for position, key in enumerate(keys)]
    parts, levels, joins = [], [], list[str]()
    for attribute in used:
        variable, name = schema.variables[attribute], f"c{attribute}"
        column = f"source.{quote(variable.name)}"
        if variable.edges is not None:
            cleaned.append(f"{amount_expression(variable, column, dialect)} AS {name}")
            level = bin_expression(variable, name, dialect, unobserved="NULL")
        else:
            cleaned.append(f"{text_expression(column, dialect)} AS {name}")
            ways = []
            for suffix, subject, codes in _spellings(variable, name):
                pairs = [(dialect.literal(text), str(code)) for text, code in codes.items()]
                if len(pairs) > INLINE_VALUES and len(joins) < 2 * MOST_JOINED_COLUMNS:
                    known = f"tan_{name}_{suffix}"
                    parts.append(values_table(known, ["spelling", "code"], pairs))
                    joins.append(f"LEFT JOIN {known} ON {known}.spelling = {subject}")
                    ways.append(f"{known}.code")
                elif pairs:
                    cases = " ".join(f"WHEN {text} THEN {code}" for text, code in pairs)
                    ways.append(f"CASE {subject} {cases} END")
            level = f"coalesce({', '.join(ways)})" if len(ways) > 1 else ways[0]
            if variable.has_null:
                mark = "" if "?" in variable.codes else f" OR {name} = '?'"
                level = f"CASE WHEN {name} IS NULL{mark} THEN {variable.null_code} ELSE {level} END"
        levels.append(f"{comment(variable.name)}\n  {level} AS x{attribute}")
    first = named_query("tan_rows", select(cleaned, f"{quote_table(table)} AS source"), keep=True)
    encoded = select([*common, *levels], "\n".join(["tan_rows", *joins]))
    return [first, *parts, named_query("tan_levels", encoded, keep=True)]


def _spellings(variable: Variable, column: str) -> list[tuple[str, str, dict[str, int]]]:
    """Exact values are listed only where the lower-case aliases would not find them."""
    aliases = {text: code for text, code in variable.aliases.items() if "\0" not in text}
    exact = {
        text: code
        for text, code in variable.codes.items()
        if "\0" not in text and not (text.isascii() and aliases.get(text.lower()) == code)
    }
    return [("exact", column, exact), ("lower", f"lower({column})", aliases)]


def _prediction(trained: Trained, dialect: Dialect) -> str:
    target, costs = trained.model.schema.target, trained.model.costs
    merits = [f"e{k}" for k in range(target.size)]
    if costs is not None:
        merits = [
            "(0 "
            + " ".join(
                f"- e{a} * ({dialect.number(costs[a, k])})" for a in np.flatnonzero(costs[:, k])
            )
            + ")"
            for k in range(target.size)
        ]
    labels = [label if target.type != "text" else dialect.literal(label) for label in target.values]
    cases = " ".join(
        f"WHEN {merit} THEN {label}" for merit, label in zip(merits, labels, strict=True)
    )
    return f"CASE {_greatest(merits, dialect)} {cases} END"


def _greatest(values: Sequence[str], dialect: Dialect) -> str:
    if len(values) > 100:  # SQLite limits a function's arguments
        values = [_greatest(values[:100], dialect), _greatest(values[100:], dialect)]
    return f"{dialect.greatest}({', '.join(values)})" if len(values) > 1 else values[0]
