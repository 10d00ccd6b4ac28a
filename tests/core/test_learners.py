from itertools import combinations

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_core import graph, structure
from tests.support import assert_close, chained, enumerated, with_unseen


def sampled(parents_of, rows=20_000, seed=0):
    """Three-level nodes, each mostly the sum of its parents. `parents_of(node, y)` names them."""
    random = np.random.default_rng(seed)
    columns = {"y": random.integers(0, 2, rows)}
    for position, name in enumerate("abcde"):
        own = np.zeros(rows, int)
        for label in (0, 1):
            mine = columns["y"] == label
            for weight, parent in enumerate(parents_of(name, label)):
                own = np.where(
                    mine & (random.random(rows) < 1 / (weight + 1)), columns[parent], own
                )
        noise = random.random(rows) < (0.25 + 0.03 * position if parents_of(name, 0) else 1)
        columns[name] = np.where(noise, random.integers(0, 3, rows), own)
    return pl.DataFrame(columns).cast(pl.String)


def skeleton(edges):
    return {"".join(sorted(edge)) for edge in edges}


def test_kdb_recovers_two_parents():
    truth = {"a": "y", "b": "ya", "c": "yab", "d": "ybc", "e": "ycd"}
    model = tan.fit(
        sampled(lambda name, _: truth[name], 100_000), "y", kind="kdb", k=2, estimator="laplace"
    )
    assert skeleton(model.edges) == {"ab", "ac", "bc", "bd", "cd", "ce", "de"}


def test_selective_kdb_finds_the_order_and_drops_noise():
    random = np.random.default_rng(0)
    a, b, *noise = random.integers(0, 2, (8, 3000))
    label = np.where(
        random.random(3000) < 0.9, np.where(random.random(3000) < 0.3, a & b, a ^ b), 0
    )
    frame = {"a": a, "b": b, "y": label} | {f"n{i}": own for i, own in enumerate(noise)}
    model = tan.fit(frame, "y", kind="kdb", k="auto", estimator="laplace")
    assert "ab" in skeleton(model.edges) and len(model.summary()["columns"]) < 6


def test_multinet_recovers_a_tree_for_each_class():
    trees = [
        {"a": "", "b": "a", "c": "b", "d": "c", "e": "d"},
        {"a": "", "b": "a", "c": "a", "d": "a", "e": "b"},
    ]
    model = tan.fit(
        sampled(lambda name, y: trees[y][name]), "y", kind="multinet", estimator="laplace"
    ).trained.model
    for tree, component in zip(trees, model.members[0], strict=True):
        scopes = (["abcde"[a] for a in f.scope] for f in component.factors if len(f.scope) == 2)
        assert skeleton(scopes) == skeleton(
            child + parent for child, parent in tree.items() if parent
        )


@pytest.mark.parametrize("score", [None, "bic", "k2", "bdeu"])
@pytest.mark.parametrize("search", ["hill", "k2"])
def test_bn_recovers_a_network_with_a_collider(search, score):
    truth = {"a": "y", "b": "", "c": "ab", "d": "c", "e": ""}
    options = {
        "search": search,
        "order": list("yabcde") if search == "k2" else [],
        "estimator": "laplace",
    }
    if score:
        options["network_score"] = score
    model = tan.fit(sampled(lambda name, _: truth[name]), "y", kind="bn", **options)
    assert set(model.edges) == {("a", "c"), ("b", "c"), ("c", "d")}
    assert model.markov_blanket() == ["a"] and model.markov_blanket("a") == ["b", "c", "y"]
    assert model.d_separated("a", "b") and not model.d_separated("a", "b", ["d"])
    assert model.d_separated("y", "d", ["c"]) and not model.d_separated("y", "d")


def test_bn_obeys_its_constraints():
    options = {"kind": "bn", "estimator": "laplace", "max_parents": 2}
    constraints = {"require_edge": [("a4", "a0")], "forbid_edge": [("a0", "a1"), ("a1", "a0")]}
    model = tan.fit(chained(3000), "y", **options, **constraints)
    assert ("a4", "a0") in model.edges and {"a0", "a1"} not in map(set, model.edges)
    assert max(map(len, model.trained.model.parents.values())) == 2
    with pytest.raises(tan.TanError, match="cycle"):
        tan.fit(chained(), "y", **options, require_edge=[("a0", "a1"), ("a1", "a0")])


@pytest.mark.parametrize("seed", range(20))
def test_the_spanning_tree_is_the_heaviest(seed):
    edges = list(combinations(range(5), 2))
    weights = np.random.default_rng(seed).integers(0, 6, len(edges)).astype(float)
    spanning = (
        list(chosen)
        for chosen in combinations(range(len(edges)), 4)
        if sum(not above for above in graph.orient([edges[i] for i in chosen], range(5)).values())
        == 1
    )
    best = max(weights[chosen].sum() for chosen in spanning)
    assert weights[graph.maximum_spanning_forest(edges, weights)].sum() == best


def test_pruning_and_smoothed_cmi():
    frame, options = chained(attributes=8), {"estimator": "laplace"}
    full = tan.fit(frame, "y", **options)
    names, evidence = full.trained.model.schema.names, full.trained.evidence
    cmi = {
        names[a] + names[b]: value
        for (a, b), value in zip(evidence.pairs, evidence.cmi, strict=True)
    }
    mean, deviation = evidence.cmi.mean(), evidence.cmi.std()
    for setting, value, threshold in [
        ("min_cmi", 0.2, 0.2),
        ("min_cmi_ratio", 3, 3 * mean),
        ("min_cmi_sigmas", 1.5, mean + 1.5 * deviation),
    ]:
        kept = skeleton(tan.fit(frame, "y", **options, **{setting: value}).edges)
        assert (
            kept
            == {edge for edge in skeleton(full.edges) if cmi[edge] >= threshold}
            != skeleton(full.edges)
        )
    assert not tan.fit(frame, "y", **options, cmi_smoothing=1e6, min_cmi=0.001).edges


def test_the_root_by_name_position_information_or_summed_cmi():
    frame = chained().select("a3", "y", "a0", "a1", "a2", "a4")
    evidence = tan.fit(frame, "y").trained.evidence
    summed = [
        sum(v for pair, v in zip(evidence.pairs, evidence.cmi, strict=True) if a in pair)
        for a in range(5)
    ]
    expected = {
        "first": "a3",
        "mi": f"a{evidence.relevance.argmax()}",
        "cmi": f"a{np.argmax(summed)}",
    }
    for rule, root in expected.items():
        assert {parent for parent, _ in tan.fit(frame, "y", kind="spode", root_by=rule).edges} == {
            root
        }
    assert "a4" not in {child for _, child in tan.fit(frame, "y", root="a4").edges}
    with pytest.raises(tan.TanError, match="is the target"):
        tan.fit(frame, "y", root="y")


def test_aode_skips_rare_super_parents_and_falls_back_to_naive_bayes():
    frame, options = chained(), {"estimator": "laplace"}
    naive = tan.fit(frame, "y", kind="nb", **options).predict_proba(frame)
    assert_close(
        tan.fit(frame, "y", kind="aode", min_count=10**6, **options).predict_proba(frame), naive
    )
    some = tan.fit(frame, "y", kind="aode", min_count=300, **options)
    assert_close(
        some.predict_proba(frame[:30]), [enumerated(some, row) for row in frame[:30].to_dicts()]
    )


@pytest.mark.parametrize("seed", range(6))
def test_summing_out_on_larger_networks(seed):
    frame = chained(2000, 9, 2, seed)
    model = tan.fit(
        frame, "y", **[{"kind": "kdb", "k": 3}, {"kind": "bn"}, {}][seed % 3], estimator="laplace"
    )
    test = with_unseen(frame.head(25), frame.columns[:-1], 0.5, seed)
    assert_close(
        model.predict_proba(test), [enumerated(model, row) for row in test.to_dicts()], 1e-12
    )


def test_arcs_are_dropped_until_summing_out_fits(monkeypatch):
    monkeypatch.setattr(structure, "MAX_ELIMINATION_CELLS", 100)
    model = tan.fit(chained(attributes=9), "y", kind="kdb", k=4, estimator="laplace")
    assert "weak arcs were left out" in repr(model) and 0 < len(model.edges) < 26


def test_selection_duplicates_and_leaks():
    frame = chained().with_columns(twin="a2", noise=pl.int_range(800) % 2, leak="y").drop("a0")
    assert tan.fit(frame, "y").summary()["likely_leaks"] == ["leak"]
    frame = frame.drop("leak")
    assert tan.fit(frame, "y", max_redundancy=0.95).summary()["dropped"] == {
        "twin": "near-duplicate of a2"
    }
    for by in ("mi", "chi2"):
        model = tan.fit(frame, "y", select=5, select_by=by)
        assert list(model.summary()["dropped"]) == ["noise"]
        assert model.predict_proba(frame.drop("noise")).shape == (800, 3)


def test_prior_threshold_and_costs():
    frame = chained(classes=2)
    plain = tan.fit(frame, "y")
    p, counts = plain.predict_proba(frame)["p_c1"].to_numpy(), plain.trained.model.class_counts + 1
    odds = p / (1 - p) * counts[0] / counts[1] * 0.1 / 0.9
    assert_close(
        tan.fit(frame, "y", prior={"c1": 0.1}).predict_proba(frame)["p_c1"], odds / (1 + odds)
    )
    for options in (
        {"threshold": 0.2},
        {"cost": [("c1", "c0", 4)]},
        {"threshold": 0.8, "positive": "c0"},
    ):
        assert (tan.fit(frame, "y", **options).predict(frame) == "c1").to_list() == (
            p > 0.2
        ).tolist()


def test_bags_depend_on_their_seed_and_resample_each_row():
    frame = pl.concat([chained(50)] * 40)
    first, again, other = (
        tan.fit(frame, "y", bags=20, seed=s, estimator="laplace") for s in (1, 1, 2)
    )
    assert first.predict_proba(frame).equals(again.predict_proba(frame))
    assert not first.predict_proba(frame).equals(other.predict_proba(frame))
    totals = [tables[()].sum() for bag, tables in first.trained.evidence.counts.items() if bag]
    assert 0.5 < np.std(totals) / np.sqrt(len(frame)) < 1.6


def test_without_a_search_the_network_is_its_required_edges():
    edges = [("a0", "a4"), ("a1", "a4"), ("a2", "a4"), ("a3", "a4"), ("a4", "y")]
    model = tan.fit(chained(), "y", kind="bn", search="none", require_edge=edges, alpha=1)
    parents = {node: set(above) for node, above in model.trained.model.parents.items() if above}
    assert parents == {4: {0, 1, 2, 3}, -1: {4}}
