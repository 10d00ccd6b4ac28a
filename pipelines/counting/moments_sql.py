"""Moments by GROUP BY, for counting in a warehouse and for every recount.

The rows have `part`, `label`, `weight`, a column `number<i>` for Gaussian attribute i that holds
an `amount_expression`, and `level<i>` for each discrete parent. Each row is repeated for every
attribute that may be given, so a query's length grows with the attributes and not with their pairs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from tan_core.continuous.moments import SUMS
from tan_core.continuous.plan import MomentPlan
from tan_core.schema import Floats, Ints

from ..databases.dialect import Dialect
from ..encoding.numbers import counted_number, real

ATTRIBUTES_IN_A_QUERY = 250  # each takes four columns, and PostgreSQL selects 1,664 at most


class MomentsSql:
    """`rows` is a query, and `run` gives a query's columns.

    `fence` ends a subquery whose columns must not be worked out again in each use of them.
    """

    def __init__(
        self,
        plan: MomentPlan,
        rows: str,
        dialect: Dialect,
        run: Callable[[str], Sequence[pa.Array]],
        fence: str = "",
    ) -> None:
        self._plan = plan
        self._dialect = dialect
        self._run = run
        self._fence = fence
        self._kept = ["part", "label", "weight", *(f"level{parent}" for parent in plan.levels)]
        columns = list(self._kept)
        for place, (attribute, limits) in enumerate(zip(plan.attributes, plan.limits, strict=True)):
            columns.append(f"{counted_number(f'number{attribute}', limits, dialect)} AS u{place}")
        self._limited = f"(SELECT {', '.join(columns)}\nFROM ({rows}) AS given{fence}) AS limited"

    def centres(self) -> Floats:
        """The mean of each attribute in each class, from one scan."""
        plan = self._plan
        means = []
        for place in range(len(plan.attributes)):
            rows = f"sum(CASE WHEN u{place} IS NOT NULL THEN weight END)"
            means.append(f"sum(weight * u{place}) / nullif({rows}, 0) AS mean{place}")
        found = self._run(f"SELECT label, {', '.join(means)} FROM {self._limited} GROUP BY label")
        centres = np.zeros((plan.classes, len(plan.attributes)))
        for place, column in enumerate(found[1:]):
            centres[_whole(found[0]), place] = _floats(column)
        return centres

    def sums(self, centres: Floats, parts: int) -> Floats:
        """`Moments.sums` about these centres, for each part."""
        plan = self._plan
        sums = np.zeros((parts, len(SUMS), *plan.shape))
        for start in range(0, len(plan.attributes), ATTRIBUTES_IN_A_QUERY):
            places = range(len(plan.attributes))[start : start + ATTRIBUTES_IN_A_QUERY]
            found = self._run(self._sums_query(centres, places))
            if not found:
                continue
            part, label, context = map(_whole, found[:3])
            for position, column in enumerate(found[3:]):
                place, kind = divmod(position, len(SUMS))
                sums[part, kind, label, context, start + place] = _floats(column)
        return sums

    def _sums_query(self, centres: Floats, places: range) -> str:
        """A row for each part, class and context, with the four sums of each of the `places`."""
        columns = ["part", "label", "context"]
        for place in places:
            deviation = f"d{place}"
            columns += [
                f"sum(CASE WHEN {deviation} IS NOT NULL THEN weight END) AS n{place}",
                f"sum(weight * {deviation}) AS total{place}",
                f"sum(weight * {deviation} * {deviation}) AS squares{place}",
                f"sum(weight * {deviation} * other) AS products{place}",
            ]
        return (
            f"SELECT {', '.join(columns)}\nFROM ({self._repeated(centres, places)}) AS repeated\n"
            "WHERE other IS NOT NULL GROUP BY part, label, context"
        )

    def _repeated(self, centres: Floats, places: range) -> str:
        """Each row in each of its contexts, with the given Gaussian's deviation as `other`."""
        plan = self._plan
        dialect = self._dialect
        deviations = list(self._kept)
        for place, by_class in enumerate(centres.T):
            cases = [f"WHEN {k} THEN {real(centre, dialect)}" for k, centre in enumerate(by_class)]
            deviations.append(f"u{place} - CASE label {' '.join(cases)} END AS d{place}")
        centred = f"SELECT {', '.join(deviations)}\nFROM {self._limited}{self._fence}"
        others = [f"WHEN {1 + place} THEN d{place}" for place in range(plan.pairs.stop - 1)]
        levels = [f"WHEN {own.start} THEN level{parent}" for parent, own in plan.levels.items()]
        starts = [*range(plan.pairs.stop), *(own.start for own in plan.levels.values())]
        columns = [
            "part, label, weight",
            f"first_context + {_by_first_context(levels)} AS context",
            f"{_by_first_context(others)} AS other",
            *(f"d{place}" for place in places),
        ]
        return (
            f"SELECT {', '.join(columns)}\nFROM ({centred}) AS centred\n"
            f"CROSS JOIN ({dialect.numbers({'first_context': starts})}) AS contexts{self._fence}"
        )


def _by_first_context(cases: Sequence[str]) -> str:
    return f"CASE first_context {' '.join(cases)} ELSE 0 END" if cases else "0"


def _whole(column: pa.Array) -> Ints:
    return np.asarray(column.cast(pa.int64()).to_numpy(zero_copy_only=False))


def _floats(column: pa.Array) -> Floats:
    """A sum over no rows is NULL."""
    return np.asarray(column.cast(pa.float64()).fill_null(0).to_numpy(zero_copy_only=False))
