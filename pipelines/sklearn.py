"""tan as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pyarrow as pa

from tan_core.spellings import value_key

from .api import fit
from .classifier import Classifier
from .report.importance import column_importance
from .runtime.extras import require
from .sources.frames import frame_fragment
from .sources.request import Request

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.utils import multiclass, validation  # noqa: E402

_TARGET = "(target)"
_WEIGHT = "(weight)"


class TanClassifier(ClassifierMixin, BaseEstimator):
    """Takes arrays, and frames with their strings, dates and nulls as they are.

    The parameters are those of `tan.fit`, and `options` holds any others. `smoothing` is tan's
    `estimator`, a name that scikit-learn keeps for wrapped models. An array's columns are named
    x0, x1 and so on. The fitted `tan.Classifier` is `model_`.
    """

    def __init__(
        self,
        kind: str = "tan",
        *,
        smoothing: str | None = None,
        alpha: float | None = None,
        binning: str | None = None,
        bins: int | None = None,
        edges: str | None = None,
        root: str | None = None,
        k: int | str = 2,
        bags: int = 1,
        select: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.kind = kind
        self.smoothing = smoothing
        self.alpha = alpha
        self.binning = binning
        self.bins = bins
        self.edges = edges
        self.root = root
        self.k = k
        self.bags = bags
        self.select = select
        self.options = options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone."""
        self.__dict__.pop("model_", None)
        return self._learn(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to the counts. Bins stay those of the first call, which needs two classes."""
        return self._learn(X, y, classes, sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Shaped (rows, classes), in the order of `classes_`."""
        validation.check_is_fitted(self, "model_")
        table = self._table(X, reset=False)
        found = self.model_.predict_proba(table, max_unseen=1).to_numpy()
        probabilities = np.zeros((len(found), len(self.classes_)))
        probabilities[:, self._positions(self.model_.classes)] = found
        return probabilities

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logs of `predict_proba`. They are finite, even for a class that had no rows."""
        return np.asarray(np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny)))

    def decision_function(self, X: Any) -> np.ndarray:
        """Of two classes the log odds of the second, and otherwise each class's log probability."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far the columns move the scores; 0 for one that is unused."""
        validation.check_is_fitted(self, "model_")
        by_name = column_importance(self.model_.trained)
        importances = np.array([by_name.get(name, 0.0) for name in self.column_names_])
        return np.asarray(importances / (importances.sum() or 1.0))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row, under any threshold or costs in `options`."""
        validation.check_is_fitted(self, "model_")
        predicted = self.model_.predict(self._table(X, reset=False), max_unseen=1)
        names, rows = np.unique(predicted.to_numpy().astype(str), return_inverse=True)
        return np.asarray(self.classes_[self._positions(names.tolist())][rows])

    def _learn(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        is_first = not hasattr(self, "model_")
        if y is None:
            raise ValueError("TanClassifier requires y to be passed, but the target y is None")
        table = self._table(X, reset=is_first)
        y = validation.column_or_1d(y, warn=True)
        validation.assert_all_finite(y, input_name="y")
        multiclass.check_classification_targets(y)
        weights = validation._check_sample_weight(sample_weight, y)
        validation.check_consistent_length(np.empty(len(table)), y)
        known = [] if is_first else [self.classes_]
        if classes is not None:
            known.append(classes)
        self.classes_: np.ndarray = multiclass.unique_labels(y, *known)
        self._name_classes(is_first)
        if is_first and len(np.unique(y[weights > 0])) < 2:
            raise ValueError("TanClassifier cannot start from one class, or from zero weights")
        labels = pa.array(self._names()).take(np.searchsorted(self.classes_, y))
        table = table.append_column(_TARGET, labels).append_column(_WEIGHT, [weights])
        if is_first:
            chosen = {name: value for name, value in self.get_params().items() if value is not None}
            chosen["estimator"] = chosen.pop("smoothing", None)
            options = chosen.pop("options", {})
            self.model_: Classifier = fit(table, _TARGET, weight=_WEIGHT, **chosen | options)
        else:
            self.model_ = self.model_.update(table)
        return self

    def _name_classes(self, is_first: bool) -> None:
        """Every label is a class of its own here, so none gets a name that tan would merge."""
        names: dict[Any, str] = {} if is_first else self.class_names_
        taken = set(map(value_key, names.values()))
        for label in self.classes_.tolist():
            if label not in names:
                name = str(label).strip() or "(blank)"
                while value_key(name) in taken:
                    name = f"({name})"
                names[label] = name
                taken.add(value_key(name))
        self.class_names_: dict[Any, str] = names

    def _names(self) -> list[str]:
        return [self.class_names_[label] for label in self.classes_.tolist()]

    def _positions(self, names: list[str]) -> list[int]:
        return list(map(self._names().index, names))

    def _table(self, X: Any, reset: bool) -> pa.Table:
        if hasattr(X, "columns"):
            validation.validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            array = validation.validate_data(
                self, X, reset=reset, dtype=None, ensure_all_finite=False
            )
            X = {f"x{position}": column for position, column in enumerate(array.T)}
        fragment = frame_fragment(X)
        if reset:
            plain = [f"x{position}" for position in range(len(fragment.columns))]
            self.column_names_ = list(getattr(self, "feature_names_in_", plain))
        tables = [batch() for batch in fragment.batches(Request(tuple(fragment.columns)))]
        if not tables:
            raise ValueError("Found array with 0 sample(s), while at least 1 is required")
        return pa.concat_tables(tables).rename_columns(self.column_names_)
