from functools import cache
from graphlib import TopologicalSorter
from itertools import combinations, permutations
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from benchmarks.networks import distance, equivalence_class, learned_arcs, random_network
from tan_core import counts as counts_module
from tan_core.criteria import family_score
from tan_core.kinds import SEARCHES
from tan_core.searches import scores, skeleton, space, tables
from tan_core.searches.node_sets import members, set_of
from tan_core.searches.patterns import Pattern
from tan_pipelines.counting.corpus import Corpus

SEARCHING = [name for name in SEARCHES if name != "none"]
BY_SCORE = ["hill", "tabu", "anneal", "genetic", "ges"]


def fit(frame, search, **options):
    target = min(frame.columns)
    return tan.fit(frame, target, kind="bn", search=search, estimator="laplace", **options)


def arcs_of(frame, search, **options):
    return learned_arcs(fit(frame, search, **options))


def family_scores(frame, criterion):
    """Straight from the rows, with nothing of the searches."""
    codes = {c.name: np.unique(c.to_physical(), return_inverse=True)[1] for c in frame}

    @cache
    def score(child, parents):
        columns = [codes[name] for name in (*sorted(parents), child)]
        table = np.zeros([column.max() + 1 for column in columns])
        np.add.at(table, tuple(columns), 1)
        return family_score(table, criterion)

    return score


def total(score, nodes, arcs):
    return sum(score(node, frozenset(p for p, c in arcs if c == node)) for node in nodes)


def is_acyclic(arcs):
    sorter = TopologicalSorter()
    for parent, child in arcs:
        sorter.add(child, parent)
    try:
        sorter.prepare()
    except ValueError:
        return False
    return True


@pytest.fixture
def passes(monkeypatch):
    made = []
    tally = Corpus.tally
    monkeypatch.setattr(Corpus, "tally", lambda *call: made.append(call) or tally(*call))
    return made


@pytest.mark.parametrize("search", SEARCHING)
def test_each_search_recovers_known_networks(search):
    """A random network may have an arc too weak to show in the rows, so a few may be wrong."""
    wrong = edges = 0
    for seed in range(3):
        network = random_network(13, seed)
        frame = network.sample(20_000, seed)
        options = {"order": network.order} if search == "k2" else {}
        if search != "pc":
            options["network_score"] = "bic"
        found = arcs_of(frame, search, **options)
        if search in BY_SCORE:
            score = family_scores(frame, "bic")
            truth = total(score, frame.columns, network.arcs)
            assert total(score, frame.columns, found) >= truth - 1e-3
        wrong += distance(equivalence_class(found), equivalence_class(network.arcs))
        edges += len(network.arcs)
    assert wrong <= edges * (0.2 if search == "pc" else 0.05)


@pytest.mark.parametrize("criterion", ["bic", "aic", "bdeu", "k2"])
@pytest.mark.parametrize("seed", range(4))
def test_on_tiny_networks_the_best_of_all_is_found(seed, criterion):
    frame = random_network(5, seed).sample(1500, seed)
    score = family_scores(frame, criterion)

    def best_family(child, earlier):
        subsets = (each for size in range(3) for each in combinations(earlier, size))
        return max(score(child, frozenset(each)) for each in subsets)

    best = max(
        sum(best_family(child, order[:place]) for place, child in enumerate(order))
        for order in permutations(frame.columns)
    )
    for search in BY_SCORE:
        if (search, criterion) != ("ges", "k2"):
            options = {"network_score": criterion, "max_parents": 2}
            if (search, criterion) == ("hill", "k2"):
                options["restarts"] = 5  # K2 ties no equivalent networks for a climb to drift among
            found = arcs_of(frame, search, **options)
            assert total(score, frame.columns, found) == pytest.approx(best, abs=1e-3), search


@pytest.mark.parametrize("search", BY_SCORE)
def test_no_move_of_one_arc_improves_the_result(search):
    frame = random_network(14, 5).sample(800, 0)
    score = family_scores(frame, "bic")
    found = arcs_of(frame, search, network_score="bic", max_parents=13)
    reached = total(score, frame.columns, found)
    for arc in permutations(frame.columns, 2):
        moved = (found ^ {arc}) - {arc[::-1]}
        assert not is_acyclic(moved) or total(score, frame.columns, moved) < reached + 1e-3


def test_k2_is_the_textbook_algorithm():
    frame = random_network(9, 3).sample(3000, 0)
    score = family_scores(frame, "k2")
    expected = set()
    for place, child in enumerate(frame.columns):
        parents = frozenset()
        for _ in range(3):
            larger = [parents | {each} for each in frame.columns[:place]]
            parents = max([parents, *larger], key=lambda each, child=child: score(child, each))
        expected |= {(parent, child) for parent in parents}
    assert arcs_of(frame, "k2", order=frame.columns, network_score="k2") == expected


@pytest.mark.parametrize("search", SEARCHING)
@pytest.mark.parametrize("seed", range(6))
def test_constraints_hold_and_a_seed_gives_one_network(search, seed, monkeypatch):
    random = np.random.default_rng(seed)
    network = random_network(8, seed)
    frame = network.sample(3000, seed)
    order = random.permutation(frame.columns).tolist()
    limit = 1 + seed % 3
    required = [(order[random.integers(place)], order[place]) for place in (2, 4, 7)]
    barred = [arc for arc in permutations(order, 2) if random.random() < 0.3]
    forbidden = sorted({*barred, *sorted(network.arcs)[::2]} - set(required))
    options = {"require_edge": required, "forbid_edge": forbidden, "max_parents": limit}
    if search == "k2":
        options["order"] = order[:5] if seed % 2 else order
    if seed >= 3:
        monkeypatch.setattr(scores, "FEW_TABLES", 0)  # as with a network too large to count whole
    if "restarts" in SEARCHES[search] and seed % 2:
        options |= {"random_start": True, "restarts": 2}
    found = arcs_of(frame, search, seed=seed, **options)
    assert set(required) <= found and not found & set(forbidden) and is_acyclic(found)
    assert max(sum(child == node for _, child in found) for node in order) <= limit
    turned = frame.select(order).reverse()
    assert arcs_of(turned, search, seed=seed, **options) == found


def test_restarts_help_k2_and_never_harm():
    frame = random_network(12, 1).sample(5000, 0)
    score = family_scores(frame, "bic")

    def reached(search, **options):
        return total(score, frame.columns, arcs_of(frame, search, network_score="bic", **options))

    assert reached("k2", random_start=True, restarts=30) > reached("k2", random_start=True) + 1
    assert reached("hill", restarts=3) >= reached("hill") - 1e-3
    assert len({reached("k2", random_start=True, seed=seed) for seed in range(3)}) == 3


@pytest.mark.parametrize("search", SEARCHING)
def test_passes_are_few_and_change_nothing(search, passes, monkeypatch):
    frame = random_network(12, 2).sample(1500, 0)
    options = {"restarts": 2} if "restarts" in SEARCHES[search] else {}
    from_sample = arcs_of(frame, search, **options)
    assert len(passes) <= 2  # the pairs, and the tables of the model
    passes.clear()
    monkeypatch.setattr(tables, "MOST_PATTERNS", 0)
    assert arcs_of(frame, search, **options) == from_sample
    assert 2 < len(passes) <= 9
    monkeypatch.setattr(counts_module, "RETAINED_CELLS", 5000)
    monkeypatch.setattr(skeleton, "QUESTIONS_AT_ONCE", 100)
    assert arcs_of(frame, search, **options) == from_sample


@pytest.mark.parametrize("search", SEARCHING)
def test_copies_constants_and_tables_that_are_too_large(search, monkeypatch):
    monkeypatch.setattr(space, "MAX_TABLE_CELLS", 30)
    random = np.random.default_rng(0)
    label = random.integers(0, 2, 2000)
    x = label + random.integers(0, 2, 2000)
    wide = x * 9 + random.integers(0, 9, 2000) * (random.random(2000) < 0.9)
    columns = {"a": label, "x": x, "twin": x, "same": 0 * x, "wide": wide}
    found = arcs_of(pl.DataFrame(columns).cast(pl.String), search)
    edges = set(map(frozenset, found))
    assert {"x", "twin"} in edges and ({"a", "x"} in edges or {"a", "twin"} in edges)
    assert all("same" not in edge and ("wide" not in edge or "a" in edge) for edge in edges)


def test_significance_decides_a_weak_edge():
    cells = {"a": list("0011"), "x": list("0101"), "n": [268, 232, 232, 268]}  # p is 0.023
    options = {"weight": "n", "weight_type": "counts"}
    assert arcs_of(pl.DataFrame(cells), "pc", significance=0.03, **options) == {("a", "x")}
    assert arcs_of(pl.DataFrame(cells), "pc", significance=0.02, **options) == set()


@pytest.mark.parametrize("seed", range(30))
def test_a_pattern_has_the_arcs_that_all_allowed_equivalent_networks_share(seed):
    random = np.random.default_rng(seed)
    order = random.permutation(5).tolist()
    arcs = {arc for arc in combinations(order, 2) if random.random() < 0.7}
    fixed = {arc for arc in sorted(arcs) if random.random() < 0.2 * (seed % 2)}

    def as_dag(arcs):
        return tuple(set_of(p for p, c in arcs if c == node) for node in range(5))

    def colliders(arcs):
        pairs = ((a, b, c) for (a, c), (b, d) in permutations(arcs, 2) if c == d)
        return {(a, b, c) for a, b, c in pairs if not {(a, b), (b, a)} & arcs}

    equivalent = []
    for other in permutations(range(5)):
        turned = {tuple(sorted(arc, key=other.index)) for arc in arcs}
        if fixed <= turned and colliders(turned) == colliders(arcs):
            equivalent.append(turned)
    shared = set.intersection(*equivalent)
    limits = SimpleNamespace(nodes=range(5), required=as_dag(fixed), forbidden=[0] * 5)
    pattern = Pattern.of_network(as_dag(arcs), limits)
    assert {(p, c) for c in range(5) for p in members(pattern.parents[c])} == shared
    assert pattern.member() in map(as_dag, equivalent)
    if not fixed:  # the benchmark's own code, which the tests above lean on
        assert equivalence_class(arcs) == set.union(*equivalent)


def test_a_stored_model_keeps_its_score_and_structure(tmp_path):
    frame = random_network(6, 0).sample(2000, 0)
    model = fit(frame, "hill", network_score="aic")
    model.save(tmp_path / "m")
    updated = tan.load(tmp_path / "m").update(frame)
    assert updated.trained.settings.chosen_score == "aic"
    assert learned_arcs(updated) == learned_arcs(model) != arcs_of(frame, "hill")
