"""The files of a version that say what its columns' values mean."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tan_core.schema import Floats, Schema, Variable

from .records import Manifest
from .trained import Trained

Row = tuple[Any, ...]
_INT, _REAL, _TEXT, _FLAG = pa.int32(), pa.float64(), pa.string(), pa.bool_()

FILES = {
    "variables": pa.schema(
        {"variable": _TEXT, "type": _TEXT, "size": _INT, "bins": _INT, "edges": pa.list_(_REAL)}
        | {"mi": _REAL, "is_used": _FLAG, "is_format_1": _FLAG, "trend": _INT}
        | {"source_column": _TEXT, "calendar_part": _TEXT}
    ),
    "levels": pa.schema(
        {"variable": _TEXT, "level": _INT, "value": _TEXT, "role": _TEXT}
        | dict.fromkeys(["lower", "upper", "n"], _REAL)
    ),
    "pooled": pa.schema({"variable": _TEXT, "value": _TEXT}),
}


def variable_rows(trained: Trained) -> dict[str, list[Row]]:
    """The rows of each of `FILES`."""
    rows: dict[str, list[Row]] = {name: [] for name in FILES}
    used = set(trained.model.used)
    for attribute, variable in enumerate(trained.model.schema.variables):
        shape = (variable.size, variable.bins, variable.edges)
        relevance = trained.evidence.relevance[attribute]
        flags = (attribute in used, variable.is_format_1, variable.trend)
        origin = (variable.column, variable.part)
        rows["variables"].append((variable.name, variable.type, *shape, relevance, *flags, *origin))
        rows["levels"] += _levels(variable, trained.level_counts[attribute].tolist())
        rows["pooled"] += [(variable.name, value) for value in variable.pooled]
    target = trained.model.schema.target
    rows["pooled"] += [(target.name, label) for label in target.pooled]
    return rows


def read_schema(head: Manifest, read: Callable[[str], pa.Table]) -> tuple[Schema, list[Floats]]:
    """The schema, and the rows at each level of each attribute."""
    classes = read("classes").sort_by("class_index")["class"].to_pylist()
    variables = read("variables").sort_by("variable").to_pylist()
    levels = by_variable(read("levels").sort_by("level"), "value", "role", "n")
    pooled = by_variable(read("pooled"), "value")
    pooled_classes = tuple(label for (label,) in pooled[head.target])
    own_classes = tuple(classes[:-1] if pooled_classes else classes)  # the pool comes last
    target = Variable(head.target, head.target_type, own_classes, pooled=pooled_classes)
    schema = Schema(target, tuple(_variable(row, levels, pooled) for row in variables))
    if schema.sizes != tuple(row["size"] for row in variables):
        raise ValueError("its levels do not match its variables")
    return schema, [np.array([n for *_, n in levels[name]]) for name in schema.names]


def by_variable(table: pa.Table, *columns: str) -> dict[str, list[tuple[Any, ...]]]:
    """The values of some columns of a file, row by row, for each variable."""
    groups = defaultdict(list)
    arrays = (table[name].to_numpy().tolist() for name in ("variable", *columns))
    for name, *row in zip(*arrays, strict=True):
        groups[name].append(tuple(row))
    return groups


def _variable(row: dict[str, Any], levels: dict[str, Any], pooled: dict[str, Any]) -> Variable:
    name = row["variable"]
    return Variable(
        name,
        row["type"],
        tuple(value for value, role, _ in levels[name] if role in ("value", "named bin")),
        None if row["edges"] is None else tuple(row["edges"]),
        tuple(value for (value,) in pooled[name]),
        any(role == "null" for _, role, _ in levels[name]),
        row.get("is_format_1", True),  # format 1 had no such column
        row.get("trend", 0),
        source=row["source_column"] if row.get("calendar_part") else "",
        part=row.get("calendar_part"),
    )


def _levels(variable: Variable, counts: list[float]) -> Iterator[Row]:
    bounds = [None, *(variable.edges or ()), None]
    for level, (label, n) in enumerate(zip(variable.labels, counts, strict=True)):
        if level < variable.bins:
            role = "named bin" if variable.values else "bin"
            yield variable.name, level, label, role, bounds[level], bounds[level + 1], n
        else:
            yield variable.name, level, label, _role(variable, level), None, None, n


def _role(variable: Variable, level: int) -> str:
    if level < len(variable.values):
        return "value"
    return "null" if level == variable.null_code else "pooled"
