"""What a version says about itself, beside its numbers. Each is stored as JSON in the manifest."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from tan_core.schema import ColumnType

from ..encoding.design import BinState

# A model's metrics on some rows, as `evaluation.measure.describe` gives them.
Measurements = dict[str, Any]


class Record(BaseModel):
    """Plain, checked values that never change once made."""

    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=())

    def changed(self, **changes: Any) -> Self:
        """A copy with other values for some fields."""
        return self.model_copy(update=changes)


class ScoreReference(Record):
    """How the scores of the training rows are spread, for drift to be measured against."""

    edges: list[float]
    shares: list[float]


class Summary(Record):
    """About the model."""

    rows: int = 0
    unlabelled: int = 0
    dropped: dict[str, str] = {}  # each column that was left out, and why
    likely_leaks: list[str] = []
    arcs_dropped: int = 0
    has_moments: bool = False  # and so the two files of Gaussian columns
    pairs_too_large: int = 0
    score_reference: ScoreReference | None = None


class Verdict(Record):
    """What came of one gate."""

    name: str
    passed: bool | None  # None if it could not be applied
    detail: str


class TrainedPartition(Record):
    """A partition that a version was trained on. Format 1 recorded only the name."""

    name: str
    rows: int | None = None
    classes: dict[str, float] = {}
    hash_sum: int | None = None  # see `counting.contents`
    decay: float | None = None  # what its rows' weights were multiplied by


class Lineage(Record):
    """About the run that made the version."""

    model_id: str | None = None  # shared by all versions of one model folder
    source: str | None = None
    source_identity: str | None = None
    partitions: list[TrainedPartition] = []
    counted: list[str] = []  # the partitions that were read, as opposed to found in the cache
    digests: list[str | None] = []  # their keys in the cache
    holdout: float = 0.0
    holdout_rule: Literal[1, 2] = 2  # the format whose hash chose those rows
    columns: list[str] = []  # whose values choose the held-out rows, if there are no keys
    holdout_types: dict[str, ColumnType | None] = {}  # of those or the keys, in a database
    read_as: dict[str, Literal["text", "number"]] = {}
    attributes: list[str] = []  # in the source's order, by which unnamed values are read
    weight_unit: float = 1.0  # the weight that the counts take for one row
    bins: dict[str, BinState] = {}
    bin_medians: dict[str, list[float | None]] = {}  # what sampling and imputing write for a bin
    stored_names: dict[str, str] = {}  # the source's own name for a column, where that differs
    bins_status: str | None = None
    notes: list[str] = []
    gates: list[Verdict] = []
    held_out: Measurements | None = None
    rejected: bool = False
    updated_from: str | None = None
    imported_from: str | None = None  # the network file whose tables it took, instead of counting


class Manifest(Record):
    """The head of a version, which can be read without the rest."""

    format_version: int
    version: str
    target: str
    target_type: ColumnType
    kind: str
    estimator: str
    alpha: float
    settings: dict[str, Any]
    summary: Summary
    lineage: Lineage
