"""The two files that only a version with Gaussian columns has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tan_core.continuous.moments import SUMS, Moments
from tan_core.continuous.network import GaussianNetwork, GaussianNode, Normals
from tan_core.continuous.plan import MomentPlan
from tan_core.schema import Schema

_INT = pa.int32()
_REAL = pa.float64()
_TEXT = pa.string()
_KEYS = {"variable": _TEXT, "given": _TEXT, "level": _INT, "class_index": _INT}
_READING = dict.fromkeys(["centre", "low", "high"], _REAL)

GAUSSIAN_FILES = {
    "moments": pa.schema(_KEYS | dict.fromkeys(SUMS, _REAL) | _READING),
    "normals": pa.schema(
        _KEYS | dict.fromkeys(["mean", "slope", "variance", "cmi"], _REAL) | _READING
    ),
}


def moments_file(moments: Moments, schema: Schema) -> pa.Table:
    """A row for each class, context and attribute, in that order, those without rows included."""
    plan = moments.plan
    labels, contexts, places = np.indices(plan.shape).reshape(3, -1)
    names = pa.array(schema.names, _TEXT)
    given, levels = zip(*plan.contexts, strict=True)
    lows, highs = np.array(plan.limits).T
    columns = [
        names.take(np.array(plan.attributes)[places]),
        names.take(pa.array(given, _INT)).take(contexts),
        pa.array(levels, _INT).take(contexts),
        labels.astype(np.int32),
        *moments.sums.reshape(len(SUMS), -1),
        moments.centres[labels, places],
        lows[places],
        highs[places],
    ]
    return pa.table(columns, GAUSSIAN_FILES["moments"])


def read_moments(table: pa.Table, schema: Schema) -> Moments:
    """The reverse of `moments_file`."""
    order = [(name, "ascending") for name in ("class_index", "variable")]
    margins = table.filter(pc.is_null(table["given"])).sort_by(order)
    own = margins.slice(0, len(margins) // schema.target.size).to_pydict()
    attributes = tuple(map(schema.node, own["variable"]))
    given = set(map(schema.node, table["given"].drop_null().unique().to_pylist()))
    parents = tuple((each, schema.sizes[each]) for each in sorted(given.difference(attributes)))
    limits = tuple(zip(own["low"], own["high"], strict=True))
    plan = MomentPlan(attributes, limits, schema.target.size, bool(given), parents)
    centres = margins["centre"].to_numpy().reshape(plan.classes, len(attributes))
    sums = np.array([table[name].to_numpy() for name in SUMS]).reshape(len(SUMS), *plan.shape)
    return Moments(plan, centres, sums)


def normals_file(network: GaussianNetwork | None, schema: Schema) -> pa.Table:
    """Each node's distributions given only the class, then any given its parent too."""
    rows = []
    for node in network.nodes if network else ():
        rows += _normal_rows(node, node.alone, {}, schema)
        if node.parent is not None:
            arc = {"given": schema.names[node.parent], "cmi": node.information}
            has_levels = network is not None and node.parent in network.below_discrete
            rows += _normal_rows(node, node.normals, arc, schema, has_levels)
    return pa.Table.from_pylist(rows, GAUSSIAN_FILES["normals"])


def read_normals(table: pa.Table, schema: Schema) -> GaussianNetwork | None:
    """The reverse of `normals_file`."""
    by_variable = defaultdict(list)
    for row in table.to_pylist():
        by_variable[row["variable"]].append(row)
    classes = schema.target.size
    nodes = []
    for name, rows in by_variable.items():
        last = rows[-1]
        alone = _normals(rows[:classes], classes)
        node = GaussianNode(
            schema.node(name),
            (last["low"], last["high"]),
            np.array([row["centre"] for row in rows[:classes]]),
            alone,
            None if last["given"] is None else schema.node(last["given"]),
            alone if last["given"] is None else _normals(rows[classes:], classes),
            last["cmi"],
        )
        nodes.append(node)
    return GaussianNetwork(tuple(nodes)) if nodes else None


def _normal_rows(
    node: GaussianNode,
    normals: Normals,
    arc: Mapping[str, Any],
    schema: Schema,
    has_levels: bool = False,
) -> list[dict[str, Any]]:
    rows = []
    for level, label in np.ndindex(normals.means.shape):
        row = {
            "variable": schema.names[node.attribute],
            "level": level if has_levels else None,
            "class_index": label,
            "mean": normals.means[level, label],
            "slope": normals.slopes[level, label],
            "variance": normals.variances[level, label],
            "centre": node.centres[label],
            "low": node.limits[0],
            "high": node.limits[1],
        }
        rows.append({**row, **arc})
    return rows


def _normals(rows: list[dict[str, Any]], classes: int) -> Normals:
    arrays = []
    for name in ("mean", "variance", "slope"):
        arrays.append(np.array([row[name] for row in rows]).reshape(-1, classes))
    return Normals(*arrays)
