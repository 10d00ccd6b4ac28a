"""Log loss on the fixed split of the real sets, beside boosting and logistic regression."""

from __future__ import annotations

from collections.abc import Callable
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

import tan_pipelines as tan
from tan_core.metrics import Metrics

from ..harness import TARGET_HEADER, Bench, installed, show, target
from ..peers import unordered

TEXT_SETS = {"sms_spam": 0.98, "waimai_zh": 0.88}
# These take minutes, so their figures come with the reference data.
RECORDED = {"lightgbm_stopped": "LightGBM, stopped", "catboost": "CatBoost"}
LAST_QUARTER = date(2013, 10, 1)
CALENDAR = ["month", "day", "weekday", "sched_dep_time", "sched_arr_time"]  # they repeat time_hour
Scores = dict[str, float]
Results = dict[str, dict[str, Scores]]  # by set and model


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
    if installed("lightgbm"):
        models["LightGBM"] = lightgbm
    if installed("sklearn"):
        models["logistic"] = logistic
    results = {}
    for file in files:
        train, test = split(file)
        results[file.stem] = {name: model(train, test) for name, model in models.items()}
    for row in pl.read_csv(bench.data / "anchors.csv").iter_rows(named=True):
        results[row["dataset"]][RECORDED[row["model"]]] = row
    _show_losses(results, [*models, *RECORDED.values()])
    show("Accuracy targets", TARGET_HEADER, _targets(bench, results))


def _mean(results: Results, model: str, metric: str) -> float | None:
    """None unless every set has the figure."""
    values = [each.get(model, {}).get(metric) for each in results.values()]
    return None if None in values else float(np.mean(values))


def _show_losses(results: Results, models: list[str]) -> None:
    rows = []
    for name, each in results.items():
        least = min(scores["log_loss"] for scores in each.values())
        cells = []
        for model in models:
            loss = each.get(model, {}).get("log_loss")
            cells.append(f"**{_figure(loss)}**" if loss == least else _figure(loss))
        rows.append([name, *cells])
    rows.append(["**mean**", *(_figure(_mean(results, m, "log_loss")) for m in models)])
    common = {name: each for name, each in results.items() if "CatBoost" in each}
    title = f"mean of CatBoost's {len(common)} sets"
    rows.append([title, *(_figure(_mean(common, model, "log_loss")) for model in models)])
    for metric in ("accuracy", "calibration_error"):
        title = f"mean {metric.replace('_', ' ')}"
        rows.append([title, *(_figure(_mean(results, model, metric)) for model in models)])
    show("Log loss on the fixed split", ["set", *models], rows)


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _targets(bench: Bench, results: Results) -> list[list[str]]:
    wins = 0
    for each in results.values():
        wins += each["grown"]["log_loss"] < each["LightGBM, stopped"]["log_loss"]
    targets = [
        target("default, mean log loss", _mean(results, "tan", "log_loss"), "at most", 0.24, ""),
        target("grown, mean log loss", _mean(results, "grown", "log_loss"), "at most", 0.192, ""),
        target("grown, sets below early-stopped LightGBM", wins, "at least", 12, ""),
    ]
    flights = pl.read_parquet(bench.data / "flights.parquet")
    is_past = flights["flight_date"] < LAST_QUARTER
    for name, left_out in (("all columns", []), ("without its calendar columns", CALENDAR)):
        rows = flights.drop(left_out)
        auc = _ours()(rows.filter(is_past), rows.filter(~is_past))["auc"]
        targets.append(target(f"AUC on later flights, {name}", auc, "at least", 0.61, ""))
    for name, floor in TEXT_SETS.items():
        train, test = split(bench.data / f"{name}.parquet")
        accuracy = _ours(text=train.drop("class").columns)(train, test)["accuracy"]
        targets.append(target(f"accuracy on {name}", accuracy, "at least", floor, ""))
    return targets
