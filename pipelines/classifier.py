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
from .report.edges import edge_strengths
from .report.overview import overview
from .report.summaries import model_summary
from .scoring import explaining, in_memory
from .scoring.predict import Predictor
from .sources.opening import open_source
from .training.update import update
from .training.waiting_rows import MOST_WAITING, Row, familiar_row, with_rows

if TYPE_CHECKING:
    import polars as pl

    from .networks.questions import Questions


class Classifier:
    """A model from `tan.fit` or `tan.load`. It never changes, so threads can share one.

    Wherever a method takes `data`, that is a frame (Polars, pandas, Arrow), a path or a database,
    and the keywords say how to read it, such as `table`, `where` or `encoding`. Results come in
    the order of its rows.
    """

    def __init__(self, trained: Trained, waiting: tuple[Row, ...] = ()) -> None:
        self._learned = (trained, waiting)  # one attribute, so that threads see both change at once

    @property
    def trained(self) -> Trained:
        """The model with its counts and records, once any rows that wait have been learned."""
        trained, waiting = self._learned
        if waiting:
            trained = with_rows(trained, waiting)
            self._learned = (trained, ())
        return trained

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
        """The (parent, child) arcs between attributes, in any of its networks."""
        return self._named(self.trained.model.edges)

    @property
    def class_edges(self) -> dict[Any, list[tuple[str, str]]]:
        """Each class's own arcs in a multinet. Empty for any other kind."""
        by_class = map(self._named, self.trained.model.class_edges)
        return dict(zip(self._labels, by_class, strict=False))

    @property
    def edge_strengths(self) -> list[dict[str, Any]]:
        """With bags, each edge's `parent` and `child`, its `strength` (the share of the bags that
        have it) and its `direction` (the share of those in which it points this way)."""
        return edge_strengths(self.trained.model)

    def summary(self) -> dict[str, Any]:
        """What printing the model shows, as plain values."""
        return overview(self.trained)

    def predict_proba(
        self,
        data: Any,
        max_unseen: float = 0.5,
        *,
        log_joint: bool = False,
        **options: Unpack[SourceKeywords],
    ) -> pl.DataFrame:
        """The probability of each class for each row.

        Args:
            data: The rows to score.
            max_unseen: Raise if a larger share of a column is values never seen in training.
            log_joint: Add ln P(class, row) as `log_joint_<class>`. It needs a true network.

        Returns:
            A Polars frame with one float64 column `p_<class>` for each class.
        """
        if log_joint:
            return self._questions_for("log_joint").with_log_joints(data, options, max_unseen)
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

    def query(self, column: str, evidence: Mapping[str, Any] | None = None) -> dict[Any, float]:
        """P(column | evidence), exactly. It needs a true network.

        Args:
            column: The target, or any column that the model uses.
            evidence: Values of any other columns, the target included. The rest are summed out.

        Returns:
            The probability of each value. Bins go by their names, and the null level by None.
        """
        return self._questions_for("query").query(column, evidence)

    def sample(self, rows: int, seed: int | None = None) -> pl.DataFrame:
        """Synthetic rows, drawn from a true network. The same `seed` gives the same rows.

        Returns:
            A Polars frame with the model's columns but free text, and then the target.
        """
        from .networks.sampling import sample

        return sample(self.trained, rows, seed)

    def impute(self, data: Any, max_unseen: float = 0.5, **options: Unpack[SourceKeywords]) -> Any:
        """Fill each missing cell with its likeliest value given its row. It needs a true network.

        Args:
            data: Rows with the model's columns. The target is used and filled if it is there.
            max_unseen: Raise if a larger share of a column is values never seen in training.

        Returns:
            A copy of the same type as a frame that was given, and otherwise a Polars frame.
            Observed cells and other columns are as they were.
        """
        from .networks.imputing import impute

        return impute(self._predictor, data, options, max_unseen)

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
        """A new model that has also learned from these rows. This one does not change.

        A single row of known values is only checked now, and learned when the model is next used.
        """
        trained, waiting = self._learned
        row = None if options else familiar_row(trained, data)
        if row is not None:
            if len(waiting) < MOST_WAITING:
                return Classifier(trained, (*waiting, row))
            return Classifier(self.trained, (row,))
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

    def _named(self, arcs: Iterable[tuple[int, int]]) -> list[tuple[str, str]]:
        names = self.trained.model.schema.names
        return [(names[parent], names[child]) for parent, child in arcs]

    def _questions_for(self, action: str) -> Questions:
        from .networks.questions import require_true_network

        require_true_network(self.trained, action)
        return self._questions

    @cached_property
    def _questions(self) -> Questions:
        from .networks.questions import Questions

        return Questions(self._predictor)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trained)

    @cached_property
    def _labels(self) -> list[Any]:
        return list(self._predictor.labels.to_pylist())
