"""From the relation `tan_levels` to `tan_scores`, with a log score s<k> for each class."""

from __future__ import annotations

from collections.abc import Sequence

from tan_core.inference import Scorer
from tan_core.model import Model

from ..databases.dialect import Dialect
from .sql_networks import NetworkSql
from .sql_sums import SumSql
from .sql_text import NamedQuery


class ScoreSql:
    """The named queries that score a model. `keys` are columns to pass through."""

    def __init__(self, model: Model, dialect: Dialect, keys: Sequence[str]) -> None:
        self.scorer = Scorer(model)
        self.dialect = dialect
        self.keys = keys

    def queries(self) -> list[NamedQuery]:
        """Each may use those before it. The last is `tan_scores`."""
        is_mixture = len(self.scorer.model.members[0]) > 1
        if is_mixture or self.scorer.needs_summing:
            return NetworkSql(self.scorer.model, self.dialect, self.keys).queries()
        return SumSql(self.scorer, self.dialect, self.keys).queries()
