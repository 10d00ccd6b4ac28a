"""The settings of training, scoring and evaluation runs."""

from __future__ import annotations

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from .base import Settings, Text
from .learning import AUTO, KindName, LearnSettings
from .source import SourceSettings


class FitSettings(SourceSettings, LearnSettings):
    """Which rows to learn from, and how. A version stores these."""

    half_life: float | None = Field(
        None, gt=0, description="Halve the weight of rows for every this many later partitions."
    )
    label_lag: int | None = Field(
        None, ge=0, description="Leave out this many days up to as_of, whose labels may yet change."
    )
    in_warehouse: bool = Field(
        False, description="Count in the source's database, and fetch only aggregates."
    )

    @model_validator(mode="after")
    def _one_end(self) -> Self:
        if self.label_lag is not None and self.until:
            raise ValueError("give label_lag or to, not both")
        return self

    @model_validator(mode="after")
    def _can_run_there(self) -> Self:
        if self.in_warehouse and self.text:
            raise ValueError("text cannot be counted in_warehouse: exclude it, or train locally")
        if self.in_warehouse and self.bags > 1:
            raise ValueError("bags need every row, so they cannot be drawn in_warehouse")
        if self.in_warehouse and self.kind == AUTO:
            raise ValueError("kind auto takes folds, which cannot be counted in_warehouse")
        return self

    @property
    def days_left_out(self) -> int | None:
        """How many days, up to `as_of`, are too recent to be learned from."""
        return self.label_lag

    @property
    def expected_columns(self) -> list[str]:
        """Columns that the source is known to have, which helps to find a text file's header."""
        return [self.target, *self.key, *self.text]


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
    max_class_shift: float | None = Field(
        None,
        ge=0,
        description="Gate: how far a class's share of a partition may be off: 0.5 is half.",
    )

    @property
    def held_out_share(self) -> float:
        """The share of the source's rows that training must leave for the gates."""
        limits = (self.min_accuracy, self.min_auc, self.max_log_loss, self.max_regression)
        if self.validation:
            return 0.0
        return self.holdout or (0.1 if any(limit is not None for limit in limits) else 0.0)


class TrainSettings(GateSettings, FitSettings):
    """The settings of `tan train`."""

    model: Text = Field(description="The folder of model versions.")
    refit_bins: bool = Field(False, description="Fit bins anew, not keep the current version's.")
    promote: bool = Field(True, description="Make it current, or only store it as a challenger.")
    keep_versions: int | None = Field(
        None, ge=1, description="Prune all but this many versions, and those still needed."
    )


class ModelChoice(Settings):
    """One version of a model."""

    model: Text = Field(description="The folder of model versions.")
    version: Text | None = Field(None, description="The version to use. Default: the current one.")


class EvaluateSettings(FitSettings):
    """The settings of cross-validation and backtests."""

    kinds: list[KindName] = Field(
        [], description="The kinds to compare with naive Bayes: tan,aode."
    )
    folds: int = Field(10, ge=2, le=1000, description="The number of test folds.")
    group: Text | None = Field(None, description="Keep rows that share this column in one fold.")
    time: Text | None = Field(None, description="Backtest in the order of this column.")
    by: Text | None = Field(None, description="Also give the figures for each value of a column.")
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
        if AUTO in (self.kind, *self.kinds, *self.tune.get("kind", ())):
            raise ValueError("kind auto is for training: name the kinds to compare")
        if self.in_warehouse:
            raise ValueError("folds cannot be counted in_warehouse: train with a holdout instead")
        if self.half_life:
            raise ValueError("half_life needs the source's partitions, which folds do not keep")
        return self
