from itertools import combinations

import numpy as np
import pytest

import tan_pipelines as tan
from tan_core.schema import Schema, Variable
from tan_pipelines.counting import group_by as counting
from tan_pipelines.counting.flat_tables import split_tables, table_shapes
from tan_pipelines.counting.group_by import GroupBy
from tan_pipelines.counting.packing import plan_blocks
from tan_pipelines.counting.rows import Rows
from tan_pipelines.runtime import spool
from tests.support import assert_close, churn, contents


@pytest.mark.parametrize("seed", range(12))
def test_packed_counts_equal_plain_ones(seed, monkeypatch):
    random = np.random.default_rng(seed)
    sizes = random.choice([1, 2, 3, 8, 16, 300], 8).tolist()
    classes, rows = int(random.choice([2, 3, 20])), int(random.choice([1, 500, 800_000]))
    monkeypatch.setattr(counting, "QUERY_ROWS", 750_000)
    target, *variables = (
        Variable(str(i), "text", tuple(map(str, range(n)))) for i, n in enumerate([classes, *sizes])
    )
    schema = Schema(target, tuple(variables))
    codes = np.array([random.integers(0, size, rows) for size in sizes], np.uint16)
    labels = random.integers(0, classes, rows).astype(np.uint8)
    weights = random.random(rows) if seed % 3 == 0 else None
    scopes = [
        s
        for n in range(4)
        for s in combinations(range(8), n)
        if np.prod([sizes[a] for a in s]) < 10**5 and random.random() < 0.7
    ]
    pieces = (
        Rows(codes[:, p], labels[p], weights if weights is None else weights[p])
        for p in np.array_split(np.arange(rows), 25)
    )
    shapes = table_shapes(schema, scopes)
    for scope, table in zip(
        scopes, split_tables(GroupBy().count(pieces, schema, scopes), shapes), strict=True
    ):
        cells = np.ravel_multi_index([*codes[list(scope)], labels], table.shape)
        assert_close(table.ravel(), np.bincount(cells, weights, table.size), 1e-6)


def test_thirty_attributes_take_few_group_bys():
    blocks = plan_blocks(tuple(combinations(range(30), 2)), (8,) * 30, 2**15)
    assert sorted(position for _, yields in blocks for position in yields) == list(range(435))
    assert len(blocks) < 66


def test_spilling_and_streaming_change_nothing(monkeypatch, tmp_path):
    churn().write_csv(tmp_path / "t.csv")
    expected = tan.fit(tmp_path / "t.csv", "churned", kind="kdb")
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    assert contents(tan.fit(tmp_path / "t.csv", "churned", kind="kdb")) == contents(expected)
    for module in ("tan_core.counts", "tan_pipelines.training.fit"):
        monkeypatch.setattr(f"{module}.RETAINED_CELLS", 300)
    streamed = tan.fit(tmp_path / "t.csv", "churned", kind="kdb")
    assert streamed.predict_proba(churn()).equals(expected.predict_proba(churn()))
    streamed.save(tmp_path / "m")
    assert len(streamed.trained.evidence.counts[0]) < len(expected.trained.evidence.counts[0])
