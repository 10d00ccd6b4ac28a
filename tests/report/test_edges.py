from collections import Counter

import pytest

import tan_pipelines as tan
from tests.support import chained, cli_json


def arcs_of(component, schema):
    arcs = set()
    for conditional in (factor.table.conditional for factor in component.factors):
        child = schema.variable(conditional.child).name
        arcs |= {(schema.variable(parent).name, child) for parent in conditional.given}
    return arcs


@pytest.mark.parametrize("kind", ["tan", "bn"])
def test_an_edges_strength_is_the_share_of_bags_that_have_it(kind, tmp_path):
    classifier = tan.fit(chained(120), "y", kind=kind, estimator="laplace", bags=8)
    model = classifier.trained.model
    bags = Counter(arc for (network,) in model.members for arc in arcs_of(network, model.schema))
    strengths = classifier.edge_strengths
    expected = {frozenset(arc) for arc in bags if kind == "bn" or "y" not in arc}
    assert len(strengths) == len(expected) and strengths[-1]["strength"] < 1
    for edge in strengths:
        this_way = bags[edge["parent"], edge["child"]]
        either = this_way + bags[edge["child"], edge["parent"]]
        assert (edge["strength"], edge["direction"]) == (either / 8, this_way / either)
    weakest = strengths[-1]
    share = f"{weakest['strength']:.0%}"
    assert f"{share}  {weakest['parent']} -> {weakest['child']}" in repr(classifier)
    assert f'label="{share}"' in classifier.export("dot")
    classifier.save(tmp_path / "model")
    assert tan.load(tmp_path / "model").summary()["edge_strengths"] == strengths
    classifier.report(tmp_path / "report.html")
    assert "Strength of each edge" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("bags", [1, 3])
def test_a_multinet_shows_each_classs_tree(bags, tmp_path):
    classifier = tan.fit(chained(), "y", kind="multinet", estimator="laplace", bags=bags)
    model = classifier.trained.model
    classifier.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert len(set(map(frozenset, classifier.class_edges.values()))) > 1
    boxes = classifier.export("dot").split("subgraph")[1:]
    for label, name in enumerate(classifier.classes):
        own = set().union(*(arcs_of(member[label], model.schema) for member in model.members))
        assert set(classifier.class_edges[name]) == own
        assert boxes[label].count(" -> ") == len(set(map(frozenset, own)))
        assert f"where y = {name}" in repr(classifier) and f"Where y = {name}" in page
    assert {edge["class"] for edge in classifier.edge_strengths} == set(
        classifier.classes * (bags > 1)
    )


def test_multinets_are_compared_class_by_class(tmp_path):
    models = [tan.fit(chained(seed=seed), "y", kind="multinet", alpha=1) for seed in (0, 1)]
    versions = [model.save(tmp_path) for model in models]
    changes = cli_json("models", "--model", tmp_path, "--compare", *versions)["class_edges"]
    old, new = ({tuple(sorted(arc)) for arc in model.class_edges["c1"]} for model in models)
    assert set(map(tuple, changes["c1"]["gained"])) == new - old != set()
