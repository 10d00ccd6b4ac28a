"""Against the recorded outputs of pgmpy, bnlearn, bnclassify, Weka and scikit-learn."""

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core.counts import Counts
from tan_core.criteria import network_score
from tan_core.estimate import estimate
from tan_core.inference import Scorer
from tan_core.model import Model
from tan_core.structure import Network
from tan_pipelines.encoding.arrow import encode_table
from tests.support import TEXTBOOK, applies, assert_close, cli, cli_json, read_scores, shared

CASES = ["weather", "car", "vote_level", "vote_missing", "soybean", "soybean_ties"]
UNIQUE = CASES[:-1]
POSTERIORS = {"nb": "nb", "tan": "tan", "spode": "spode", "aode": "aode_weka"}


def rows(case, name):
    return pl.read_csv(shared(f"oracles/{case}/{name}.csv"), infer_schema=False)


def numbers(case, name):
    return pl.read_csv(shared(f"oracles/{case}/{name}.csv"), infer_schema_length=None)


def textbook(case, **options):
    kind = options.get("kind", "tan")
    own = {name: value for name, value in TEXTBOOK.items() if applies(name, kind)}
    return tan.fit(rows(case, "train"), "class", **own | options)


def on_the_recorded_tree(case):
    trained = textbook(case).trained
    schema = trained.model.schema
    counts = Counts(schema, None)
    counts.known.update(trained.evidence.counts[0])
    parents = dict.fromkeys(range(len(schema.variables)), ())
    for parent, child in rows(case, "tan_edges").select("parent", "child").rows():
        parents[schema.node(child)] = (schema.node(parent),)
    return trained, counts, Network.augmented(parents)


@pytest.mark.parametrize("case", CASES)
def test_information(case):
    trained = textbook(case).trained
    names, evidence = trained.model.schema.names, trained.evidence
    cmi = numbers(case, "cmi").rows_by_key("feature", named=True, unique=True)
    assert len(evidence.pairs) == len(names) * (len(names) - 1) // 2
    assert_close(evidence.cmi, [cmi[names[a]][names[b]] for a, b in evidence.pairs])
    assert_close(evidence.relevance, numbers(case, "class_mi").sort("feature")["mi"])


@pytest.mark.parametrize("case", CASES)
def test_tree(case):
    model, expected = textbook(case), numbers(case, "tan_edges")
    cmi = numbers(case, "cmi").rows_by_key("feature", named=True, unique=True)
    assert len(model.edges) == len(expected)
    assert_close(sum(cmi[a][b] for a, b in model.edges), expected["cmi"].sum())
    if case in UNIQUE:
        assert set(model.edges) == set(expected.select("parent", "child").rows())


@pytest.mark.parametrize("score", ["aic", "bic"])
@pytest.mark.parametrize("case", CASES)
def test_forest(case, score):
    expected = rows(case, "forest_edges").filter(score=score).select("parent", "child").rows()
    assert set(map(frozenset, textbook(case, edges=score).edges)) == set(map(frozenset, expected))


@pytest.mark.parametrize("case", UNIQUE)
def test_tables_through_the_sql_view(case, tmp_path):
    textbook(case).save(tmp_path)
    found = cli_json(
        "audit", "--model", tmp_path, "--sql", "FROM probabilities WHERE variable <> 'class'"
    )
    ours = {
        (r["variable"], r["value"], *(r["parent_values"] or [None]), r["class"]): r["probability"]
        for r in found
    }
    expected = rows(case, "tan_cpts").filter(pl.col("variable") != "class")
    cells = expected.select("variable", "value", "parent_value", "class").rows()
    assert len(ours) == len(cells)
    assert_close([ours[cell] for cell in cells], expected["probability"].cast(float))


@pytest.mark.parametrize("kind", POSTERIORS)
@pytest.mark.parametrize("case", CASES)
def test_posteriors(case, kind, tmp_path):
    expected, test = numbers(case, f"posterior_{POSTERIORS[kind]}"), rows(case, "test")
    if (case, kind) == ("soybean_ties", "tan"):
        trained, counts, network = on_the_recorded_tree(case)
        model = Model(counts.schema, counts[()], (estimate([network], counts, trained.settings),))
        codes, _ = encode_table(counts.schema, test.to_arrow(), model.used)
        assert_close(Scorer(model).probabilities(codes).T, expected)
        return
    names = [f"p_{label}" for label in expected.columns]
    assert_close(textbook(case, kind=kind).predict_proba(test)[names], expected)
    folder, flags = shared(f"oracles/{case}"), ["--estimator", "laplace"]
    flags += ["--kind", kind, "--model", tmp_path / "m"]
    if applies("root", kind):
        flags += ["--root", test.columns[0]]
    cli("train", folder / "train.csv", "--target", "class", *flags)
    cli("score", folder / "test.csv", "--model", tmp_path / "m", "--out", tmp_path / "s")
    assert_close(read_scores(tmp_path / "s")[names], expected)
    cli("audit", "--model", tmp_path / "m", "--source", folder / "train.csv")


@pytest.mark.parametrize("case", CASES)
def test_network_scores(case):
    _, counts, network = on_the_recorded_tree(case)
    expected = dict(numbers(case, "tan_scores").rows())
    named = {name: (name, 1) for name in ("loglik", "aic", "bic", "k2")}
    named |= {"bdeu_ess1": ("bdeu", 1), "bdeu_ess10": ("bdeu", 10)}
    found = [network_score(counts, network.parents, *how) for how in named.values()]
    assert_close(found, np.array([expected[name] for name in named]))
