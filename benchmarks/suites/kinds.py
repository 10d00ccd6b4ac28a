"""Every kind compared: 10-fold accuracy on six sets, and log loss by estimator on all."""

from __future__ import annotations

import numpy as np

import tan_pipelines as tan

from ..harness import Bench, show
from .accuracy import TEXT_SETS, split

KINDS = ["nb", "tan", "spode", "aode", "kdb", "multinet", "bn"]
# Error rates of TAN and AODE in Zaidi, Cerquides, Carman and Webb (JMLR 2013): 2-fold, MDL bins.
PUBLISHED = {
    "vote": (0.065, 0.056),
    "mushroom": (0.0004, 0.0003),
    "chess": (0.077, 0.092),
    "car": (0.081, 0.107),
    "letter": (0.151, 0.103),
    "adult": (0.139, 0.149),
}


def run(bench: Bench) -> None:
    files = [bench.data / f"{name}.parquet" for name in PUBLISHED]
    if not all(file.exists() for file in files):
        print(f"\nThe real sets are not in {bench.data}.")
        return
    rows = []
    textbook = {"kinds": KINDS, "estimator": "laplace", "binning": "mdl"}
    settings = {
        "laplace, MDL bins": textbook,
        "the same with alpha 0.1": textbook | {"kinds": ["aode"], "alpha": 0.1},
        "defaults": {"kinds": [*KINDS, "grown"]},
    }
    for label, options in settings.items():
        for results in zip(
            *(tan.evaluate(file, "class", **options)["results"] for file in files), strict=True
        ):
            rows.append(
                [results[0]["name"], label, *(f"{each['accuracy']:.4f}" for each in results)]
            )
    for position, kind in enumerate(("tan", "aode")):
        rows.append(
            [
                kind,
                "published, 2-fold",
                *(f"{1 - errors[position]:.4f}" for errors in PUBLISHED.values()),
            ]
        )
    show("10-fold accuracy", ["kind", "settings", *PUBLISHED], rows)

    sets = [
        split(file) for file in sorted(bench.data.glob("*.parquet")) if file.stem not in TEXT_SETS
    ]

    def loss(**options: object) -> str:
        """The last fifth of the training rows validates, so that test rows decide no default."""
        cuts = ((train[: -(len(train) // 5)], train[-(len(train) // 5) :]) for train, _ in sets)
        losses = [tan.fit(a, "class", **options).evaluate(b)["log_loss"] for a, b in cuts]
        return f"{np.mean(losses):.3f}"

    estimators = ("laplace", "backoff", "weighted")
    title = "Mean log loss on validation rows"
    show(
        f"{title}, by estimator",
        ["kind", *estimators],
        ([k, *(loss(kind=k, estimator=e) for e in estimators)] for k in KINDS),
    )
    choices = [("edges", score) for score in ("loo", "cmi", "aic", "bic")]
    choices += [("binning", method) for method in ("mdl+quantile", "quantile", "mdl", "width")]
    show(
        f"{title}, weighted tan",
        ["setting", "log loss"],
        ([f"{k} {v}", loss(**{k: v})] for k, v in choices),
    )
