"""A trained model as users hold it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
import pyarrow as pa

from tan_core import graph
from tan_core.errors import TanError
from tan_core.schema import Floats

from .config.reading import ReadSettings
from .data.columns import canonical_text, match_columns, no_such_column
from .data.encoding import encode_value
from .data.scratch import Scratch
from .data.sources.base import Batch
from .data.sources.opening import open_source
from .data.threads import in_order
from .steps.monitoring import refuse_mostly_unseen
from .steps.overview import overview
from .steps.predict import Encoded, Predictor
from .steps.reasons import Reasons
from .steps.summaries import model_summary
from .store.registry import Registry
from .store.trained import Trained

if TYPE_CHECKING:
    import polars as pl

Result = TypeVar("Result")


class Classifier:
    """Immutable, so threads can share one. `data` is a frame, a path or a database, and `reading`
    takes the flags that say how to read it, such as `table` or `encoding`."""

    def __init__(self, trained: Trained) -> None:
        self.trained = trained

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier, (replace(self.trained, evidence_or_loader=self.trained.evidence),)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trained)

    @property
    def version(self) -> str:
        return self.trained.version

    @property
    def classes(self) -> list[Any]:
        """In the order of the `p_` columns."""
        return list(self._labels)

    @cached_property
    def _labels(self) -> list[Any]:
        return self._predictor.labels.to_pylist()

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The (parent, child) arcs between attributes."""
        names = self.trained.model.schema.names
        return [(names[parent], names[child]) for parent, child in self.trained.model.edges]

    def summary(self) -> dict[str, Any]:
        return overview(self.trained)

    def predict_proba(self, data: Any, max_unseen: float = 0.5, **reading: Any) -> pl.DataFrame:
        """One `p_<class>` column for each class."""
        names = self._predictor.probability_names

        def columns(_: Encoded, probabilities: Floats) -> pa.Table:
            return pa.table(list(probabilities), names)

        empty = pa.schema(dict.fromkeys(names, pa.float64())).empty_table()
        return _frame([empty, *self._each_batch(data, columns, max_unseen, reading)])

    def predict(self, data: Any, max_unseen: float = 0.5, **reading: Any) -> pl.Series:
        """The class of each row, under the model's threshold or costs if it has any."""
        import polars as pl

        decide = self._predictor.scorer.decide
        chosen = self._each_batch(data, lambda _, p: decide(p), max_unseen, reading)
        labels = pl.Series("prediction", self._predictor.labels)
        return labels.gather(np.concatenate([np.zeros(0, np.uint32), *chosen]))

    def predict_one(self, row: Mapping[str, Any]) -> dict[Any, float]:
        """One row's probability for each class."""
        predictor, model = self._predictor, self.trained.model
        try:
            values = [row[name] for name in predictor.columns]
        except KeyError:
            found = match_columns(predictor.columns, list(row))
            for name in (name for name in predictor.columns if name not in found):
                raise no_such_column(name, list(row), "the row") from None
            values = [row[found[name]] for name in predictor.columns]
        codes = [0] * len(model.schema.variables)
        for attribute, variable, value in zip(
            model.used, predictor.variables, values, strict=False
        ):
            codes[attribute] = encode_value(variable, value)
        texts = [
            pa.array([canonical_text(text)], pa.string()) for text in values[len(model.used) :]
        ]
        column = np.array(codes, predictor.scorer.sizes.dtype)[:, None]
        found_here = predictor.scorer.probabilities(column, predictor.tokens(texts))
        return dict(zip(self._labels, found_here[:, 0].tolist(), strict=True))

    def explain(self, data: Any, toward: Any = None, **reading: Any) -> pl.DataFrame:
        """Each row's contributions, which add up to its `score`: the log odds of the class
        `toward` (by default the prediction) `against` the likeliest other."""
        reasons = Reasons(self._predictor, canonical_text(toward))
        rows = (
            [data]
            if isinstance(data, Mapping) and not any(isinstance(v, list) for v in data.values())
            else data
        )
        tables, start = [], 0
        for encoded, probabilities in self._each_batch(rows, lambda *both: both, 1.0, reading):
            tables.append(reasons.long_form(encoded, probabilities, start))
            start += probabilities.shape[1]
        if not tables:
            raise TanError("there are no rows to explain")
        return _frame(tables)

    def explain_one(self, row: Mapping[str, Any], toward: Any = None) -> dict[str, Any]:
        """One row's contributions, strongest first, with the training counts behind each."""
        (encoded,) = self._each_batch([row], lambda encoded, _: encoded, 1.0, {})
        return Reasons(self._predictor, canonical_text(toward)).one_row(encoded, 0)

    def evaluate(self, data: Any, **reading: Any) -> dict[str, Any]:
        """Metrics on labelled rows."""
        from .steps.evaluate import evaluate_model

        return evaluate_model(self.trained, ReadSettings.parse(reading), data)["results"][0]

    def update(self, data: Any, **reading: Any) -> Classifier:
        """A new model that has also learned from these rows. This one does not change."""
        from .steps.update import update

        with open_source(ReadSettings.parse(reading), data, self._predictor.columns) as source:
            return Classifier(update(self.trained, source))

    def save(self, folder: str | os.PathLike[str]) -> str:
        """Audit the model, make it the folder's current version, and return that version."""
        from .steps.train import save

        return save(self.trained, Registry(folder)).version

    def export(self, format: str = "sql", **options: Any) -> str:
        """As `sql` (with `table` and `dialect`), `xmlbif` or `dot`."""
        from .export.formats import export

        return export(self.trained, format, **options)

    def report(self, out: str | os.PathLike[str], data: Any = None, **reading: Any) -> None:
        """Write the HTML report. `data` is labelled rows that the model did not train on."""
        from .steps.report import write_report

        write_report(self.trained, os.fspath(out), data, ReadSettings.parse(reading))

    def markov_blanket(self, column: str | None = None) -> list[str]:
        """The columns that shield one column, by default the target, from all the others."""
        schema = self.trained.model.schema
        blanket = graph.markov_blanket(
            self.trained.model.parents, schema.node(column or schema.target.name)
        )
        return sorted(schema.variable(node).name for node in blanket)

    def d_separated(self, first: str, second: str, given: Iterable[str] = ()) -> bool:
        """Whether the model's graph makes two columns independent, given others."""
        node = self.trained.model.schema.node
        known = [node(name) for name in ([given] if isinstance(given, str) else given)]
        return graph.d_separated(self.trained.model.parents, node(first), node(second), known)

    def __repr__(self) -> str:
        return model_summary(self.summary())

    def _repr_html_(self) -> str:
        from .export.notebook import notebook_html

        return notebook_html(self.trained, repr(self))

    def _each_batch(
        self,
        data: Any,
        convert: Callable[[Encoded, Floats], Result],
        max_unseen: float,
        reading: Mapping[str, Any],
    ) -> Iterator[Result]:
        predictor = self._predictor

        def work(batch: Batch) -> tuple[Encoded, Result]:
            encoded = predictor.encode(batch())
            return encoded, convert(encoded, predictor.probabilities(encoded))

        rows, unseen = 0, np.zeros(len(self.trained.model.schema.variables), np.int64)
        with open_source(ReadSettings.parse(reading), data, predictor.columns) as source:
            for encoded, result in in_order(work, source.batches(predictor.request(Scratch()))):
                rows, unseen = rows + encoded.codes.shape[1], unseen + encoded.unseen
                yield result
            in_paths = {name for part in source.parts for name in part.values}
        refuse_mostly_unseen(self.trained, unseen, rows, max_unseen, in_paths)


def _frame(tables: list[pa.Table]) -> pl.DataFrame:
    import polars as pl

    return cast(pl.DataFrame, pl.from_arrow(pa.concat_tables(tables), rechunk=False))
