"""The settings of the commands that write scores, and of those that check them."""

from __future__ import annotations

from typing import Self

from pydantic import Field, model_validator

from .base import Names, Settings, Text
from .commands import ModelChoice
from .source import SourceSettings


class OutputChoice(Settings):
    """Where scores are kept."""

    out: Text = Field(description="The folder or database of the scores.")
    out_table: Text | None = Field(None, description="Their table in a database. Default: scores.")


class DriftSettings(OutputChoice):
    """The settings of `tan drift`."""

    max_psi: float | None = Field(None, ge=0, description="Fail if a column drifts past this PSI.")
    max_score_psi: float | None = Field(None, ge=0, description="Fail if the scores drift past it.")
    max_null_rate: float | None = Field(
        None, ge=0, le=1, description="Fail if a larger share of a column is null."
    )


class ScoreSettings(SourceSettings, DriftSettings, ModelChoice):
    """The settings of `tan score`."""

    key: Names = Field([], description="A column to copy to the scores. Default: the model's keys.")
    reasons: int = Field(0, ge=0, le=50, description="Add each row's strongest reasons.")
    toward: Text | None = Field(None, description="The class to explain. Default: the prediction.")
    force: bool = Field(
        False, description="Score partitions again, even if up to date or from another source."
    )
    rescore: bool = Field(False, description="Score again what another model version scored.")
    prune: bool = Field(False, description="Move partitions that left the source to the history.")
    history_days: float | None = Field(
        None, ge=0, description="Delete replaced scores after this many days. Default: never."
    )
    max_unseen: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Stop a partition if a larger share of a column is unseen, or newly null.",
    )
    in_warehouse: bool = Field(
        False, description="Score as SQL in the source's database, so that no row leaves it."
    )
    dry_run: bool = Field(False, description="Show what would be scored, and write nothing.")

    @model_validator(mode="after")
    def _refuse_what_needs_rows(self) -> Self:
        if self.in_warehouse and self.reasons:
            raise ValueError("reasons cannot be computed in_warehouse: leave out one of the two")
        return self


class VerifySettings(SourceSettings, OutputChoice):
    """The settings of `tan verify`."""

    model: Text = Field(description="The folder of model versions.")
    in_warehouse: bool = Field(
        False, description="Recompute as SQL in the source's database, so that no row leaves it."
    )


class MonitorSettings(SourceSettings, OutputChoice):
    """The settings of `tan monitor`, whose source is the labels."""

    target: Text = Field(description="The column that holds the labels.")
    key: Names = Field(
        [], description="A column to join by. Default: the scores' keys and partition columns."
    )
    positive: Text | None = Field(None, description="Of two classes, the one that is looked for.")
    min_accuracy: float | None = Field(None, ge=0, le=1, description="Fail below this accuracy.")
    min_auc: float | None = Field(None, ge=0, le=1, description="Fail below this AUC.")
    max_log_loss: float | None = Field(None, ge=0, description="Fail above this log loss.")
    min_coverage: float | None = Field(
        None, ge=0, le=1, description="Fail if a smaller share of a partition has labels."
    )
    min_labels: int = Field(
        20, ge=1, description="The labels that a partition needs before its metrics can fail."
    )
