"""An evaluation result as a reader needs it: in a sentence, and beside a baseline."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tan_core.metrics import baseline, class_figures

from .number_text import NOTHING, percent

# With fewer rows of a class, a 95% interval for its recall can be wider than ±18 points.
FEW_ROWS = 30
# Past this, a confusion matrix is unreadable. Each class's commonest mistake is still named.
MAX_MATRIX_CLASSES = 60
# The characters of counts, with their gaps, that fit on A4 beside the classes' names.
MATRIX_CHARACTERS = 76
USEFUL_AUC = 0.7  # the customary mark of a ranking that is worth acting on
LISTED_CLASSES = 5
ROUNDING = 1e-9

# Each metric's name, format and meaning.
METRICS = {
    "recall": ("Recall", "%", "of the rows that are {positive}, the share it finds"),
    "precision": ("Precision", "%", "of the rows it calls {positive}, the share that are"),
    "accuracy": ("Accuracy", "%", "the share of all rows that it gets right"),
    "f1": ("F1", ".3f", "recall and precision in one figure; 1 is perfect"),
    "auc": ("AUC", ".3f", "how often a row of a class ranks above another row; 0.5 is chance"),
    "average_precision": (
        "Average precision",
        ".3f",
        "precision over all thresholds; 1 is perfect",
    ),
    "ks": ("KS", ".3f", "the widest gap between a class's scores and the others'; 0 is none"),
    "log_loss": ("Log loss", ".3f", "the error of the probabilities; lower is better"),
    "brier": ("Brier score", ".3f", "their squared error; lower is better"),
    "calibration_error": ("Calibration error", "%", "the gap between stated and observed rates"),
}
# What the measured rows are, by a result's `basis`.
BASES = {
    "holdout": "rows held out when this version was trained",
    "validation": "rows of the validation files given when this version was trained",
    "folds": (
        "rows of the training source, by {folds}-fold cross-validation. Each was predicted by a "
        "model with the same settings that was fitted without it, so the figures estimate this "
        "version's"
    ),
    "none": "rows that this version did not train on",
    "some": "labelled rows from this version's training data",
    "unknown": "labelled rows. tan cannot tell whether this version trained on any of them",
}


@dataclass(frozen=True)
class Figure:
    """One metric, ready to show."""

    name: str
    value: str
    baseline: str
    meaning: str


class Performance:
    """Reads only what every stored format has, and leaves out the metrics that a result lacks."""

    def __init__(self, result: Mapping[str, Any], target: str, is_weighted: bool) -> None:
        self.result = result
        self.target = target
        self.is_weighted = is_weighted
        self.classes: list[str] = result["classes"]
        self.confusion = np.array(result["confusion"])
        self.class_rows = self.confusion.sum(axis=1)
        self.by_class = class_figures(self.confusion)
        self.positive: int | None = None
        if result["positive"] is not None:
            self.positive = self.classes.index(result["positive"])
        self.baseline = baseline(self.class_rows, self.positive)
        self.commonest = self.classes[int(self.class_rows.argmax())]
        self.present = np.flatnonzero(self.class_rows).tolist()
        self.rarest: int = min(self.present, key=self.class_rows.__getitem__)

    def measured_rows(self) -> str:
        """How many rows the figures are on, and which."""
        basis = BASES[self.result["basis"]].format(folds=self.result.get("folds"))
        if "unweighted_rows" in self.result or not self.is_weighted:
            return f"{self.result.get('unweighted_rows', self.result['rows']):,.0f} {basis}"
        return f"A weight of {self.result['rows']:,.0f} in {basis}"

    def sentences(self) -> list[str]:
        """What the model does for the class that matters, then over all rows."""
        sentences = []
        if self.positive is not None and self.class_rows[self.positive]:
            sentences.append(self._found(self.positive) + self._false_alarms(self.positive))
        subject = "It" if sentences else "The model"
        sentences.append(
            f"{subject} is right on {percent(self.result['accuracy'])} of rows; always answering "
            f"“{self.commonest}” would be right on {percent(self.baseline['accuracy'])}."
        )
        if self.rarest != self.positive and len(self.present) > 1:
            sentences.append(f"{self._found(self.rarest)}: that is the rarest class.")
        return sentences

    def warnings(self) -> list[str]:
        """What a good-looking figure could hide."""
        warnings = []
        if self.result["basis"] == "some":
            warnings.append("These rows come from the training data, so the figures may flatter.")
        missed = [self.classes[label] for label in self.present if not self.confusion[label, label]]
        if missed:
            warnings.append(f"The model finds no row at all of {_listed(missed)}.")
        if self.result["positive"] in missed and (self.result["auc"] or 0) >= USEFUL_AUC:
            warnings[-1] += " It does rank them above the others, so try a lower threshold."
        is_beaten = self.result["accuracy"] <= self._baseline("accuracy") + ROUNDING
        if is_beaten and len(self.present) > 1:
            warnings.append(f"Its accuracy is no better than always answering “{self.commonest}”.")
        if len(self.present) == 1:
            warnings.append("All these rows are of one class, so they say little about the model.")
        elif self.result["log_loss"] >= self._baseline("log_loss"):
            warnings.append("Its probabilities are no better than the class shares alone.")
        few = [self.classes[label] for label in self.present if self.class_rows[label] < FEW_ROWS]
        if few and not self.is_weighted:
            warnings.append(
                f"Figures are rough for {_listed(few)}: under {FEW_ROWS} rows measured."
            )
        return warnings

    def figures(self) -> list[Figure]:
        """Each metric beside that of a model that reads no column."""
        values = dict(self.result)
        baselines = dict(self.baseline)
        if self.positive is not None:
            is_commonest = self.classes[self.positive] == self.commonest
            values["recall"] = self.by_class[self.positive]["recall"]
            values["precision"] = self.by_class[self.positive]["precision"]
            baselines["recall"] = float(is_commonest)
            baselines["precision"] = self.class_rows[self.positive] / self.class_rows.sum()
        figures = []
        for metric, (name, spec, meaning) in METRICS.items():
            if metric in values:
                meaning = meaning.format(positive=f"“{self.result['positive']}”")
                value = _formatted(values[metric], spec)
                figures.append(Figure(name, value, _formatted(baselines[metric], spec), meaning))
        return figures

    def class_lines(self) -> list[dict[str, Any]]:
        """Each class's figures, and the class that it is most often taken for."""
        with_auc = self.result.get("by_class") or [{}] * len(self.classes)
        lines = []
        for label, name in enumerate(self.classes):
            mistakes = self.confusion[label].copy()
            mistakes[label] = 0
            taken_for = self.classes[int(mistakes.argmax())] if mistakes.any() else ""
            own = {"name": name, "auc": with_auc[label].get("auc"), "taken_for": taken_for}
            lines.append(self.by_class[label] | own)
        return lines

    def matrix_blocks(self) -> list[range]:
        """The confusion matrix's columns, in runs that each fit across a printed page."""
        classes = len(self.classes)
        if classes > MAX_MATRIX_CLASSES:
            return []
        cell_characters = max(len(f"{self.confusion.max():,.0f}"), 2) + 1
        step = MATRIX_CHARACTERS // cell_characters
        return [range(start, min(start + step, classes)) for start in range(0, classes, step)]

    def _baseline(self, metric: str) -> float:
        return self.baseline[metric] or 0.0

    def _found(self, label: int) -> str:
        rows = f"rows where {self.target} is “{self.classes[label]}”"
        recall = percent(self.by_class[label]["recall"])
        if self.is_weighted:
            return f"By weight, the model finds {recall} of the {rows}"
        hits = self.confusion[label, label]
        return f"The model finds {hits:,.0f} of the {self.class_rows[label]:,.0f} {rows} ({recall})"

    def _false_alarms(self, label: int) -> str:
        wrong = self.confusion[:, label].sum() - self.confusion[label, label]
        others = self.class_rows.sum() - self.class_rows[label]
        if not others:
            return "."
        if self.is_weighted:
            return f", and wrongly flags {percent(wrong / others)} of the others."
        return f", and wrongly flags {wrong:,.0f} of the other {others:,.0f}."


def _formatted(value: float | None, spec: str) -> str:
    if value is None:
        return NOTHING
    value = round(value, 9)  # a baseline's calibration error is rounding noise
    return percent(value) if spec == "%" else format(value, spec)


def _listed(classes: list[str]) -> str:
    names = ", ".join(f"“{name}”" for name in classes[:LISTED_CLASSES])
    if len(classes) > LISTED_CLASSES:
        return f"{names} and {len(classes) - LISTED_CLASSES} more"
    return names
