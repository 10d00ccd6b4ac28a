"""Writes the demo's DuckDB warehouse: six months of labelled customers, three days to score, and
the outcomes that have since arrived for most of those."""

from __future__ import annotations

import sys
from datetime import date

import duckdb
import numpy as np
import polars as pl


def customers(count: int, seed: int) -> pl.DataFrame:
    """Made-up customers, who leave more often on monthly contracts and after calling support."""
    random = np.random.default_rng(seed)
    tenure = random.integers(1, 72, count)
    is_long = random.random(count) < tenure / 90
    contract = np.where(is_long, random.choice(["one year", "two years"], count), "monthly")
    internet = random.choice(["fibre", "DSL", "none"], count, p=[0.45, 0.4, 0.15])
    bill = 20 + 30 * (internet == "DSL") + 55 * (internet == "fibre") + random.gamma(3, 5, count)
    calls = random.poisson(0.6 + (internet == "fibre"))
    pays_by_debit = random.random(count) < 0.3 + 0.4 * is_long
    odds = -2.6 + 1.3 * ~is_long + 1.1 * (tenure <= 6) + 0.5 * calls * ~is_long + (bill - 65) / 50
    return pl.DataFrame(
        {
            "customer_id": np.arange(count) + seed * count,
            "tenure": tenure,
            "contract": contract,
            "internet": internet,
            "monthly_bill": bill.round(2),
            "support_calls": calls,
            "payment": np.where(
                pays_by_debit, "direct debit", random.choice(["card", "cheque"], count)
            ),
            "age": pl.Series(random.integers(18, 85, count)).scatter(np.arange(0, count, 17), None),
            "churned": np.where(
                random.logistic(size=count) < odds - 0.5 * pays_by_debit, "yes", "no"
            ),
        }
    )


def main(path: str) -> None:
    """Make or replace the three tables."""
    months = [customers(20_000, m).with_columns(month=date(2026, m, 1)) for m in range(1, 7)]
    days = [customers(20_000, 6 + d).with_columns(day=date(2026, 7, d)) for d in range(1, 4)]
    arrived = [days[0], days[1], days[2].head(5000)]
    tables = {
        "history": pl.concat(months),
        "active": pl.concat(days).drop("churned"),
        "outcomes": pl.concat(arrived).select("customer_id", "churned"),
    }
    with duckdb.connect(path, config={"autoinstall_known_extensions": False}) as connection:
        for name, rows in tables.items():
            connection.register("generated", rows)
            connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM generated")


if __name__ == "__main__":
    main(sys.argv[1])
