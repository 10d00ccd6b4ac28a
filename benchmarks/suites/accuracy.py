"""Log loss on the fixed split of the real sets, beside LightGBM and logistic regression."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import tan_pipelines as tan
from tan_core.metrics import Metrics

from ..harness import TARGET_HEADER, Bench, installed, show, target
from ..peers import unordered

TEXT_SETS = {"sms_spam": 0.98, "waimai_zh": 0.88}
Scores = dict[str, float]


def split(file: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    rows, is_test = (
        pl.read_parquet(file).drop("customerID", strict=False),
        pl.int_range(pl.len()) % 5 == 0,
    )
    return rows.filter(~is_test), rows.filter(is_test)


def lightgbm(train: pl.DataFrame, test: pl.DataFrame) -> Scores:
    from lightgbm import LGBMClassifier

    both = (
        pl.concat([train, test]).drop("class").with_columns(pl.selectors.temporal().to_physical())
    )
    known = (
        pl.col(n).cast(pl.Enum(train[n].drop_nulls().unique().sort()), strict=False)
        for n, t in both.schema.items()
        if t == pl.String
    )
    X = unordered(both.with_columns(known))
    model = LGBMClassifier(verbose=-1, n_jobs=1).fit(X[: len(train)], train["class"])
    return _scores(model.predict_proba(X[len(train) :]), model.classes_, test)


def logistic(train: pl.DataFrame, test: pl.DataFrame) -> Scores:
    """On one-hot columns, with numbers cut at their deciles and null a level."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder

    columns = []
    for column in pl.concat([train, test]).drop("class"):
        if column.dtype != pl.String:
            values = column.to_physical().cast(pl.Float64).to_numpy()
            cuts = np.unique(np.nanquantile(values[: len(train)], np.arange(1, 10) / 10))
            column = pl.Series(np.where(np.isnan(values), -1, np.searchsorted(cuts, values)))
        columns.append(column.cast(pl.String).fill_null("").to_numpy())
    levels = np.column_stack(columns)
    X = OneHotEncoder(handle_unknown="ignore").fit(levels[: len(train)]).transform(levels)
    model = LogisticRegression(max_iter=500).fit(X[: len(train)], train["class"])
    return _scores(model.predict_proba(X[len(train) :]), model.classes_, test)


def _scores(probabilities: np.ndarray, classes: np.ndarray, test: pl.DataFrame) -> Scores:
    metrics = Metrics(len(classes), 1 if len(classes) == 2 else None)
    labels = np.searchsorted(classes, test["class"].to_numpy())
    metrics.add(probabilities.T.copy(), probabilities.argmax(axis=1), labels)
    return {name: value or 0.0 for name, value in metrics.summary().items()}


def _ours(**options: object) -> Callable[[pl.DataFrame, pl.DataFrame], Scores]:
    return lambda train, test: tan.fit(train, "class", **options).evaluate(test)


def run(bench: Bench) -> None:
    files = [file for file in sorted(bench.data.glob("*.parquet")) if file.stem not in TEXT_SETS]
    if not files:
        print(f"\nThere are no real sets in {bench.data}.")
        return
    models = {
        "textbook": _ours(estimator="laplace", bins=5, root_by="first"),
        "tan": _ours(),
        "grown": _ours(kind="grown"),
    }
    models |= {
        name: model
        for name, model, module in (
            ("LightGBM", lightgbm, "lightgbm"),
            ("logistic", logistic, "sklearn"),
        )
        if installed(module)
    }
    results = {
        file.stem: {name: model(*split(file)) for name, model in models.items()} for file in files
    }

    def mean(name: str, metric: str) -> float:
        return float(np.mean([each[name][metric] for each in results.values()]))

    rows = []
    for name, each in results.items():
        least = min(scores["log_loss"] for scores in each.values())
        cells = (
            (f"{s['log_loss']:.3f}", s["log_loss"] == least, s["calibration_error"])
            for s in each.values()
        )
        rows.append(
            [
                name,
                *(f"{'**' * best}{loss}{'**' * best} ({error:.3f})" for loss, best, error in cells),
            ]
        )
    rows.append(
        [
            "**mean**",
            *(f"{mean(n, 'log_loss'):.3f} ({mean(n, 'calibration_error'):.3f})" for n in models),
        ]
    )
    rows.append(["mean accuracy", *(f"{mean(name, 'accuracy'):.3f}" for name in models)])
    show("Log loss (calibration error) on the fixed split", ["set", *models], rows)
    targets = [target("default tan, mean log loss", mean("tan", "log_loss"), "at most", 0.26, "")]
    if "LightGBM" in models:
        wins = sum(
            each["grown"]["log_loss"] < each["LightGBM"]["log_loss"] for each in results.values()
        )
        targets.append(
            target(
                "grown, mean log loss against LightGBM's",
                mean("grown", "log_loss"),
                "at most",
                round(mean("LightGBM", "log_loss"), 3),
                "",
            )
        )
        targets.append(
            target("grown, sets with lower log loss than LightGBM", wins, "at least", 12, "")
        )
    for name, floor in TEXT_SETS.items():
        train, test = split(bench.data / f"{name}.parquet")
        accuracy = _ours(text=train.drop("class").columns)(train, test)["accuracy"]
        targets.append(target(f"accuracy on {name}", accuracy, "at least", floor, ""))
    show("Accuracy targets", TARGET_HEADER, targets)
