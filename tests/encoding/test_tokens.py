import re

import polars as pl
import pyarrow as pa
import pytest

import tan_pipelines as tan
from tan_pipelines.encoding.tokens import Tokeniser
from tests.support import assert_close, churn, cli, read_scores, split


def tokens(text, stop_words=(), min_length=1, presence=False):
    return sorted(Tokeniser(stop_words, min_length, presence)(pa.array([text, None, ""]))["token"])


def test_words_and_character_pairs():
    assert tokens("Win £500, WIN now!") == ["500", "now", "win", "win"]
    assert tokens("ÉTÉ привет नमस्ते") == ["été", "привет", "नमस्ते"]
    assert tokens("很好吃，ok快") == ["ok", "吃", "好", "好吃", "很", "很好", "快"]
    assert tokens("ラーメン", min_length=3) == ["メ", "メン", "ラ", "ラー", "ン", "ー", "ーメ"]
    assert tokens("a cat the cat", ("the",), 2, presence=True) == ["cat"]


@pytest.mark.parametrize("mode", ["counts", "presence"])
@pytest.mark.parametrize(("estimator", "added"), [(None, 0.5), ("backoff", 1)])
def test_it_is_multinomial_naive_bayes(mode, estimator, added):
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB

    frame = churn().select(
        "churned",
        note=pl.concat_str("plan", "region", "plan", "tenure", separator=" ", ignore_nulls=True),
    )
    model = tan.fit(
        frame[:1000], "churned", text="note", tokens=mode, alpha=0.5, estimator=estimator
    )
    words = CountVectorizer(token_pattern=r"\w+", binary=mode == "presence").fit(
        frame["note"][:1000]
    )
    prior = (model.trained.model.class_counts + added) / (1000 + 2 * added)
    reference = MultinomialNB(alpha=0.5, class_prior=prior).fit(
        words.transform(frame["note"][:1000]), frame["churned"][:1000]
    )
    assert_close(
        model.predict_proba(frame[1000:]),
        reference.predict_proba(words.transform(frame["note"][1000:])),
    )


def test_text_beside_columns_through_every_step(tmp_path):
    words = pl.when(pl.col("churned") == "yes", pl.col("id") % 2 == 0).then(
        pl.lit("please cancel 退款")
    )
    frame = churn().with_columns(
        note=words.when(pl.col("id") % 5 > 0).then(pl.format("hello the n{}", pl.col("id") % 90))
    )
    source, folder = tmp_path / "t.csv", tmp_path / "m"
    frame.write_csv(source)
    flags = ["--text", "note", "--max-tokens", 20, "--stop-words", "english", "--model", folder]
    summary = cli("train", source, "--target", "churned", *flags).stdout
    assert re.search(r"note, yes: cancel x[\d.]+ \(\d+:0\), please x", summary)
    cli("audit", "--model", folder, "--source", source)
    cli("score", source, "--model", folder, "--out", tmp_path / "s", "--reasons", 1)
    model, scores = tan.load(folder), read_scores(tmp_path / "s")
    (text,) = model.trained.model.texts
    assert (
        len(text.vocabulary) == 20
        and "the" not in text.vocabulary
        and "words in note" in scores["reason_1"]
    )
    assert_close(
        [model.predict_one(row)["yes"] for row in frame[:20].to_dicts()], scores["p_yes"][:20]
    )
    assert model.update(frame).trained.model.texts[0].counts.max() == 2 * text.counts.max()
    frame.with_columns(pl.col("note").str.replace("cancel", "stay")).write_csv(source)
    assert "source_tokens" in cli("audit", "--model", folder, "--source", source, status=3).stderr


@pytest.mark.parametrize(("name", "floor"), [("sms_spam", 0.98), ("waimai_zh", 0.88)])
def test_accuracy_on_real_text(name, floor):
    train, test = split(name)
    (column,) = set(train.columns) - {"class"}
    assert tan.fit(train, "class", text=column).evaluate(test)["accuracy"] >= floor
