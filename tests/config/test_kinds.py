import pytest

import tan_pipelines as tan
from tan_core.kinds import KINDS
from tan_pipelines.config.learning import LearnSettings
from tests.support import chained, refused


def test_every_setting_that_a_kind_declares_exists():
    assert {name for kind in KINDS.values() for name in kind.settings} < {
        *LearnSettings.model_fields
    }


@pytest.mark.parametrize(
    "options",
    [
        {"forbid_edge": [("a0", "a1")]},
        {"k": 3},
        {"kind": "nb", "root": "a0"},
        {"kind": "grown", "edges": "bic"},
        {"kind": "bn", "min_cmi": 0.1},
    ],
    ids=str,
)
def test_a_setting_that_the_kind_would_ignore_is_refused(options, tmp_path):
    with pytest.raises(tan.TanError, match=f"{list(options)[-1]} has no effect on kind"):
        tan.fit(chained(), "y", **options)


def test_the_refusal_names_the_kind_to_choose(tmp_path):
    chained().write_csv(tmp_path / "t.csv")
    flags = [tmp_path / "t.csv", "--target", "y", "--forbid-edge", "a0", "a1"]
    for command in (["train", "--model", tmp_path / "m"], ["init"], ["evaluate"]):
        assert "choose kind bn" in refused(*command, *flags)
    assert not (tmp_path / "m").exists()


def test_in_a_comparison_one_kind_that_reads_it_is_enough():
    report = tan.evaluate(chained(), "y", kinds="tan,kdb", k=1, folds=2)
    winner = {name: value for name, value in report["best_settings"].items() if name != "target"}
    assert tan.fit(chained(), "y", **winner).summary()["kind"] == report["best"]
    with pytest.raises(tan.TanError, match="max_terms has no effect"):
        tan.evaluate(chained(), "y", tune={"max_terms": [480, 9]})


@pytest.mark.parametrize(
    "options",
    [
        {"order": ["a0"]},
        {"significance": 0.2},
        {"search": "pc", "network_score": "aic"},
        {"search": "ges", "restarts": 2},
        {"search": "anneal", "tabu_length": 5},
        {"search": "tabu", "population": 5},
        {"search": "none", "max_parents": 5},
    ],
    ids=str,
)
def test_a_setting_that_the_search_would_ignore_is_refused(options):
    with pytest.raises(tan.TanError, match=f"{list(options)[-1]} has no effect on search"):
        tan.fit(chained(), "y", kind="bn", **options)


def test_in_a_comparison_one_search_that_reads_it_is_enough():
    options = {"kind": "bn", "folds": 2, "sweeps": 5}
    assert tan.evaluate(chained(), "y", tune={"search": ["hill", "anneal"]}, **options)["results"]
    with pytest.raises(tan.TanError, match="no effect on search hill or pc"):
        tan.evaluate(chained(), "y", tune={"search": ["hill", "pc"]}, **options)
    unread = LearnSettings.parse({"target": "y", "kind": "bn", "search": "pc"}).unread()
    assert {"sweeps", "network_score", "k"} < unread
    assert not {"significance", "search", "bins"} & unread


def test_ges_refuses_a_score_that_tells_equivalent_networks_apart():
    with pytest.raises(tan.TanError, match="ges needs a score"):
        tan.fit(chained(), "y", kind="bn", search="ges", network_score="k2")
