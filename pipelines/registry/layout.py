"""The files of a model version and their columns. docs/artifact.md explains each."""

from __future__ import annotations

import pyarrow as pa

from . import variables
from .gaussians import GAUSSIAN

FORMAT_VERSION = 2
MANIFEST = "model"

_INT = pa.int32()
_REAL = pa.float64()
_TEXT = pa.string()
_FLAG = pa.bool_()
_TEXT_WEIGHTS = pa.struct({"variable": _TEXT, "unit": _REAL, "weights": pa.list_(_REAL)})

# The files that are written row by row.
SMALL_FILES = {
    MANIFEST: pa.schema(
        {
            "format_version": _INT,
            "version": _TEXT,
            "target": _TEXT,
            "target_type": _TEXT,
            "kind": _TEXT,
            "estimator": _TEXT,
            "rows": _REAL,
            "alpha": _REAL,
            "settings": _TEXT,
            "summary": _TEXT,
            "lineage": _TEXT,
        }
    ),
    "classes": pa.schema(
        {"class_index": _INT, "class": _TEXT, "n": _REAL, "prior": _REAL, "costs": pa.list_(_REAL)}
    ),
    **variables.FILES,
    "cmi": pa.schema({"variable_a": _TEXT, "variable_b": _TEXT, "cmi": _REAL, "has_counts": _FLAG}),
    "edges": pa.schema({"parent": _TEXT, "child": _TEXT, "cmi": _REAL}),
    "tables": pa.schema(
        {
            "table_id": _INT,
            "scope_id": _INT,
            "child": _TEXT,
            "given": pa.list_(_TEXT),
            "only_class": _INT,
            "strength": _REAL,
            "spread": _REAL,
            "base_id": _INT,
        }
    ),
    "components": pa.schema(
        {
            "member": _INT,
            "component": _INT,
            "only_class": _INT,
            "gate": _TEXT,
            "open_levels": pa.list_(_FLAG),
            "is_fallback": _FLAG,
            "intercepts": pa.list_(_REAL),
            "texts": pa.list_(_TEXT_WEIGHTS),
            "gaussians": pa.list_(GAUSSIAN),
        }
    ),
    "factors": pa.schema(
        {
            "factor_id": _INT,
            "member": _INT,
            "component": _INT,
            "table_id": _INT,
            "weight": _REAL,
            "is_term": _FLAG,
        }
    ),
    "tokens": pa.schema(
        {
            "variable": _TEXT,
            "token": _TEXT,
            "class": _TEXT,
            "n": _REAL,
            "log_probability": _REAL,
            "log_value": _REAL,
            "absent_value": _REAL,
        }
    ),
}
# The others have a row for each cell of a table, and `long_form` lays them out.
FILE_NAMES = (*SMALL_FILES, "counts", "probabilities", "log_values")
