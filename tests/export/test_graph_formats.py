import pytest

import tan_pipelines as tan
from tests.support import assert_close, chained, with_unseen


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options", [{"kind": "tan"}, {"kind": "kdb", "prior": {"c0": 0.8}}, {"kind": "bn"}], ids=str
)
def test_pgmpy_gives_our_posteriors_from_xmlbif(options):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import XMLBIFReader

    model = tan.fit(chained(), "y", estimator="backoff", **options)
    inference = VariableElimination(XMLBIFReader(string=model.export("xmlbif")).get_model())
    for row in with_unseen(chained(10, seed=1).drop("y"), ["a0", "a1", "a3"], 0.5).to_dicts():
        evidence = {name: value for name, value in row.items() if value != "never"}
        assert_close(
            inference.query(["y"], evidence, show_progress=False).values,
            list(model.predict_one(row).values()),
        )


def test_xmlbif_refuses_what_is_not_one_generative_network():
    for options in ({}, {"kind": "aode", "estimator": "laplace"}):
        with pytest.raises(tan.TanError, match="XMLBIF holds"):
            tan.fit(chained(), "y", **options).export("xmlbif")


def test_dot_has_every_arc_and_escapes_names():
    dot = tan.fit(chained().rename({"a0": 'a "0"\\'}), "y").export("dot")
    assert dot.count(" -> ") == 5 + 4 and r'label="a \"0\"\\"' in dot
