"""Gaussian columns, against scikit-learn and against the joint covariance."""

import pickle
from itertools import product

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from scipy.stats import multivariate_normal
from sklearn.datasets import load_iris, load_wine
from sklearn.naive_bayes import GaussianNB

import tan_pipelines as tan
from tan_core import elimination
from tan_core.continuous import moments, scoring
from tan_core.errors import TanError
from tests.audit.prompts import dialect_of, run_script
from tests.audit.test_script import failing, fresh_schema
from tests.engines import by_name
from tests.export.test_sql import assert_same_scores
from tests.support import assert_close, churn, cli, cli_json, with_unseen, write_partitions

GAUSSIAN = {"binning": "gaussian"}
UNSMOOTHED = {"binning": "gaussian", "alpha": 1e-13}
NUMBERS = list("abcdef")


def mixed(rows=600, seed=0, classes=3):
    """The tree u - v - w, with u > a > b > (c, d), and w > e, and v > f."""
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, rows)
    u = (y + (random.random(rows) < 0.4) * random.integers(1, 3, rows)) % 3
    v = (u + (random.random(rows) < 0.25)) % 2
    w = (v + y + (random.random(rows) < 0.25)) % 3
    noise = random.normal(size=(6, rows))
    a = 2 * u + y / 2 + noise[0] * (1 + u / 2)
    b = a * (1 - y / 4) + 2 * noise[1]
    numbers = [
        a,
        b,
        b / 2 + y + noise[2],
        noise[3] * (1 + y) - b,
        2 * w + noise[4],
        2 * v + noise[5],
    ]
    levels = {"u": u, "v": v, "w": w, "y": y}
    columns = {name: [f"{name}{code}" for code in codes] for name, codes in levels.items()}
    # On a grid that is still exact when 1e9 is added.
    return pl.DataFrame(
        columns | dict(zip(NUMBERS, np.round(np.array(numbers) * 1024) / 1024, strict=True))
    )


def with_nulls(frame, share=0.3, seed=0):
    random = np.random.default_rng(seed)
    return frame.with_columns(
        pl.when(pl.Series(random.random(len(frame)) >= share)).then(name).alias(name)
        for name in NUMBERS
    )


def with_gaps(rows=60, classes=3):
    frame = with_unseen(with_nulls(mixed(rows, 1, classes), 0.4), "uvw", 0.4, seed=1)
    return pl.concat([frame, mixed(4, 2, classes), frame.clear(1)])


def from_covariance(classifier, row):
    """One row's posterior: every setting of the levels, each with its multivariate normal."""
    model = classifier.trained.model
    network = model.continuous
    variables = model.schema.variables
    discrete = [each for each in model.used if each not in network.places]
    tried = []
    for variable in (variables[each] for each in discrete):
        value = row[variable.name]
        tried.append([variable.codes[value]] if value in variable.codes else range(variable.size))
    numbers = np.array([row[variables[each].name] for each in network.places], float)
    seen = ~np.isnan(numbers)
    joint = np.zeros(model.schema.target.size)
    for label, *setting in product(range(len(joint)), *tried):
        levels = dict(zip(discrete, setting, strict=True)) | {-1: label}
        chance = 1.0
        for factor in model.factors():
            chance *= factor.table.probabilities[
                tuple(map(levels.get, factor.table.conditional.nodes))
            ]
        slopes = np.zeros((len(numbers), len(numbers)))
        means, variances, centres = np.zeros((3, len(numbers)))
        for place, node in enumerate(network.nodes):
            cell = levels.get(node.parent, 0), label
            means[place], variances[place] = node.normals.means[cell], node.normals.variances[cell]
            centres[place] = node.centres[label]
            if node.parent in network.places:
                slopes[place, network.places[node.parent]] = node.normals.slopes[cell]
        spread = np.linalg.inv(np.eye(len(numbers)) - slopes)
        covariance = (spread * variances) @ spread.T
        if seen.any():
            normal = multivariate_normal(
                (centres + spread @ means)[seen], covariance[seen][:, seen]
            )
            chance *= normal.pdf(numbers[seen])
        joint[label] += chance
    return joint / joint.sum()


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_naive_bayes_equals_scikit_learn(load):
    numbers, labels = load(return_X_y=True)
    frame = pl.DataFrame(numbers).with_columns(y=labels)
    model = tan.fit(frame, "y", kind="nb", **UNSMOOTHED)
    assert_close(
        model.predict_proba(frame), GaussianNB().fit(numbers, labels).predict_proba(numbers)
    )


def test_weights_equal_scikit_learn():
    frame = mixed().select(*NUMBERS, "y", n=pl.int_range(pl.len()) % 7 / 2 + 0.1)
    model = tan.fit(frame, "y", kind="nb", weight="n", **UNSMOOTHED)
    numbers = frame[NUMBERS].to_numpy()
    theirs = GaussianNB().fit(numbers, frame["y"], sample_weight=frame["n"])
    assert_close(model.predict_proba(frame), theirs.predict_proba(numbers), 1e-8)  # see below
    nodes = sorted(model.trained.model.continuous.nodes, key=lambda node: node.attribute)
    # Its floor under the variances ignores the weights, so only the means can agree to the last.
    assert_close(np.array([node.class_means for node in nodes]).T, theirs.theta_, 1e-12)


def test_two_columns_have_each_class_its_sample_covariance():
    frame = mixed().select("a", "b", "y")
    model = tan.fit(frame, "y", **UNSMOOTHED)
    numbers = frame["a", "b"].to_numpy()
    joint = []
    for label in ("y0", "y1", "y2"):
        own = numbers[frame["y"] == label]
        joint.append(
            len(own) * multivariate_normal(own.mean(0), np.cov(own.T, ddof=0)).pdf(numbers)
        )
    assert_close(model.predict_proba(frame), (joint / np.sum(joint, axis=0)).T, 1e-8)  # the floor
    squares = [np.corrcoef(numbers[frame["y"] == y].T)[0, 1] ** 2 for y in frame["y"]]
    child = model.trained.model.continuous.nodes[1]
    assert_close(child.information, -np.log1p(-np.array(squares)).mean() / 2, 1e-8)


def test_the_tree_is_found():
    edges = set(tan.fit(mixed(3000), "y", **GAUSSIAN).edges)
    assert {("u", "a"), ("a", "b"), ("b", "c"), ("b", "d"), ("w", "e"), ("v", "f")} < edges
    rooted = tan.fit(mixed(3000), "y", root="b", **GAUSSIAN).edges
    assert ("b", "c") in rooted and "b" not in [child for _, child in rooted]
    assert not tan.fit(mixed(), "y", min_cmi=5, **GAUSSIAN).edges


@pytest.mark.parametrize(
    ("classes", "settings"),
    [(3, {}), (2, {"estimator": "laplace"}), (2, {"kind": "nb"}), (3, {"exclude": ["v", "w"]})],
)
def test_posteriors_follow_from_the_joint_covariance(classes, settings, monkeypatch):
    monkeypatch.setattr(scoring, "BLOCK_CELLS", 1)
    model = tan.fit(with_nulls(mixed(classes=classes), 0.1), "y", **GAUSSIAN, **settings)
    frame = with_gaps(classes=classes)
    expected = [from_covariance(model, row) for row in frame.to_dicts()]
    assert_close(model.predict_proba(frame), expected)
    assert_close([list(model.predict_one(row).values()) for row in frame.to_dicts()], expected)
    monkeypatch.setattr(elimination, "WORKING_CELLS", 200)
    assert_close(model.predict_proba(frame), expected)


def test_values_near_a_billion(tmp_path, monkeypatch):
    monkeypatch.setattr(moments, "BLOCK_CELLS", 1000)
    frame = with_nulls(mixed(), 0.1)
    far = pl.col(NUMBERS) + 1e9
    parts = dict(enumerate(frame.with_columns(far).sort("y", "u").iter_slices(100)))
    source = write_partitions(tmp_path / "rows", parts)
    cli(
        "train",
        source,
        "--target",
        "y",
        "--binning",
        "gaussian",
        "--exclude",
        "month",
        "--model",
        tmp_path / "m",
    )
    expected = tan.fit(frame, "y", **GAUSSIAN).predict_proba(with_gaps())
    assert_close(tan.load(tmp_path / "m").predict_proba(with_gaps().with_columns(far)), expected)
    assert cli_json("audit", "--model", tmp_path / "m", "--source", source)["passed"]


def awkward():
    frame = with_nulls(mixed(300), 0.1).with_columns(
        copy=pl.col("b") * 3,
        flat=pl.lit(0.1),
        flat_or_null=pl.when(pl.col("a") > 2).then(0.1),
        by_class=(pl.col("y") == "y1") * 0.1 * (pl.col("u") == "u0"),
        in_one_class=pl.when(pl.col("y") == "y0").then("c") + 1e9,
        narrow=pl.col("e").cast(pl.Float32) / 7,
    )
    frame[0, "y"] = "rare"
    frame[1, "a"], frame[2, "a"], frame[3, "a"], frame[4, "f"] = np.inf, -np.inf, 1e300, 1e-300
    return frame


@pytest.mark.parametrize("estimator", ["backoff", "laplace"])
def test_awkward_columns(estimator, tmp_path):
    frame = awkward()
    frame.write_parquet(tmp_path / "rows.parquet")
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        model = tan.fit(tmp_path / "rows.parquet", "y", estimator=estimator, **GAUSSIAN)
        found = model.predict_proba(frame).to_numpy()
    assert_close(found.sum(axis=1), 1)
    assert (model.predict(frame) == frame["y"]).mean() > 0.6
    model.save(tmp_path / "m")
    assert cli_json("audit", "--model", tmp_path / "m", "--source", tmp_path / "rows.parquet")[
        "passed"
    ]
    assert_close(tan.load(tmp_path / "m").predict_proba(frame), found, 0)
    assert_close(pickle.loads(pickle.dumps(model)).predict_proba(frame), found, 0)


def test_a_copy_adds_no_evidence():
    frame = mixed(2000, classes=2).select("u", "c", "y")
    frame = pl.concat([frame.filter(y="y0"), frame.filter(y="y1").head(20)])
    copies = {"twice": pl.col("c") * 2, "code": pl.col("u").str.slice(1).cast(pl.Float64)}
    for column, copy in zip("cu", copies, strict=True):
        alone = frame.select(column, "y")
        both = frame.select(column, "y", copies[copy].alias(copy))
        expected = tan.fit(alone, "y", **GAUSSIAN).predict_proba(alone)
        assert_close(tan.fit(both, "y", **GAUSSIAN).predict_proba(both), expected, 1e-6)


def test_one_outlier_moves_few_predictions():
    frame = mixed(2000)
    clean = tan.fit(frame, "y", **GAUSSIAN).predict(frame)
    frame[0, "c"] = 1e12
    assert (tan.fit(frame, "y", **GAUSSIAN).predict(frame) == clean).mean() > 0.9


def test_hundreds_of_columns():
    random = np.random.default_rng(0)
    labels = np.arange(400) % 2
    numbers = random.normal(size=(400, 250)).cumsum(axis=1) + 3 * labels[:, None]
    frame = pl.DataFrame(numbers).with_columns(y=labels)
    model = tan.fit(frame[:300], "y", **GAUSSIAN)
    assert len(model.edges) == 249
    assert (model.predict(frame[300:]) == labels[300:]).mean() > 0.75


def test_update_equals_one_fit(tmp_path):
    frame = with_nulls(mixed(), 0.1).sort("y", "u", descending=True)
    first = frame.filter(pl.col("y") != "y0", pl.col("u") != "u0")
    rest = frame.filter((pl.col("y") == "y0") | (pl.col("u") == "u0"))
    tan.fit(first, "y", **GAUSSIAN).save(tmp_path / "m")
    updated = tan.load(tmp_path / "m").update(rest)
    whole = tan.fit(frame, "y", **GAUSSIAN)
    assert updated.edges == whole.edges
    assert_close(updated.predict_proba(with_gaps()), whole.predict_proba(with_gaps()))


def test_half_life_and_the_cache(tmp_path):
    parts = {month: mixed(200, month) for month in range(3)}
    source = write_partitions(tmp_path / "rows", parts)
    options = ["--target", "y", "--binning", "gaussian", "--estimator", "laplace", "--half-life", 1]
    options += ["--exclude", "month", "--model", tmp_path / "m"]
    cli("train", source, *options)
    assert cli_json("train", source, *options)["partitions_counted"] == []
    weighed = pl.concat(own.with_columns(n=0.5 ** (2 - month)) for month, own in parts.items())
    expected = tan.fit(weighed, "y", weight="n", estimator="laplace", **GAUSSIAN)
    assert_close(tan.load(tmp_path / "m").predict_proba(weighed), expected.predict_proba(weighed))
    assert cli_json("audit", "--model", tmp_path / "m", "--source", source)["passed"]


@pytest.mark.parametrize(
    ("file", "column", "check"),
    [
        ("normals", name, "normals")
        for name in ("mean", "slope", "variance", "cmi", "centre", "high")
    ]
    + [("moments", name, "moments") for name in ("n", "total", "squares")],
)
def test_the_audit_finds_a_changed_number(file, column, check, tmp_path):
    tan.fit(mixed(200), "y", **GAUSSIAN).save(tmp_path)
    (path,) = tmp_path.glob(f"versions/*/{file}.parquet")
    stored = pl.read_parquet(path)
    stored[-1, column] += 1e-4
    pq.write_table(stored.to_arrow(), path)
    report = cli_json("audit", "--model", tmp_path, status=3)
    assert [each["name"] for each in report["checks"] if each["offending"]][:1] == [check]


def test_the_recount_finds_a_change_within_a_bin(tmp_path):
    frame = mixed(200)
    frame.write_parquet(tmp_path / "rows.parquet")
    tan.fit(tmp_path / "rows.parquet", "y", **GAUSSIAN).save(tmp_path / "m")
    frame[frame["a"].arg_max(), "a"] += 0.001
    frame.write_parquet(tmp_path / "rows.parquet")
    report = cli_json(
        "audit", "--model", tmp_path / "m", "--source", tmp_path / "rows.parquet", status=3
    )
    assert [each["name"] for each in report["checks"] if each["offending"]] == ["source_moments"]


@pytest.mark.parametrize("interactions", [False, True])
def test_contributions_add_up(interactions):
    model = tan.fit(mixed(classes=2), "y", **GAUSSIAN)
    frame = with_gaps(classes=2)
    found = model.explain(frame, toward="y1", interactions=interactions)
    sums = found.group_by("row", maintain_order=True).agg(pl.col("contribution").sum())
    chances = model.predict_proba(frame).to_numpy()
    assert_close(sums["contribution"], np.log(chances[:, 1] / chances[:, 0]))


def test_a_contribution_is_the_log_likelihood_ratio():
    frame = mixed(classes=2).select("c", "e", "y")
    model = tan.fit(frame, "y", kind="nb", **UNSMOOTHED)
    found = model.explain(frame, toward="y1").filter(columns="c")["contribution"]
    logs = []
    for label in ("y0", "y1"):
        own = frame.filter(y=label)["c"]
        logs.append(multivariate_normal(own.mean(), own.var(ddof=0)).logpdf(frame["c"]))
    assert_close(found, logs[1] - logs[0], 1e-7)


@pytest.mark.parametrize(
    "name", ["duckdb", "sqlite", "postgres", "clickhouse", "mariadb", "snowflake", "spark"]
)
def test_sql_equals_the_scorer(name, request):
    request.param = name
    engine = by_name(request)
    frame = with_gaps(30).with_columns(n=pl.int_range(pl.len()))
    frame[0, "b"], frame[1, "c"] = 1e200, 1e-200
    if name != "mariadb":  # which has none
        frame[2, "a"], frame[3, "a"] = np.inf, np.nan
    engine.load("t", frame)
    variants = [{}, {"kind": "nb"}, {"exclude": list("uvw")}, {"exclude": ["v", "w"]}]
    for settings in variants[: 1 if name in ("spark", "snowflake") else None]:
        model = tan.fit(mixed(), "y", **GAUSSIAN, **settings)
        found = engine.run(model.export("sql", table="t", dialect=name, key="n"))
        assert_same_scores(found.sort(pl.col("n").cast(pl.Int64)), model, frame)


@pytest.mark.parametrize("warehouse", ["duckdb", "postgres", "clickhouse", "spark"], indirect=True)
def test_in_the_warehouse(warehouse, tmp_path):
    frame = awkward().with_columns(day=pl.int_range(pl.len()) % 3, n=pl.int_range(pl.len()) % 4)
    frame = frame.with_columns(id=pl.int_range(pl.len()))
    warehouse.load("events", frame)
    source = [warehouse.url, "--table", "events", "--in-warehouse", "--model", tmp_path]
    settings = ["--target", "y", "--binning", "gaussian", "--weight", "n", "--exclude", "day"]
    cli("train", *source, *settings, "--partition-by", "day", "--key", "id")
    here = tan.fit(frame, "y", weight="n", exclude="day", key="id", **GAUSSIAN)
    assert_close(tan.load(tmp_path).predict_proba(frame), here.predict_proba(frame))
    report = cli_json("audit", "--source", *source)
    assert report["passed"] and report["checks"][-1]["name"] == "source_moments"
    tan.score(
        warehouse.url,
        tmp_path,
        warehouse.url,
        table="events",
        out_table="scores",
        key="id",
        in_warehouse=True,
    )
    assert_same_scores(warehouse.run("SELECT * FROM scores").sort("id"), tan.load(tmp_path), frame)


@pytest.mark.parametrize("name", ["duckdb", "sqlite"])
def test_the_audit_script(name, request, tmp_path):
    request.param = name
    engine = by_name(request)
    tan.fit(awkward(), "y", **GAUSSIAN).save(tmp_path)
    (path,) = tmp_path.glob("versions/*/normals.parquet")
    stored = pl.read_parquet(path)
    for factor, expected in ((1, set()), (1.001, {"normals"})):
        pq.write_table(stored.with_columns(pl.col("slope") * factor).to_arrow(), path)
        schema = fresh_schema()
        flags = ["--format", "audit-sql", "--dialect", dialect_of(engine), "--schema", schema]
        run_script(engine, cli("export", "--model", tmp_path, *flags).stdout)
        assert failing(engine, schema) == expected


@pytest.mark.parametrize(
    "settings",
    [{"kind": "auto"}, {"select": 2}, {"select": 6}, {"max_redundancy": 0.9},
     {"edges": "bic"}, {"root_by": "cmi"},
     {"root_by": "first", "exclude": list("uvw")}, {"text": "u"}, {"prior": {"y0": 0.5}},
     {"column_bins": {"a": "mdl", "b": {"bins": 3}}}],
)  # fmt: skip
def test_with_other_settings(settings, tmp_path):
    frame = mixed(300)
    model = tan.fit(frame, "y", **GAUSSIAN, **settings).update(mixed(300, 1))
    model.save(tmp_path)  # which audits it
    assert bool(model.trained.model.continuous) != (settings.get("select") == 2)  # both discrete
    assert (model.predict(frame) == frame["y"]).mean() > 0.6
    model.report(tmp_path / "report.html")


def test_commands(tmp_path):
    churn(400).write_parquet(tmp_path / "rows.parquet")
    rows = [tmp_path / "rows.parquet", "--target", "churned", "--key", "id"]
    model = ["--model", tmp_path / "m"]
    trained = cli("train", *rows, "--column-bins", "spend=gaussian", *model).stdout
    assert "Gaussian    spend\n" in trained
    cli("score", rows[0], *model, "--out", tmp_path / "scores.parquet", "--reasons", 2)
    cli("explain", rows[0], *model, "--row", 0, "--interactions")
    cli("report", *model, "--out", tmp_path / "report.html")
    assert "Gaussian columns" in (tmp_path / "report.html").read_text()
    assert "spend" in cli("export", *model, "--format", "dot").stdout
    results = cli_json("evaluate", *rows, "--binning", "gaussian", "--folds", 3)["results"]
    assert [result["estimator"] for result in results] == ["backoff", "backoff"]


@pytest.mark.parametrize(
    "settings",
    [{"kind": "kdb"}, {"kind": "grown"}, {"bags": 3}, {"estimator": "weighted"},
     {"edges": "loo"}, {"bins": 5},
     {"monotonic": {"spend": "up"}}, {"column_bins": {"joined": "gaussian"}},
     {"column_bins": {"spend": "gaussian:4"}}],
)  # fmt: skip
def test_refused_settings(settings):
    with pytest.raises(TanError, match="gaussian"):
        tan.fit(churn(100), "churned", **GAUSSIAN, **settings)


def test_refused_uses():
    frame = mixed(100, classes=2)
    model = tan.fit(frame, "y", kind="nb", **GAUSSIAN)
    uses = [lambda form=form: model.export(form) for form in ("bif", "xmlbif", "scorecard")]
    uses += [lambda: model.query("u", {}), lambda: model.sample(3), lambda: model.impute(frame)]
    for use in uses:
        with pytest.raises(TanError, match="gaussian"):
            use()
