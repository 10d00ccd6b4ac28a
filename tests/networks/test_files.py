import gzip
import re

import numpy as np
import polars as pl
import pytest

import tan_pipelines as tan
from tan_pipelines.networks import reading
from tests.networks.cases import SPRINKLER, Network, loaded
from tests.support import assert_close, churn, cli, cli_json, read_scores, refused

XML = """<?xml version="1.0"?>
<BIF VERSION="0.3"><NETWORK><NAME>garden</NAME>
<VARIABLE TYPE="nature"><NAME>rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE><NAME> sprinkler </NAME><OUTCOME>on</OUTCOME><OUTCOME>off</OUTCOME></VARIABLE>
<VARIABLE><NAME>grass</NAME><PROPERTY>position = (1, 2)</PROPERTY>
<OUTCOME>wet</OUTCOME><OUTCOME>damp</OUTCOME><OUTCOME>dry</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>sprinkler</FOR><GIVEN>rain</GIVEN><TABLE>0 1 0.4 0.6</TABLE></DEFINITION>
<DEFINITION><FOR>grass</FOR><GIVEN>rain</GIVEN><GIVEN>sprinkler</GIVEN><TABLE>
0.9 0.1 0.0 <!-- soaked -->
0.7 0.2 0.1
0.5 0.4 0.1
0.0 0.0 1.0</TABLE></DEFINITION>
</NETWORK></BIF>
"""
OLD_STYLE = """// JavaBayes wrote quotes, and neither commas nor bars.
network "The garden" { property "author = A; B" ; }
probability ( "grass" "rain" "sprinkler" ) { /* before its
variables */ table .9 .7 .5 0  .1 .2 .4 0  0 .1 1e-1 1 ; }
variable "rain" { type discrete[2] { "yes" "no" }; property url = http://x/{y} ; }
variable "sprinkler" { type discrete[2] { "on" "off" }; }
variable "grass" { type discrete[3] { "wet" "damp" "dry" }; }
probability ( "rain" ) { table 0.2 0.8 ; }
probability ( "sprinkler" "rain" ) { default 0.4 0.6; ("yes") 0 1; }
"""
WITH_DTD = XML.replace("<BIF ", '<!DOCTYPE BIF SYSTEM "other.dtd" [<!ELEMENT BIF ANY>]><BIF ')
SPELLINGS = {
    "old": OLD_STYLE,
    "windows": "\ufeff" + SPRINKLER.replace("\n", "\r\n"),
    "mac": OLD_STYLE.replace("\n", "\r"),
    "utf-16": SPRINKLER.encode("utf-16"),
    "one line": " ".join(SPRINKLER.split()),
    "xml": XML,
    "xml windows": "\ufeff" + XML.replace("\n", "\r\n"),
    "xml utf-16": XML.encode("utf-16"),
    "xml dtd": WITH_DTD,
    "zipped.gz": gzip.compress(SPRINKLER.encode()),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_is_the_same_network(name, tmp_path):
    (tmp_path / "other.dtd").write_text("not a DTD, so reading it would fail")
    expected = loaded(tmp_path, SPRINKLER).export("bif")
    assert loaded(tmp_path, SPELLINGS[name], name=name).export("bif") == expected


def test_loose_names_and_rounded_rows(tmp_path):
    text = """variable age group { type discrete [ 3 ] { <5, 5 to 12, 12+/adult }; }
    variable y { type discrete [ 2 ] { 1, 0 }; }
    probability ( y ) { table 0.25, 0.75; }
    probability ( age group | y ) { (0) 0.33, 0.33, 0.33; (1) 0.5, 0.5, 0; }"""
    model = loaded(tmp_path, text, "y")
    expected = dict.fromkeys(["<5", "5 to 12", "12+/adult"], 1 / 3)
    assert model.query("age group", {"y": 0}) == pytest.approx(expected)
    assert model.query("y") == pytest.approx({"0": 0.75, "1": 0.25})


@pytest.mark.parametrize(
    ("text", "old", "new", "line", "message"),
    [
        (SPRINKLER, "variable grass", "varible grass", 9, "expected network, variable"),
        (SPRINKLER, "0.4, 0.6;", "0.4, 0.6", 18, "expected a probability or ;"),
        (SPRINKLER, "sprinkler | rain", "sprinkler | rian", 15, "'rian' is not a declared"),
        (SPRINKLER, "sprinkler | rain", "sprinkler | rain, rain", 15, "names 'rain' twice"),
        (SPRINKLER, "0.7, 0.2, 0.1", "0.8, 0.2", 21, "needs 3 probabilities here, and has 2"),
        (SPRINKLER, "0.7, 0.2, 0.1", "0.7, 0.2, 0.2", 21, "rain=yes, sprinkler=off add up to 1.1"),
        (SPRINKLER, "0.7, 0.2, 0.1", "0.7, 0.4, -0.1", 21, "between 0 and 1"),
        (SPRINKLER, "0.7, 0.2, 0.1", "0.7, nan, 0.1", 21, "between 0 and 1"),
        (SPRINKLER, "0.7, 0.2, 0.1", "0.7, O.2, 0.1", 21, "expected a probability, not 'O.2'"),
        (SPRINKLER, "(yes, off)", "(yes, on)", 21, "already given, on line 20"),
        (SPRINKLER, "(yes, off)", "(yes, of)", 21, "'of' is not a state of 'sprinkler'"),
        (SPRINKLER, "(yes, off)", "(yes)", 21, "has 2 parents, and this row names 1"),
        (SPRINKLER, "(no) 0.4, 0.6;", "", 15, "no probabilities for 'sprinkler' given rain=no"),
        (SPRINKLER, "( rain )", "( rain | grass )", 19, "form a cycle: "),
        (SPRINKLER, "( rain )", "( sprinkler )", 15, "already has a table, on line 12"),
        (SPRINKLER, "variable grass", "variable rain", 9, "already declared, on line 3"),
        (SPRINKLER, "damp, dry", "dry, dry", 9, "the state 'dry' twice"),
        (SPRINKLER, "[ 3 ]", "[ 4 ]", 10, "said to have 4 states, and lists 3"),
        (SPRINKLER, "discrete [ 3 ]", "continuous", 10, "the type discrete"),
        (SPRINKLER, "variable grass", 'variable "grass', 9, "quote is never closed"),
        (SPRINKLER, "variable grass", "/* variable grass", 9, "comment is never closed"),
        (SPRINKLER, "dry };", "dry }; property tan_column = 3;", 9, "tan_column does not fit"),
        (SPRINKLER, SPRINKLER, "", 1, "declares no variable"),
        (XML, "0.7 0.2 0.1", "0.7 0.2 0.3", 11, "add up to 1.2"),
        (XML, "0.7 0.2 0.1", "0.7 0.3", 9, "needs 12 probabilities here, and has 11"),
        (XML, "<GIVEN>sprinkler", "<GIVEN>hose", 9, "'hose' is not a declared"),
        (XML, "<FOR>rain</FOR>", "", 7, "DEFINITION needs one FOR"),
        (XML, "<FOR>rain</FOR>", "<FOR>rain</FUR>", 7, "mismatched tag"),
        (XML, "nature", "decision", 3, "is a decision node"),
        (XML, "<BIF ", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF ', 2, "expands no entities"),
        (
            XML,
            "<BIF ",
            '<!DOCTYPE BIF [<!ENTITY a SYSTEM "a.txt">]><BIF ',
            2,
            "expands no entities",
        ),
        (WITH_DTD, "<OUTCOME>wet", "<OUTCOME>&wet;", 6, "expands no entities"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_with_its_line(text, old, new, line, message, tmp_path):
    assert old in text
    with pytest.raises(tan.TanError, match=f"network.bif, line {line}: .*{re.escape(message)}"):
        loaded(tmp_path, text.replace(old, new))


@pytest.mark.parametrize("text", [SPRINKLER, XML], ids=["bif", "xml"])
def test_a_file_cut_anywhere_names_a_line(text, tmp_path):
    for length in range(len(text.rstrip())):
        with pytest.raises(tan.TanError, match=r", line \d+: "):
            loaded(tmp_path, text[:length])


def test_sizes_are_limited(tmp_path, monkeypatch):
    names = [f"v{number}" for number in range(20)]
    text = "".join(f"variable {name} {{ type discrete [3] {{a, b, c}}; }}\n" for name in names)
    with pytest.raises(tan.TanError, match="line 21: the tables pass the limit"):
        loaded(tmp_path, f"{text}probability ( {' '.join(names)} ) {{ default 1 0 0; }}")
    monkeypatch.setattr(reading, "MAX_BYTES", 2**20)
    with pytest.raises(tan.TanError, match="at most 1 MB"):
        loaded(tmp_path, gzip.compress(b" " * 2**21), name="large.bif.gz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(3))
def test_queries_equal_pgmpys_on_files_that_it_wrote(seed, tmp_path):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFWriter, XMLBIFWriter

    network = Network.random(seed, nodes=9)
    theirs = network.pgmpy()
    inference = VariableElimination(theirs)
    for writer in (BIFWriter, XMLBIFWriter):
        ours = loaded(tmp_path, str(writer(theirs)), f"n{seed}")
        for column, evidence in network.enumeration().questions(12):
            expected = inference.query([column], evidence, show_progress=False)
            answer = ours.query(column, evidence)
            assert_close([answer[state] for state in expected.state_names[column]], expected.values)


def awkward():
    names = {"plan": 'the "plan"; {x}', "region": "table", "tenure": "Table", "spend": "€ <5"}
    values = {"basic": "a b", "plus": "a_b", "pro": "default1\n//probability"}
    return churn().with_columns(pl.col("plan").replace(values)).rename(names)


@pytest.mark.filterwarnings("ignore")
def test_pgmpy_reads_our_bif_back_to_the_same_tables():
    from pgmpy.readwrite import BIFReader

    classifier = tan.fit(awkward(), "churned", key="id", kind="kdb", estimator="backoff")
    reader = BIFReader(string=classifier.export("bif"), include_properties=True)
    theirs = reader.get_model()
    model = classifier.trained.model
    names = dict(zip((-1, *model.used), reader.variable_names, strict=True))
    assert theirs.check_model()
    for table in (factor.table for factor in model.factors()):
        cpd = theirs.get_cpds(names[table.conditional.child])
        assert cpd.variables[1:] == [names[parent] for parent in table.conditional.given]
        assert np.array_equal(np.moveaxis(cpd.values, 0, -1), table.probabilities)


@pytest.mark.parametrize("format", ["bif", "xmlbif"])
def test_our_own_files_come_back_with_their_names_bins_and_nulls(format, tmp_path):
    rows = awkward()
    options = {"max_levels": 3, "prior": {"yes": 0.1}, "alpha": 9}
    model = tan.fit(rows, "churned", key="id", **options)
    again = loaded(tmp_path, model.export(format), "churned")
    assert again.trained.model.schema == model.trained.model.schema
    assert_close(again.predict_proba(rows), model.predict_proba(rows))
    refitted = tan.from_network(tmp_path / "network.bif", "churned", rows, **options)
    assert_close(refitted.predict_proba(rows), model.predict_proba(rows))


def test_an_imported_network_serves_like_any_model(tmp_path):
    import duckdb

    (tmp_path / "garden.bif").write_text(SPRINKLER)
    folder = ["--model", tmp_path / "model"]
    printed = cli("import", tmp_path / "garden.bif", "--target", "rain", "--key", "id", *folder)
    assert "the tables are those of garden.bif" in printed.stdout
    assert "no 80.0%, yes 20.0%" in printed.stdout
    rows = pl.DataFrame(
        {
            "id": range(5),
            "sprinkler": ["on", "off", None, "off", None],
            "grass": ["wet", "wet", "wet", None, None],
        }
    )
    expected = [0, 1, 0.14 / 0.3, 0.2 / 0.68, 0.2]
    source = tmp_path / "rows.parquet"
    rows.write_parquet(source)
    cli("score", source, *folder, "--out", tmp_path / "scores", "--reasons", 2)
    assert_close(read_scores(tmp_path / "scores").sort("id")["p_yes"], expected, 1e-7)
    assert cli_json("audit", *folder)["passed"]
    model = tan.load(tmp_path / "model")
    assert model.trained.lineage.imported_from == "garden.bif"
    assert str(tmp_path) not in model.trained.lineage.model_dump_json()
    assert model.query("sprinkler", {"rain": "yes"}) == {"on": 0, "off": 1}
    assert_close(duckdb.sql(model.export("sql", table="rows")).pl().sort("id")["p_yes"], expected)
    sums = model.explain(rows).group_by("row").agg(pl.sum("contribution"), pl.first("score"))
    assert sums["score"].is_finite().all()
    assert_close(sums["contribution"], sums["score"])
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text().partition("<script>")[0]
    assert "No rows were counted" in page and "training rows" not in page
    assert not re.search(r"\bnan\b", page, re.IGNORECASE)
    with pytest.raises(tan.TanError, match="no counts to add to"):
        model.update({"rain": "no", "sprinkler": "on", "grass": "wet"})


def test_a_structure_is_fitted_to_rows(tmp_path):
    rows = loaded(tmp_path, SPRINKLER).sample(500, seed=0).with_columns(noise=pl.int_range(500) % 3)
    rows.rename({"grass": "Grass"}).write_csv(tmp_path / "rows.csv")
    command = ["import", tmp_path / "network.bif", "--target", "rain", "--model", tmp_path / "m"]
    report = cli_json(*command, "--source", tmp_path / "rows.csv")
    assert (report["rows"], report["estimator"], report["imported_from"]) == (500, "backoff", None)
    assert report["columns"] == ["Grass", "sprinkler"]
    assert report["edges"] == [["sprinkler", "Grass"]]
    assert cli_json("audit", "--model", tmp_path / "m", "--source", tmp_path / "rows.csv")["passed"]
    assert "alpha applies only where the network is fitted" in refused(*command, "--alpha", 2)
    with pytest.raises(tan.TanError, match="no column 'grass'"):
        loaded(tmp_path, SPRINKLER, data=rows.drop("grass"))
    with pytest.raises(tan.TanError, match="kind cannot be set"):
        loaded(tmp_path, SPRINKLER, data=rows, kind="tan")
    with pytest.raises(tan.TanError, match=r"network\.bif: no column 'snow'"):
        loaded(tmp_path, SPRINKLER, "snow")


def test_a_class_that_is_never_drawn_is_kept(tmp_path):
    model = loaded(tmp_path, SPRINKLER.replace("0.2, 0.8", "1e-9, 0.999999999"))
    model.save(tmp_path / "model")
    again = tan.load(tmp_path / "model")
    row = {"sprinkler": "off", "grass": "wet"}
    assert again.predict_one(row)["yes"] == pytest.approx(1)
    assert np.isfinite(again.explain(row)["contribution"].to_numpy()).all()
    again.report(tmp_path / "report.html")


def test_the_summary_has_the_targets_own_arcs(tmp_path):
    assert "rain -> sprinkler, sprinkler -> grass" in repr(loaded(tmp_path, SPRINKLER, "sprinkler"))
