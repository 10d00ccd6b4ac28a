"""Other tools on the same tables, each given its fastest input form outside the timing."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import polars as pl

from .cases import as_factors
from .worker import Steps


def unordered(frame: pl.DataFrame) -> Any:
    """As pandas. LightGBM would take ordered categories, which enums become, for numbers."""
    converted = frame.to_pandas()
    return converted.assign(
        **{n: c.cat.as_unordered() for n, c in converted.select_dtypes("category").items()}
    )


def polars_read(path: str) -> Steps:
    yield "read", lambda: pl.read_parquet(path)


def plain_group_bys(path: str) -> Steps:
    """Only the pair tables of TAN, one DuckDB group-by each, from a loaded table of codes."""
    from tan_pipelines.runtime.engine import connect

    codes = as_factors(path).select(pl.all().to_physical())
    connection = connect()
    connection.from_arrow(codes.to_arrow()).create("codes")
    pairs = combinations(codes.columns[:-1], 2)
    sql = " UNION ALL ".join(
        f"SELECT {i}, {a}, {b}, y, count(*) FROM codes GROUP BY ALL"
        for i, (a, b) in enumerate(pairs)
    )
    yield "fit", lambda: connection.sql(sql).to_arrow_table()


def scikit_learn(path: str) -> Steps:
    """Naive Bayes: scikit-learn has no TAN."""
    from sklearn.naive_bayes import CategoricalNB

    codes = as_factors(path).select(pl.all().to_physical())
    X, y, model = codes.drop("y").to_numpy(), codes["y"].to_numpy(), CategoricalNB()
    yield "fit", lambda: model.fit(X, y)
    yield "score", lambda: model.predict_proba(X)


def lightgbm(path: str) -> Steps:
    from lightgbm import LGBMClassifier

    X, model = (
        unordered(as_factors(path)),
        LGBMClassifier(verbose=-1, n_jobs=pl.thread_pool_size()),
    )
    y = X.pop("y")
    yield "fit", lambda: model.fit(X, y)
    yield "score", lambda: model.predict_proba(X)


def pgmpy(path: str) -> Steps:
    from pgmpy.estimators import TreeSearch
    from pgmpy.models import DiscreteBayesianNetwork

    frame = unordered(as_factors(path))

    def fit() -> None:
        tree = TreeSearch(frame, root_node="x0").estimate(
            "tan", class_node="y", show_progress=False
        )
        DiscreteBayesianNetwork(tree.edges()).fit(frame)

    yield "fit", fit


def count_vectorizer(path: str) -> Steps:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    frame, model = pl.read_parquet(path), make_pipeline(CountVectorizer(), MultinomialNB())
    texts, y = frame["text"].to_list(), frame["y"].to_numpy()
    yield "fit", lambda: model.fit(texts, y)
    yield "score", lambda: model.predict_proba(texts)
