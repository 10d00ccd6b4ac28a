"""The settings of training, scoring and evaluation runs."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from tan_core.options import Kind

from .base import Names, Settings, Text
from .learning import LearnSettings
from .reading import ReadSettings


class FitSettings(ReadSettings, LearnSettings):
    half_life: float | None = Field(
        None, gt=0, description="Halve the weight of rows for every this many later partitions."
    )


class GateSettings(Settings):
    """What a new version must pass to become current."""

    holdout: float | None = Field(
        None, gt=0, lt=1, description="The share of rows kept for gates. Default: 0.1 with gates."
    )
    validation: Text | None = Field(None, description="Labelled files to check gates on instead.")
    min_rows: int | None = Field(None, ge=1, description="Gate: the fewest training rows.")
    min_accuracy: float | None = Field(None, ge=0, le=1, description="Gate: the lowest accuracy.")
    min_auc: float | None = Field(None, ge=0, le=1, description="Gate: the lowest AUC.")
    max_log_loss: float | None = Field(None, ge=0, description="Gate: the highest log loss.")
    max_regression: float | None = Field(
        None, ge=0, description="Gate: how far log loss may exceed the current version's."
    )

    @property
    def held_out_share(self) -> float:
        limits = (self.min_accuracy, self.min_auc, self.max_log_loss, self.max_regression)
        if self.validation:
            return 0.0
        return self.holdout or (0.1 if any(limit is not None for limit in limits) else 0.0)


class TrainSettings(GateSettings, FitSettings):
    model: Text = Field(description="The folder of model versions.")
    refit_bins: bool = Field(False, description="Fit bins anew, not keep the current version's.")
    keep_versions: int | None = Field(None, ge=1, description="Prune all but this many versions.")


class ModelChoice(Settings):
    model: Text = Field(description="The folder of model versions.")
    version: Text | None = Field(None, description="The version to use. Default: the current one.")


class DriftSettings(Settings):
    out: Text = Field(description="The folder or database of the scores.")
    out_table: Text | None = Field(None, description="Their table in a database. Default: scores.")
    max_psi: float | None = Field(None, ge=0, description="Fail if a column drifts past this PSI.")
    max_score_psi: float | None = Field(None, ge=0, description="Fail if the scores drift past it.")
    max_null_rate: float | None = Field(
        None, ge=0, le=1, description="Fail if a larger share of a column is null."
    )


class ScoreSettings(ReadSettings, DriftSettings, ModelChoice):
    key: Names = Field([], description="A column to copy to the scores. Default: the model's keys.")
    reasons: int = Field(0, ge=0, le=50, description="Add each row's strongest reasons.")
    toward: Text | None = Field(None, description="The class to explain. Default: the prediction.")
    force: bool = Field(False, description="Score partitions again even if they are up to date.")
    rescore: bool = Field(False, description="Score again what another model version scored.")
    prune: bool = Field(False, description="Delete the scores of partitions that left the source.")
    max_unseen: float = Field(
        0.5, ge=0, le=1, description="Stop a partition if a larger share of a column is unseen."
    )


class EvaluateSettings(FitSettings):
    kinds: list[Kind] = Field([], description="The kinds to compare with naive Bayes: tan,aode.")
    folds: int = Field(10, ge=2, le=1000, description="The number of test folds.")
    group: Text | None = Field(None, description="Keep rows that share this column in one fold.")
    time: Text | None = Field(None, description="Backtest in the order of this column.")
    tune: dict[str, list[Any]] = Field(
        {}, description="A setting and the values to search: bins=5,10,20."
    )
    metric: Literal["log_loss", "accuracy", "auc", "f1", "brier"] = Field(
        "log_loss", description="What the best settings are chosen by."
    )

    @field_validator("kinds", mode="before")
    @classmethod
    def _split_kinds(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        return [kind.strip() for name in names for kind in str(name).split(",")]

    @field_validator("tune", mode="before")
    @classmethod
    def _split_values(cls, grid: Any) -> Any:
        return {
            name.replace("-", "_"): values.split(",") if isinstance(values, str) else values
            for name, values in dict(grid).items()
        }

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if self.group and self.time:
            raise ValueError("give group or time, not both")
        if self.half_life:
            raise ValueError("half_life needs the source's partitions, which folds do not keep")
        return self
