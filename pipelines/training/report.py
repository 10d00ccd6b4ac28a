"""Gathering what the HTML report shows, and writing it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tan_core.errors import CheckFailed, TanError

from ..audit.checks import audit_files
from ..config.scores import OutputChoice
from ..config.source import SourceSettings
from ..registry.folder import Registry
from ..registry.save import to_files
from ..registry.trained import Trained
from ..report.findings import Findings, kept_findings
from ..report.page import is_report, render_report
from ..report.replacing import refuse_to_replace
from ..report.served import Served
from ..runtime.location import Location
from ..runtime.secrets import one_line
from ..scoring.drift import STRONG_PSI, drift_history
from ..scoring.outputs.opening import open_output
from ..scoring.record import PartitionRecord
from . import report_rows

# A job's report also keeps other versions' figures, for after a rejection or a rollback.
OTHER_VERSIONS_KEPT = 5


def write_report(
    trained: Trained,
    out: str,
    data: Any = None,
    settings: SourceSettings | None = None,
    scores: OutputChoice | None = None,
    registry: Registry | None = None,
) -> None:
    """Write the report, and then raise CheckFailed if its audit failed.

    Args:
        trained: The model.
        out: The file to write. It replaces only an earlier report.
        data: Labelled rows to measure the model on.
        settings: How to read those rows.
        scores: The output of scoring, which must hold scores of this model.
        registry: The model's folder. With it, the audit is of the files as they are stored.
    """
    file = _free_place(out)
    served = _served(trained, scores, registry) if scores else Served()
    if data is None:
        findings = report_rows.from_training_source(trained)
    else:
        findings = report_rows.on_given_rows(trained, data, settings or SourceSettings.parse({}))
    _write(file, trained, registry, findings, served, {})


def write_job_report(
    registry: Registry, version: str | None, out: str, scores: OutputChoice | None
) -> None:
    """The report that a job writes after training, and again after each scoring run.

    Only the first reads the training source. Later ones take its findings from the page itself.
    """
    file = _free_place(out)
    trained = registry.load(version)
    try:
        served = _served(trained, scores, registry) if scores else Served()
    except TanError as error:  # before the first scoring run there are none
        served = Served(note=f"No scores to show: {one_line(error)}.")

    kept = kept_findings(file.read_bytes()) if file.is_file() else {}
    findings = kept.pop(trained.version, None)
    if findings is None:
        has_scored = any(each["version"] == trained.version for each in served.history)
        is_just_trained = trained.version == registry.versions()[-1] and not has_scored
        if is_just_trained:
            findings = report_rows.from_training_source(trained)
        else:
            findings = report_rows.without_reading(trained)

    current = registry.current()
    by_need = sorted(kept, key=lambda name: (name == current, name), reverse=True)
    # Their rows go, as the page should hold no one's values that it does not show.
    others = {name: replace(kept[name], row=None) for name in by_need[:OTHER_VERSIONS_KEPT]}
    _write(file, trained, registry, findings, served, others)


def _free_place(out: str) -> Location:
    file = Location.of(out)
    refuse_to_replace(file, "a report of tan's", is_report)
    return file


def _served(trained: Trained, scores: OutputChoice, registry: Registry | None) -> Served:
    """The drift and monitoring of this model's scores. Raises if the output holds none."""
    output = open_output(scores)
    records = output.records()
    if not records:
        raise TanError(f"{output}: holds no scores")
    versions = {trained.version}
    model_id = trained.lineage.model_id
    if registry:
        versions.update(registry.versions())
        model_id = model_id or registry.model_id()

    def is_own(record: PartitionRecord) -> bool:
        has_own_id = model_id is not None and record.model_id == model_id
        return has_own_id or record.model_version in versions

    if not any(map(is_own, records)):
        example = records[0].model_version
        raise TanError(f"{output}: holds the scores of another model, such as version {example}")
    # Format 1 recorded no id. Beside scores of this model, its scores are a pruned version's.
    own = [record for record in records if is_own(record) or record.model_id is None]

    versions.update(record.model_version for record in own)
    if registry:  # pruned versions, whose replaced scores may have been monitored
        versions.update(registry.log().versions_with(["promoted", "challenger"]))
    table = output.monitoring()
    monitored = table.to_pylist() if table else []
    note = None
    if len(own) < len(records):
        note = f"Partitions that another model scored are left out: {len(records) - len(own):,}."
    return Served(
        output=str(output),
        history=drift_history(own),
        monitored=[row for row in monitored if row["model_version"] in versions],
        strong_psi=STRONG_PSI,
        note=note,
    )


def _write(
    file: Location,
    trained: Trained,
    registry: Registry | None,
    findings: Findings,
    served: Served,
    others: dict[str, Findings],
) -> None:
    files = registry.version(trained.version).files() if registry else to_files(trained)
    checks = audit_files(files)
    if findings.row is None:
        findings = replace(findings, row=report_rows.commonest_row(trained))
    file.write_bytes(render_report(trained, checks, findings, served, others).encode())
    failed = [check.name for check in checks if check.offending]
    if failed:
        raise CheckFailed(f"the audit failed: {', '.join(failed)}; see {file}")
