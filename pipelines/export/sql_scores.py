"""From a source's raw rows to `tan_scores`, with a log score s<k> for each class.

Large models are looked up by joins, which need to tell rows apart. There are three ways:

- Where a named query can be made to run once, its rows are numbered.
- Elsewhere each mention may number them differently. If the database has loops, nothing is joined.
- Otherwise each distinct pattern of levels is scored, and a row finds its scores by its pattern.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tan_core.inference import Scorer
from tan_core.model import Model

from ..databases.dialect import Dialect
from ..databases.loop_dialect import LoopDialect
from .sql_gaussians import GaussianSql
from .sql_levels import level_queries
from .sql_loop_networks import LoopNetworkSql
from .sql_loop_sums import LoopSumSql
from .sql_networks import NetworkSql
from .sql_sums import SumSql
from .sql_text import NamedQuery, select


def score_queries(
    model: Model, relation: str, dialect: Dialect, keys: Mapping[str, str], with_codes: bool
) -> list[NamedQuery]:
    """Each may use those before it. The last is `tan_scores`.

    That has the `keys`, the codes l<i> if asked, and `row_id` if the dialect `materializes`.
    See `level_queries` for the arguments.
    """
    variables = {attribute: model.schema.variables[attribute] for attribute in model.used}
    kept = list(keys)
    if with_codes:
        kept += [f"l{attribute}" for attribute in model.used]
    if dialect.materializes:
        keys = {"row_id": "row_number() OVER ()", **keys}
    gaussians = GaussianSql.of(model, dialect)
    if gaussians is None:
        levels = level_queries(variables, relation, dialect, keys, with_codes)
        return _from_levels(model, dialect, kept, levels)
    *reading, last = level_queries(
        variables, relation, dialect, keys, with_codes, gaussians.numbers
    )
    passed = list(dict.fromkeys([*keys, *kept]))
    levels = [*reading, replace(last, name="tan_numbers_read")]
    levels += gaussians.queries(levels[-1].name, [*passed, *(f"x{each}" for each in model.used)])
    *scoring, discrete = _from_levels(model, dialect, [*kept, *gaussians.sums], levels)
    columns = [f"discrete.{name}" for name in passed]
    for label, name in enumerate(gaussians.sums):
        columns.append(f"discrete.s{label} + discrete.{name} AS s{label}")
    both = NamedQuery("tan_scores", select(columns, "tan_discrete_scores AS discrete"), keep=True)
    return [*scoring, replace(discrete, name="tan_discrete_scores"), both]


def _from_levels(
    model: Model, dialect: Dialect, kept: Sequence[str], levels: list[NamedQuery]
) -> list[NamedQuery]:
    """The steps up to `tan_levels`, and on to the scores of the model's tables."""
    scorer = Scorer(model)
    if isinstance(dialect, LoopDialect):
        if _is_one_sum(scorer):
            return levels + LoopSumSql(scorer, dialect, kept).queries()
        return levels + LoopNetworkSql(model, dialect, kept).queries()
    if dialect.materializes:
        return levels + _by_joins(scorer, dialect, kept)
    return _by_patterns(scorer, dialect, kept, levels)


def _is_one_sum(scorer: Scorer) -> bool:
    is_mixture = len(scorer.model.members[0]) > 1
    network = scorer.model.continuous
    has_evidence = bool(network and network.below_discrete)
    return not is_mixture and not scorer.needs_summing and not has_evidence


def _by_joins(scorer: Scorer, dialect: Dialect, kept: Sequence[str]) -> list[NamedQuery]:
    if _is_one_sum(scorer):
        return SumSql(scorer, dialect, kept).queries()
    return NetworkSql(scorer.model, dialect, kept).queries()


def _by_patterns(
    scorer: Scorer, dialect: Dialect, kept: Sequence[str], level_steps: Sequence[NamedQuery]
) -> list[NamedQuery]:
    """Here `tan_levels` has a row for each pattern, whose `row_id` follows from its levels."""
    *reading, levels = level_steps
    *scoring, scores = _by_joins(scorer, dialect, [])
    columns = [f"x{attribute}" for attribute in scorer.model.used]
    texts = ["'levels'", *(f"coalesce({column}, -1)" for column in columns)]
    pattern = f"md5(concat_ws(',', {', '.join(texts)}, 'end')) AS row_id"
    gaussians = GaussianSql.of(scorer.model, dialect)
    if gaussians and gaussians.parents:  # a float's text may lack digits, but its rank is exact
        columns += gaussians.evidence_columns(gaussians.parents)
        pattern = f"dense_rank() OVER (ORDER BY {', '.join(columns)}) AS row_id"
    patterns = f"SELECT DISTINCT {', '.join(['row_id', *columns])} FROM tan_identified"
    found = [*kept, *(f"s{label}" for label in range(scorer.classes))]
    joined = "tan_identified LEFT JOIN tan_pattern_scores USING (row_id)"
    return [
        *reading,
        replace(levels, name="tan_encoded"),
        NamedQuery("tan_identified", select(["tan_encoded.*", pattern], "tan_encoded"), keep=True),
        NamedQuery("tan_levels", patterns),
        *scoring,
        replace(scores, name="tan_pattern_scores"),
        NamedQuery("tan_scores", select(found, joined)),
    ]
