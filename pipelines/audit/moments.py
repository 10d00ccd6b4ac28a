"""Recounting the moments of Gaussian columns, wherever SQL works on the source's rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from ..counting.moments_sql import MomentsSql
from ..databases.dialect import Dialect
from ..registry.moments import moments_file
from ..registry.trained import Trained
from ..runtime.sql_files import read_sql
from .checks import Check, run_check


@dataclass(frozen=True)
class NumberRows:
    """The trained rows as `MomentsSql` takes them, and what runs a query on them."""

    query: str
    dialect: Dialect
    run: Callable[[str], Sequence[pa.Array]]


def gaussian_attributes(trained: Trained) -> tuple[int, ...]:
    """Those whose moments are stored."""
    moments = trained.evidence.moments if trained.settings.has_gaussians else None
    return moments.plan.attributes if moments else ()


def check_moments(connection: Any, trained: Trained, rows: NumberRows) -> Check:
    """Take the moments again about the stored centres, and compare them in the audit's database."""
    stored = trained.evidence.moments
    assert stored is not None
    (sums,) = MomentsSql(stored.plan, rows.query, rows.dialect, rows.run).sums(stored.centres, 1)
    recounted = moments_file(replace(stored, sums=sums), trained.model.schema)
    connection.register("recounted_moments", recounted)
    return run_check(connection, "source_moments", read_sql("recount/source_moments"))
