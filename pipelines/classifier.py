"""A trained model as users hold it. Slow imports wait until a method needs them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

from tan_core import graph

from .config.export import ExportSettings
from .config.keywords import SourceKeywords
from .config.source import SourceSettings
from .evaluation.saved import evaluate_saved
from .export.run import export
from .registry.folder import Registry
from .registry.trained import Trained
from .report.overview import overview
from .report.summaries import model_summary
from .scoring import explaining, in_memory
from .scoring.predict import Predictor
from .sources.opening import open_source
from .training.update import update

if TYPE_CHECKING:
    import polars as pl


class Classifier:
    """A model from `tan.fit` or `tan.load`. It never changes, so threads can share one.

    Wherever a method takes `data`, that is a frame (Polars, pandas, Arrow), a path or a database,
    and the keywords say how to read it, such as `table`, `where` or `encoding`. Results come in
    the order of its rows.
    """

    def __init__(self, trained: Trained) -> None:
        self.trained = trained

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier, (replace(self.trained, evidence_or_loader=self.trained.evidence),)

    @property
    def version(self) -> str:
        """The name of the stored version that this is, or "unsaved"."""
        return self.trained.version

    @property
    def classes(self) -> list[Any]:
        """The classes in the target's type, in the order of the `p_` columns."""
        return list(self._labels)

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The (parent, child) arcs between attributes."""
        names = self.trained.model.schema.names
        return [(names[parent], names[child]) for parent, child in self.trained.model.edges]

    def summary(self) -> dict[str, Any]:
        """What printing the model shows, as plain values."""
        return overview(self.trained)

    def predict_proba(
        self, data: Any, max_unseen: float = 0.5, **options: Unpack[SourceKeywords]
    ) -> pl.DataFrame:
        """The probability of each class for each row.

        Args:
            data: The rows to score.
            max_unseen: Raise if a larger share of a column is values never seen in training.

        Returns:
            A Polars frame with one float64 column `p_<class>` for each class.
        """
        return in_memory.predict_proba(self._predictor, data, options, max_unseen)

    def predict(
        self, data: Any, max_unseen: float = 0.5, **options: Unpack[SourceKeywords]
    ) -> pl.Series:
        """The class of each row, under the model's threshold or costs if it has any.

        Args:
            data: The rows to score.
            max_unseen: Raise if a larger share of a column is values never seen in training.

        Returns:
            A Polars Series in the target's type.
        """
        return in_memory.predict(self._predictor, data, options, max_unseen)

    def predict_one(self, row: Mapping[str, Any] | Any) -> dict[Any, float]:
        """The probability of each class for one row, quickly enough to serve requests."""
        return dict(zip(self._labels, in_memory.predict_one(self._predictor, row), strict=True))

    def explain(
        self,
        data: Any,
        toward: Any = None,
        interactions: bool = False,
        **options: Unpack[SourceKeywords],
    ) -> pl.DataFrame:
        """Why each row scores as it does.

        Args:
            data: The rows to explain, or one row.
            toward: The class to explain; by default each row's prediction.
            interactions: List what columns add only together apart from what each adds alone.

        Returns:
            A Polars frame with a baseline and one `contribution` for each row and column. Those
            of one `row` add up to its `score`: the log odds of the class `toward` `against` the
            likeliest other.
        """
        return explaining.explain_all(self._predictor, data, toward, interactions, options)

    def explain_one(
        self, row: Mapping[str, Any] | Any, toward: Any = None, interactions: bool = False
    ) -> dict[str, Any]:
        """One row's contributions, strongest first, with the training counts behind each."""
        return explaining.explain_one(self._predictor, row, toward, interactions)

    def evaluate(
        self, data: Any, by: str | None = None, **options: Unpack[SourceKeywords]
    ) -> dict[str, Any]:
        """Metrics on labelled rows: `accuracy`, `auc`, `log_loss`, `confusion` and more.

        With `by`, they are also given for each value of that column.
        """
        evaluation = evaluate_saved([self._predictor], SourceSettings.parse(options), data, by)
        (result,) = evaluation["results"]
        return dict(result)

    def update(self, data: Any, **options: Unpack[SourceKeywords]) -> Classifier:
        """A new model that has also learned from these rows. This one does not change."""
        with open_source(SourceSettings.parse(options), data, self._predictor.columns) as source:
            return Classifier(update(self.trained, source))

    def save(self, folder: str | os.PathLike[str]) -> str:
        """Audit the model, make it the folder's current version, and return that version."""
        from .training.release import save

        return save(self.trained, Registry(folder))

    def export(self, format: str = "sql", **options: Any) -> str:
        """The model as text: `sql` (with `table` and `dialect`), or any other `tan export` has."""
        return export(self.trained, ExportSettings.parse({"format": format, **options}))

    def report(
        self, out: str | os.PathLike[str], data: Any = None, **options: Unpack[SourceKeywords]
    ) -> None:
        """Write the HTML report. `data` is labelled rows that the model did not train on."""
        from .training.report import write_report

        write_report(self.trained, os.fspath(out), data, SourceSettings.parse(options))

    def markov_blanket(self, column: str | None = None) -> list[str]:
        """The columns that shield one column, by default the target, from all the others."""
        model = self.trained.model
        node = model.schema.node(column or model.schema.target.name)
        blanket = graph.markov_blanket(model.parents, node)
        return sorted(model.schema.variable(other).name for other in blanket)

    def d_separated(self, first: str, second: str, given: Iterable[str] = ()) -> bool:
        """Whether the model's graph makes two columns independent, given others."""
        node = self.trained.model.schema.node
        names = [given] if isinstance(given, str) else given
        known = [node(name) for name in names]
        return graph.d_separated(self.trained.model.parents, node(first), node(second), known)

    def __repr__(self) -> str:
        return model_summary(self.summary())

    def _repr_html_(self) -> str:
        from .report.notebook import notebook_html

        return notebook_html(self.trained, repr(self))

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trained)

    @cached_property
    def _labels(self) -> list[Any]:
        return list(self._predictor.labels.to_pylist())
