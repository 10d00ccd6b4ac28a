"""The model as one SELECT: raw rows to levels, levels to scores, scores to probabilities."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tan_core.errors import TanError

from ..databases.dialect import Dialect
from ..databases.schemes import find_dialect
from ..registry.trained import Trained
from .score_columns import score_columns
from .sql_jinja import as_template, is_jinja
from .sql_levels import level_queries
from .sql_scores import score_queries
from .sql_text import LOWEST_EXPONENT, NamedQuery, chained, comment, select, with_clause

MAX_COLUMNS = 1200  # PostgreSQL selects 1,664 at most, and the steps need some of their own
MOST_ARGUMENTS = 100  # SQLite limits a function's arguments


@dataclass(frozen=True)
class ScoringSql:
    """A model's SQL over one source."""

    # A WITH clause that ends in `tan_levels`: the keys as k<j>, and x<i> and l<i> for each
    # attribute in `model.used`, as `level_queries` gives them.
    levels: str
    select: str  # the keys, prediction, probabilities, version and any levels, in no order
    columns: list[str]  # of `select`


def scoring_sql(
    trained: Trained,
    query: str,
    dialect: Dialect,
    keys: Sequence[str],
    level_names: Sequence[str] = (),
) -> ScoringSql:
    """The SQL that scores the rows of a query, which is put in as it is.

    With `level_names`, one for each attribute in `model.used`, the SELECT ends in their l<i>.
    """
    relation = f"(\n{query}\n)"
    variables = {each: trained.model.schema.variables[each] for each in trained.model.used}
    levels = level_queries(variables, relation, dialect, _kept(keys, dialect), with_codes=True)
    names = [*score_columns(keys, trained.model.schema.classes), *level_names]
    scores = _select(trained, relation, dialect, keys, level_names)
    return ScoringSql(with_clause(levels, dialect), scores, names)


def to_sql(trained: Trained, table: str, dialect_name: str, keys: Sequence[str]) -> str:
    """A query that gives the keys, prediction and probabilities of each row of a table.

    A table in `{{ }}`, such as `{{ ref('orders') }}`, makes the query a Jinja template for dbt.
    """
    dialect = find_dialect(dialect_name)
    if is_jinja(table):
        return as_template(lambda relation: _script(trained, relation, dialect, keys), table)
    if table.strip('"').lower().startswith("tan_"):  # as the queries below are named
        table = dialect.table_prefix + table
    return _script(trained, dialect.quote_table(table), dialect, keys)


def _script(trained: Trained, relation: str, dialect: Dialect, keys: Sequence[str]) -> str:
    settings = trained.settings
    about = f"{settings.kind} model of {settings.target}, version {trained.version}"
    order = "\nORDER BY row_id" if dialect.materializes else ""
    return f"{comment(about)}\n{_select(trained, relation, dialect, keys)}{order}"


def _kept(keys: Sequence[str], dialect: Dialect) -> dict[str, str]:
    return {f"k{position}": dialect.column("source", key) for position, key in enumerate(keys)}


def _select(
    trained: Trained,
    relation: str,
    dialect: Dialect,
    keys: Sequence[str],
    level_names: Sequence[str] = (),
) -> str:
    model = trained.model
    names = [*score_columns(keys, model.schema.classes), *level_names]
    _refuse_what_cannot_run(trained, dialect, keys, names)
    kept = _kept(keys, dialect)
    codes = [f"l{attribute}" for attribute in model.used] if level_names else []
    order = ["row_id"] if dialect.materializes else []
    classes = range(model.schema.target.size)
    queries = score_queries(model, relation, dialect, kept, with_codes=bool(level_names))
    queries.append(_odds(classes, [*order, *kept, *codes], dialect))
    # Each column is read with its relation's name. In ClickHouse a key named `total` would hide it.
    odds = [f"tan_totals.e{k}" for k in classes]
    outputs = [f"tan_totals.{key}" for key in kept]
    outputs.append(_prediction(trained, odds, dialect))
    outputs += [f"{own} / tan_totals.total" for own in odds]
    outputs.append(dialect.literal(trained.version))
    outputs += [f"tan_totals.{code}" for code in codes]
    columns = []
    for value, name in zip(outputs, names, strict=True):
        columns.append(f"{value} AS {dialect.quote(name)}")
    total = chained([f"e{k}" for k in classes], " + ")
    last = select(columns, f"(SELECT *, {total} AS total FROM tan_odds) AS tan_totals")
    return f"{with_clause(queries, dialect)}\n{last}"


def _odds(classes: range, kept: Sequence[str], dialect: Dialect) -> NamedQuery:
    """`tan_odds`, whose e<k> is the odds of class k against the likeliest class."""
    columns = list(kept)
    for k in classes:
        log_odds = f"{dialect.greatest}(s{k} - highest, {LOWEST_EXPONENT})"
        columns.append(f"{dialect.exp(log_odds)} AS e{k}")
    highest = _greatest([f"s{k}" for k in classes], dialect)
    ranked = f"(SELECT *, {highest} AS highest FROM tan_scores) AS ranked"
    return NamedQuery("tan_odds", select(columns, ranked), keep=True)


def _refuse_what_cannot_run(
    trained: Trained, dialect: Dialect, keys: Sequence[str], names: Sequence[str]
) -> None:
    model = trained.model
    if model.texts:
        raise TanError("SQL export does not cover text columns: score this model with `tan score`")
    if len(model.used) + len(keys) + 2 * model.schema.target.size > MAX_COLUMNS:
        raise TanError(f"the SELECT would need over {MAX_COLUMNS:,} columns: use fewer (select)")
    if dialect.ignores_name_case:
        _refuse_case_twins(trained, keys, dialect)
    for name in filter(dialect.is_too_long, names):
        raise TanError(f"{dialect.name} would cut the column name {name!r} short")


def _refuse_case_twins(trained: Trained, keys: Sequence[str], dialect: Dialect) -> None:
    schema = trained.model.schema
    settings = trained.settings
    read = [*keys, *schema.columns(trained.model.used)]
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


def _prediction(trained: Trained, odds: Sequence[str], dialect: Dialect) -> str:
    target = trained.model.schema.target
    costs = trained.model.costs
    merits = list(odds)
    if costs is not None:
        for k in range(target.size):
            actuals = np.flatnonzero(costs[:, k]).tolist()
            losses = [f" - {odds[a]} * ({dialect.number(costs[a, k])})" for a in actuals]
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
