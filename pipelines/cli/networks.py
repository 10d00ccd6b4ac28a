"""Commands for true networks: asking one a question, and importing one."""

from __future__ import annotations

from typing import Any

import click

from tan_core.errors import TanError
from tan_core.kinds import KINDS

from ..config.commands import FitSettings, ModelChoice
from ..report.summaries import model_summary
from ..report.text import Report, printable, table
from .options import as_json, flags, given, show

# The file decides the columns and the structure, so these flags and each kind's own do not apply.
_NOT_FOR_IMPORT = {"target", "kind", "exclude", "include", "select", "select_by", "max_redundancy"}


@click.command()
@click.argument("column")
@click.argument("evidence", nargs=-1, metavar="[COLUMN=VALUE]...")
@flags(ModelChoice)
@as_json
def query(
    column: str, evidence: tuple[str, ...], model: str, version: str | None, as_json: bool
) -> None:
    """Show the probability of each value of COLUMN, given the values of any others."""
    from ..networks.questions import Questions, require_true_network
    from ..registry.folder import Registry
    from ..scoring.predict import Predictor

    trained = Registry(model).load(version)
    require_true_network(trained, "query")
    questions = Questions(Predictor(trained))
    known = _evidence(evidence, questions.columns)
    answers = []
    for value, probability in questions.query(column, known).items():
        answers.append({"value": value, "probability": probability})
    report = {"version": trained.version, "column": column, "evidence": known, "answers": answers}
    show(report, as_json, _answer_text)


@click.command("import")
@click.argument("network")
@click.option("--target", required=True, help="The variable to predict.")
@click.option("--model", required=True, help="The folder of model versions.")
@flags(FitSettings, skip=_NOT_FOR_IMPORT.union(*(kind.settings for kind in KINDS.values())))
@as_json
def import_network(network: str, model: str, target: str, as_json: bool, **options: Any) -> None:
    """Store a BIF or XMLBIF file as the current version; with --source, fit its arcs to rows."""
    from ..api import from_network, load

    chosen = given(options)
    version = from_network(network, target, chosen.pop("source", None), **chosen).save(model)
    stored = f"Version     {version} (audited, now current in {printable(model)})"
    show(load(model, version).summary(), as_json, lambda each: f"{model_summary(each)}\n{stored}")


def _evidence(texts: tuple[str, ...], columns: list[str]) -> dict[str, str]:
    """Each text is cut at its first equals sign, unless a column's name holds that sign."""
    known = {}
    for text in texts:
        if "=" not in text:
            raise TanError(f"evidence is written COLUMN=VALUE, and {text!r} is not")
        fitting = [name for name in columns if text.startswith(f"{name}=")]
        name = max(fitting, key=len, default=text.partition("=")[0])
        if name in known:
            raise TanError(f"the evidence gives {name!r} twice")
        known[name] = text[len(name) + 1 :]
    return known


def _answer_text(report: Report) -> str:
    rows = []
    for answer in report["answers"]:
        value = "(missing)" if answer["value"] is None else str(answer["value"])
        rows.append((value, answer["probability"]))
    return table([report["column"], "probability"], rows)
