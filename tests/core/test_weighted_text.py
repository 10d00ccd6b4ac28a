import pickle
import zlib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.copies import usual_copies
from tan_core.text import TextFactor, Tokens
from tan_core.text_terms import OCCURRENCE, held_out_terms
from tan_core.weighted_text import LONG_TEXT, TERMS, WeightedText
from tan_pipelines.report.importance import column_importance
from tests.support import assert_close, cli, cli_json, split


def notes(rows=600, classes=2, seed=0, words=12):
    """`note` and `plan` both say something about `y`, and `other` says nothing."""
    random = np.random.default_rng(seed)
    labels = random.integers(0, classes, rows)

    def text(label):
        ranks = (400 ** random.random(random.integers(1, 2 * words))).astype(int)
        own = random.random(len(ranks)) < 0.15
        return " ".join(f"w{rank}" for rank in np.where(own, 1000 * label + ranks % 40, ranks))

    note = [text(label + 1) for label in labels]
    note[::17] = [None] * len(note[::17])
    note[::19] = [""] * len(note[::19])
    plans = np.where(random.random(rows) < 0.4, labels, random.integers(0, classes, rows))
    columns = {"note": note, "other": [text(0) for _ in labels], "plan": [f"p{p}" for p in plans]}
    return pl.DataFrame(columns | {"region": random.choice(list("abc"), rows), "y": labels})


def fit(rows, **settings):
    return tan.fit(rows, "y", text=["note", "other"], **settings)


def loss(model, rows):
    return model.evaluate(rows)["log_loss"]


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"kind": "nb"}, {"kind": "grown"}, {"bags": 3}, {"tokens": "presence"}]
)
def test_text_helps_and_survives_storage(classes, settings, tmp_path):
    train, test = notes(classes=classes), notes(classes=classes, seed=1)
    model = fit(train, **settings)
    assert loss(model, test) < 0.7 * loss(tan.fit(train.drop("note", "other"), "y"), test)
    assert loss(model, test) < loss(fit(train, estimator="laplace"), test)
    model.save(tmp_path)
    cli("audit", "--model", tmp_path)
    for copy in (tan.load(tmp_path), pickle.loads(pickle.dumps(model))):
        assert_close(copy.predict_proba(test), model.predict_proba(test))
    found = model.explain_one(test[1].to_dicts()[0])
    values = [item["value"] for item in found["contributions"]]
    assert found["baseline"] + sum(values) == pytest.approx(found["score"])
    for item in found["contributions"]:
        if "tokens" in item:
            assert sum(token["value"] for token in item["tokens"]) == pytest.approx(item["value"])


def test_held_out_terms_are_those_of_counts_without_the_row():
    trained = fit(notes(200, classes=3)).trained
    text = trained.model.texts[0]
    text = WeightedText.of(text, text.class_counts, 1.0, np.random.default_rng(0).random(TERMS))
    sample = trained.sample.take(np.arange(0, 190, 7))
    one_text = replace(sample, texts=sample.texts[:1])
    terms = held_out_terms([text], one_text, trained.model.schema)
    ids = {zlib.crc32(token.encode()): i for i, token in enumerate(text.vocabulary)}
    for row, label in enumerate(sample.labels):
        own = [ids[found] for found in np.frombuffer(sample.texts[0, row], OCCURRENCE)["hash"]]
        counts = text.counts.copy()
        np.subtract.at(counts[:, label], own, 1)
        known = [token for token in own if counts[token].any()]
        sums = text.values_of(counts[known].T).sum(axis=1) / np.sqrt(max(len(known), 1))
        assert text.weights @ terms[..., row] == pytest.approx(sums[1:] - sums[0], abs=1e-4)


def test_evidence_grows_by_the_root_of_the_length_up_to_a_limit():
    counts = np.array([[30.0, 1.0], [0.0, 5.0]])
    plain = TextFactor("t", ("a", "b"), counts, 1.0)
    text = WeightedText.of(plain, np.array([9.0, 9.0]), 1.0, np.ones(TERMS))
    lengths = [4, LONG_TEXT, 9 * LONG_TEXT]
    rows = np.repeat(np.arange(3), lengths)
    short, long, longer = text.log_scores(Tokens(rows, np.zeros_like(rows)), 3)[1]
    assert short == pytest.approx(2 * (text.log_values[1, 0] - text.log_values[0, 0]))
    assert longer == pytest.approx(long) and long < short < 0


@pytest.mark.parametrize("settings", [{}, {"bags": 2}])
@pytest.mark.parametrize("copies", [1, 3])
def test_long_texts_with_their_own_repeated_words_do_not_vouch_for_themselves(settings, copies):
    def rows(seed):
        random = np.random.default_rng(seed)
        texts = []
        for _ in range(300):
            texts.append(" ".join(f"w{word}" for word in random.integers(0, 9000, 300).repeat(3)))
        return notes(300, seed=seed).select("plan", "region", "y", note=pl.Series(texts))

    train, test = pl.concat([rows(0)] * copies), rows(1)
    model = tan.fit(train, "y", text="note", **settings)
    assert max(map(len, model.trained.sample.texts[0])) == LONG_TEXT * OCCURRENCE.itemsize
    assert loss(model, test) < loss(tan.fit(train.drop("note"), "y"), test) + 0.02


def test_order_files_and_the_cache_do_not_change_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr("tan_core.sample.MOST_WITH_TEXT", 300)
    rows = notes(900)
    expected = fit(rows).predict_proba(rows)
    (tmp_path / "t").mkdir()
    for position, part in enumerate(rows.reverse().iter_slices(300)):
        part.write_parquet(tmp_path / "t" / f"{position}.parquet")
        report = tan.train(tmp_path / "t", "y", tmp_path / "m", text=["note", "other"])
    assert len(report["partitions_counted"]) == 1
    assert_close(tan.load(tmp_path / "m").predict_proba(rows), expected)
    assert_close(fit(rows[:450]).update(rows[450:]).predict_proba(rows), expected)
    assert_close(
        fit(rows.reverse(), bags=2).predict_proba(rows), fit(rows, bags=2).predict_proba(rows)
    )


@pytest.mark.parametrize("columns", [["note", "other", "y"], ["note", "other", "plan", "y"]])
@pytest.mark.parametrize("settings", [{}, {"bags": 2}, {"kind": "grown"}])
def test_a_stored_model_keeps_its_text_weights_when_updated(columns, settings, tmp_path):
    rows = notes(classes=3).select(columns)
    fit(rows.filter(pl.col("y") < 2), **settings).save(tmp_path / "a")
    before = tan.load(tmp_path / "a")
    after = before.update(rows)
    assert_close(after.trained.model.texts[0].weights, before.trained.model.texts[0].weights)
    assert after.evaluate(notes(classes=3, seed=1))["accuracy"] > 0.6
    after.save(tmp_path / "b")


def test_row_weights():
    rows = notes()
    counts = rows.with_columns(n=pl.int_range(pl.len()) % 3 + 1)
    expanded = rows[np.repeat(np.arange(len(rows)), counts["n"].to_numpy())]
    assert_close(fit(counts, weight="n").predict_proba(rows), fit(expanded).predict_proba(rows))
    uneven = rows.with_columns(n=np.random.default_rng(0).uniform(0.2, 2, len(rows)))
    model = fit(uneven, weight="n")
    scaled = fit(uneven.with_columns(pl.col("n") * 100), weight="n")
    assert_close(scaled.predict_proba(rows), model.predict_proba(rows), 1e-5)
    test = notes(seed=1)
    for weighted in (model, fit(expanded), fit(uneven, weight="n", bags=3)):
        assert loss(weighted, test) < loss(fit(rows), test) + 0.05


def test_a_tiny_corpus_follows_its_words():
    texts = ["win a prize", "cheap pills", "lunch at noon", "see you at home"]
    model = tan.fit({"t": texts, "y": ["spam", "spam", "ham", "ham"]}, "y", text="t")
    assert model.predict_one({"t": "cheap prize"})["spam"] > 0.6
    assert model.predict_one({"t": "lunch at home"})["ham"] > 0.6
    assert model.predict_one({"t": None}) == model.predict_one({"t": "unknown"})


def test_importance_and_the_score_reference_describe_new_rows():
    model, test = fit(notes(2000)), notes(2000, seed=1)
    found = model.explain(test, toward=1).group_by("columns").agg(pl.col("contribution").std())
    spread = dict(found.iter_rows())
    importance = column_importance(model.trained)
    assert importance["note"] == pytest.approx(spread["note"], rel=0.25)
    assert importance["other"] < 0.1 * importance["note"]
    reference = model.trained.summary.score_reference
    deciles = np.searchsorted(reference.edges, model.predict_proba(test)[:, 1])
    assert np.bincount(deciles) / len(test) == pytest.approx(reference.shares, abs=0.04)


def scaled_field(name, by):
    field = pl.element().struct.with_fields(pl.field(name) * by)
    return pl.col("texts").list.eval(field)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("components", scaled_field("weights", 1.001)),
        ("components", scaled_field("unit", 2)),
        ("components", pl.col("texts").list.head(1)),
        ("tokens", pl.col("n") + (pl.int_range(pl.len()) == 5)),
        ("tokens", pl.col("log_value") + 1e-6),
        ("tokens", pl.col("log_value") + None),
        ("tokens", pl.col("absent_value") + 1e-6),
    ],
)
def test_the_audit_finds_altered_text(file, change, tmp_path):
    fit(notes(200)).save(tmp_path)
    (path,) = tmp_path.glob(f"versions/*/{file}.parquet")
    pl.read_parquet(path).with_columns(change).write_parquet(path)
    checks = cli_json("audit", "--model", tmp_path, status=3)["checks"]
    (check,) = [check for check in checks if check["name"] == "token_values"]
    assert check["offending"] and "error" not in check["examples"][0]


@pytest.mark.parametrize(("name", "most"), [("sms_spam", 0.04), ("waimai_zh", 0.29)])
def test_log_loss_on_real_text(name, most):
    train, test = split(name)
    assert loss(tan.fit(train, "class", text="text"), test) <= most


@pytest.mark.parametrize("copies", [1, 4])
def test_rows_that_differ_mainly_by_their_text_are_known_for_copies(copies):
    trained = fit(pl.concat([notes(200)] * copies)).trained
    model = trained.model
    found = usual_copies(trained.sample, model.class_counts, model.schema)
    assert found == pytest.approx(copies, rel=0.05)
