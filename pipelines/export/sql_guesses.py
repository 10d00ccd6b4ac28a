"""Guessing unobserved attributes in SQL, as `tan_core.guessing` does in numpy.

A *clue* is an attribute's own shares, or one level of one of its neighbours. Each adds a log to
some of the attribute's candidates.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tan_core.additive import Tables
from tan_core.guessing import NEIGHBOUR_SMOOTHING, Guesser

from ..databases.dialect import Dialect
from .sql_cells import Placed
from .sql_text import LOWEST_EXPONENT, NamedQuery, comment, spread

NEGLIGIBLE_ODDS = 1e-16  # such candidates are left out, or products of chances could underflow


def guessing_queries(
    guesser: Guesser, attributes: Sequence[int], dialect: Dialect
) -> list[NamedQuery]:
    """The queries from `tan_gaps` to `tan_guesses`, which has the chance of each candidate level
    of each unobserved attribute."""
    logs: dict[str, list[float]] = {"cell": [], "missing": [], "candidate": [], "v": []}
    clues = []
    start = 0
    for attribute in attributes:
        about = comment(guesser.model.schema.names[attribute])
        levels = guesser.candidates(attribute).levels
        for scope, values in _sparse_clues(guesser, attribute).items():
            table = Placed(scope, values, start)
            rows = table.rows
            start += len(rows)
            # The attribute's own shares name every candidate, even with a log of zero.
            cells, candidates = np.nonzero((rows != 0) | (not scope))
            logs["cell"] += (table.start + cells).tolist()
            logs["missing"] += [attribute] * len(cells)
            logs["candidate"] += levels[candidates].tolist()
            logs["v"] += rows[cells, candidates].tolist()
            cell = table.cell({other: clue_level(other, guesser) for other in scope})
            clues.append(f"{about}\n  CASE WHEN x{attribute} IS NULL THEN {cell} END")
    return [
        NamedQuery("tan_clue_logs", dialect.numbers(logs), keep=True),
        NamedQuery("tan_clues", spread(dialect, "row_id", clues, "tan_gaps")),
        NamedQuery("tan_guesses", _chances(dialect), keep=True),
    ]


def clue_level(neighbour: int, guesser: Guesser) -> str:
    """A neighbour's level in `tan_observed`, or one past its last if it is unobserved."""
    size = guesser.sizes[neighbour]
    return f"CASE WHEN x{neighbour} < {size} THEN x{neighbour} ELSE {size} END"


def _sparse_clues(guesser: Guesser, attribute: int) -> Tables:
    """Clues that give the same chances as `Guesser.clues`, but are zero wherever a candidate never
    met the neighbour's level. Each neighbour gains a last level, for when it is unobserved.

    The log of such a cell is a part that depends on the level alone, which cancels out of the
    chances, less ln(the candidate's smoothed rows), which moves into the attribute's own shares.
    """
    clues = guesser.clues(attribute)
    shares = clues.pop(())
    rows = np.exp(shares) * guesser.model.level_counts[attribute].sum()
    log_rows = np.log(rows + NEIGHBOUR_SMOOTHING)
    sparse: Tables = {(): shares - len(clues) * log_rows}
    for scope, logs in clues.items():
        log_counts = logs + log_rows
        above_least = log_counts - log_counts.min(axis=1, keepdims=True)
        sparse[scope] = np.vstack([above_least, log_rows])
    return sparse


def _chances(dialect: Dialect) -> str:
    """Add up each candidate's clues, and scale their exponentials to a sum of one."""
    summed = (
        "SELECT row_id, missing, candidate, sum(v) AS v\n"
        "FROM tan_clues JOIN tan_clue_logs USING (cell) WHERE cell IS NOT NULL\n"
        "GROUP BY row_id, missing, candidate"
    )
    own = "OVER (PARTITION BY row_id, missing)"
    odds = (
        f"SELECT summed.*, exp({dialect.greatest}(v - max(v) {own}, {LOWEST_EXPONENT})) AS odds\n"
        f"FROM ({summed}) AS summed"
    )
    chances = (
        f"SELECT row_id, missing, candidate, odds / sum(odds) {own} AS chance\n"
        f"FROM ({odds}) AS scaled WHERE odds > {NEGLIGIBLE_ODDS}"
    )
    # The grouping changes no row. Without it SQLite expects very few, and scans them for each join.
    return f"SELECT * FROM ({chances}) AS chances GROUP BY row_id, missing, candidate, chance"
