"""What holds on every database."""

import polars as pl

from tan_pipelines.config.source import SourceSettings
from tan_pipelines.sources.database import unchanged
from tan_pipelines.sources.opening import open_source
from tan_pipelines.sources.request import Request
from tests.support import churn


def test_reading(warehouse):
    from datetime import UTC, datetime

    frame = churn().with_columns(at=pl.lit(datetime(2024, 1, 1, 3, tzinfo=UTC)))
    warehouse.load("t", frame)
    for by in ([], ["plan", "at"]):
        settings = SourceSettings.parse({"table": "t", "partition_by": by, "where": "1 = 1"})
        with open_source(settings, warehouse.url) as source, unchanged(source.fragments):
            tables = [batch() for batch in source.batches(Request(tuple(frame.columns)))]
        assert pl.concat(map(pl.from_arrow, tables)).sort("id").equals(frame.sort("id"))
