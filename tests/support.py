"""Data and helpers that the tests share."""

import json
import os
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from tan_core.kinds import kinds_that_read
from tan_core.neighbours import known_pairs, linked_pairs
from tan_pipelines.cli import main

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("TAN_SHARED", ROOT.parent / "shared"))
TAN = [sys.executable, "-m", "tan_pipelines"]
TEXTBOOK = {"estimator": "laplace", "edges": "cmi", "root_by": "first"}


def applies(setting, kind):
    readers = kinds_that_read(setting)
    return not readers or kind in readers


def missing(reason):
    """Skip, unless this is CI, which must run everything that it can install."""
    (pytest.fail if os.environ.get("TAN_REQUIRE_SERVICES") else pytest.skip)(reason)


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in {SHARED}; set TAN_SHARED to the reference data")
    return SHARED / name


def split(name):
    """The training and test rows of a reference set."""
    rows = pl.read_parquet(shared(f"data/{name}.parquet"))
    is_test = pl.int_range(pl.len()) % 5 == 0
    return rows.filter(~is_test), rows.filter(is_test)


def cli(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def cli_json(*arguments, status=0):
    return json.loads(cli(*arguments, "--json", status=status).stdout)


def refused(*arguments):
    """The one-line error of a command that must exit 2."""
    message = cli(*arguments, status=2).stderr
    assert message.startswith("error: ") and message.count("\n") == 1, message
    return message


def process(*arguments, status=0, **options):
    done = subprocess.run([*TAN, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def churn(rows=1500, seed=0):
    """Mixed types and nulls, with a label that depends on an interaction."""
    random = np.random.default_rng(seed)
    plan = random.choice(["basic", "plus", "pro"], rows)
    region = random.choice(["north", "south", "east", "west"], rows)
    tenure = random.integers(0, 60, rows)
    spend = (random.gamma(4, 10, rows) + 20 * (plan == "pro")).round(2)
    odds = 1.5 * ((plan == "basic") ^ (region == "south")) - tenure / 20 + spend / 100
    frame = pl.DataFrame(
        {
            "id": np.arange(rows) + seed * 10**6,
            "plan": plan,
            "region": region,
            "tenure": tenure,
            "spend": spend,
            "joined": np.datetime64("2020-01-01") + random.integers(0, 900, rows),
            "churned": np.where(random.random(rows) < 1 / (1 + np.exp(-odds)), "yes", "no"),
        }
    )
    hidden = {name: pl.Series(random.random(rows) < 0.05) for name in ("region", "spend")}
    return frame.with_columns(
        pl.when(~mask).then(name).alias(name) for name, mask in hidden.items()
    )


def chained(rows=800, attributes=5, classes=3, seed=0):
    """Categorical attributes, each a noisy function of the class and the two before it."""
    random = np.random.default_rng(seed)
    label = random.integers(0, classes, rows)
    columns, last, before = {}, label, label
    for position in range(attributes):
        levels = 2 + position % 3
        rule = random.integers(0, levels, (classes, 9, 9))
        noise = random.random(rows) < 0.3
        own = np.where(noise, random.integers(0, levels, rows), rule[label, last % 9, before % 9])
        columns[f"a{position}"], last, before = [f"v{level}" for level in own], own, last
    return pl.DataFrame(columns | {"y": [f"c{k}" for k in label]})


def with_unseen(frame, columns, share=0.3, seed=0):
    random = np.random.default_rng(seed)
    return frame.with_columns(
        pl.when(pl.Series(random.random(len(frame)) < share))
        .then(pl.lit("never"))
        .otherwise(name)
        .alias(name)
        for name in columns
    )


def guessed(model, attribute, seen):
    """The chance of each level of an unobserved attribute, by Bayes' rule on its neighbours."""
    chances = model.level_counts[attribute].copy()
    pairs = known_pairs(model.counts, model.used)
    for pair in linked_pairs(pairs):
        other = sum(pair) - attribute
        if attribute in pair and other in seen:
            table = pairs[pair] if attribute == pair[0] else pairs[pair].T
            margin = (table[:, seen[other]].sum() + 1) / (table.sum() + table.shape[1])
            chances *= (table[:, seen[other]] + margin) / (table.sum(axis=1) + 1)
    return chances / chances.sum()


def enumerated(classifier, row):
    """One row's posterior from the probability tables, trying every unobserved value."""
    model = classifier.trained.model
    variables, classes = model.schema.variables, range(model.schema.target.size)
    seen = {
        a: v.values.index(row[v.name]) for a, v in enumerate(variables) if row[v.name] in v.values
    }
    hidden = [a for a in model.used if a not in seen]

    def value(component, levels):
        total = np.exp(component.intercepts[levels[-1]])
        for factor in component.factors:
            cell = tuple(levels[node] for node in factor.table.conditional.nodes)
            base = factor.table.base.probabilities[cell[:-2] + cell[-1:]] if factor.is_term else 1
            total *= (factor.table.probabilities[cell] / base) ** factor.weight
        return total

    def joint(component, label):
        guesses = list(product(*(range(variables[a].size) for a in hidden)))
        values = [
            value(component, seen | dict(zip(hidden, guess, strict=True)) | {-1: label})
            for guess in guesses
        ]
        if not model.is_weighted:
            return sum(values)
        weights = [
            np.prod([chances[a][level] for a, level in zip(hidden, guess, strict=True)])
            for guess in guesses
        ]
        return np.exp(np.dot(weights, np.log(values)))

    chances = {a: guessed(model, a, seen) for a in hidden if model.is_weighted}
    logs = []
    for member in model.members:
        gated = [
            c for c in member if c.super_parent in seen and c.open_levels[seen[c.super_parent]]
        ]
        parts = gated or [c for c in member if c.super_parent is None]
        logs.append(
            np.log([sum(joint(c, k) for c in parts if c.label in (None, k)) for k in classes])
        )
    posterior = np.exp(np.mean(logs, axis=0))
    return posterior / posterior.sum()


def assert_close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(np.asarray(actual), np.asarray(expected), rtol=0, atol=tolerance)


def contents(classifier):
    """Everything that a model holds but its name and provenance."""
    from tan_pipelines.registry.save import to_files

    tables = to_files(classifier.trained)
    return {name: table.to_pydict() for name, table in tables.items() if name != "model"}


def write_partitions(folder, frames, column="month"):
    for value, frame in frames.items():
        (folder / f"{column}={value}").mkdir(parents=True, exist_ok=True)
        frame.write_parquet(folder / f"{column}={value}" / "part.parquet")
    return folder


def read_scores(folder):
    return pl.read_parquet(folder, hive_partitioning=False)
