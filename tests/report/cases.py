"""Reports that are hard to lay out. Each function writes one into a folder and gives its path."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from click.testing import CliRunner

import tan_pipelines as tan
from tan_core.errors import TanError
from tan_pipelines.cli.reporting import report
from tests.support import churn

LONG = "average_monthly_revolving_balance_utilisation_over_the_trailing_twelve_months"
CHINESE = "过去十二个月内客户平均每月循环信用额度使用率及其变化趋势的综合评估指标"
FIRST_DAY = date(2026, 5, 1)
DAYS = 110
SHIFTED_DAY = "year=2026/month=05/day=04"  # so old that only a report of all partitions has it


def write(folder, *flags):
    """Run `tan report` on the folder's model. Errors are raised, not turned into a status."""
    arguments = ["--model", folder / "m", "--out", folder / "r.html", *flags]
    result = CliRunner().invoke(report, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise TanError(result.output)
    return folder / "r.html"


def frauds(rows, frauds, seed):
    """So weak a signal that no row is likelier to be a fraud than not."""
    random = np.random.default_rng(seed)
    is_fraud = np.arange(rows) < frauds
    return pl.DataFrame(
        {
            "payment": np.arange(rows) + 7000 + seed * 10**6,
            "amount": (random.lognormal(3 + 0.7 * is_fraud, 1)).round(2),
            "channel": np.where(random.random(rows) < 0.3 + 0.3 * is_fraud, "web", "shop"),
            "hour": random.integers(0, 24, rows),
            "fraud": np.where(is_fraud, "yes", "no"),
        }
    )


def rare_fraud(folder):
    frauds(8000, 180, 0).write_parquet(folder / "train.parquet")
    frauds(913, 21, 1).write_parquet(folder / "test.parquet")
    tan.train(folder / "train.parquet", "fraud", folder / "m", key="payment", where="amount > 1")
    return write(folder, "--source", folder / "test.parquet")


def many_classes(folder):
    random = np.random.default_rng(0)
    labels = random.integers(0, 19, 4000)
    columns = {f"sign {i}": (labels // (i + 1) + random.poisson(0.4, 4000)) % 4 for i in range(8)}
    names = [f"diaporthe-pod-and-stem-blight-of-kind-{label:02}" for label in labels]
    tan.train(pl.DataFrame(columns | {"disease": names}), "disease", folder / "m", holdout=0.3)
    return write(folder)


def long_names(folder):
    frame = churn().with_columns(
        pl.col("plan").replace({"basic": LONG.upper(), "pro": CHINESE[::-1]}),
        pl.col("churned").replace(
            {"yes": "客户在观察期结束之前已经主动注销了全部账户", "no": "x" * 70}
        ),
        note=pl.when(pl.col("churned") == "yes").then(pl.lit("too slow")).otherwise(pl.lit("fine")),
    )
    frame.rename({"spend": LONG, "tenure": CHINESE}).write_parquet(folder / "t.parquet")
    tan.train(folder / "t.parquet", "churned", folder / "m", key="id", text="note", min_auc=0.5)
    tan.score(folder / "t.parquet", folder / "m", folder / "s")
    return write(folder, "--scores", folder / "s")


def in_production(folder):
    tan.train(churn(6000), "churned", folder / "m", key="id", min_auc=0.7)
    for number in range(DAYS):
        day = folder / "in" / f"{FIRST_DAY + timedelta(number):year=%Y/month=%m/day=%d}"
        rows = churn(150, seed=number + 1)
        if str(day).endswith(SHIFTED_DAY):
            rows = rows.with_columns(pl.col("spend") * 5)
        day.mkdir(parents=True)
        rows.write_parquet(day / "part.parquet")
    tan.score(folder / "in", folder / "m", folder / "s")
    tan.monitor(folder / "in", "churned", folder / "s")
    return write(folder, "--scores", folder / "s")
