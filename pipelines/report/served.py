"""What became of a model in use: the drift of scored partitions, and monitored metrics."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..sources.partition_names import partition_order, partition_texts
from .charts import BLUE, GREY, ORANGE, WIDE, Chart, chart, label, short_label

Row = dict[str, Any]
WHOLE_SOURCE = "(all rows)"
TICKS = 10  # partitions named under a chart; the tables name them all
TICK_WIDTH = 22
MONITORED_METRICS = {"auc": "AUC", "log_loss": "log loss"}


@dataclass(frozen=True)
class Served:
    """The records kept with a model's scores."""

    output: str | None = None
    history: list[Row] = field(default_factory=list)  # as `tan drift --json` prints it
    monitored: list[Row] = field(default_factory=list)  # what `tan monitor` left
    strong_psi: float = math.inf  # above this, a column or the score has shifted
    note: str | None = None

    def partitions(self) -> list[Row]:
        """Oldest first, each with its `name` and all that `shifted` in it, the most first."""
        lines = []
        for record in self.history:
            measured = _column_psi(record) | {"the score": record["score_psi"] or 0.0}
            shifted = [(name, psi) for name, psi in measured.items() if psi > self.strong_psi]
            shifted.sort(key=lambda pair: -pair[1])
            lines.append(record | {"name": _name(record["partition"]), "shifted": shifted})
        return lines

    def columns(self) -> list[Row]:
        """Each column's highest PSI, where that was, and when it first shifted; the most first."""
        lines: dict[str, Row] = {}
        for record in self.history:
            partition = _name(record["partition"])
            for name, psi in _column_psi(record).items():
                line = lines.setdefault(name, {"name": name, "psi": -1.0, "shifted": []})
                if psi > line["psi"]:
                    line.update(psi=psi, partition=partition)
                if psi > self.strong_psi:
                    line["shifted"].append(partition)
        return sorted(lines.values(), key=lambda line: -line["psi"])

    def drift_chart(self) -> Chart | None:
        """The PSI of the score and of the column that moved most, in every partition."""
        if len(self.history) < 2:
            return None
        names = [record["partition"] for record in self.history]
        worst = [record["worst"]["psi"] for record in self.history]
        notes = []
        for name, (_, column) in zip(names, worst, strict=True):
            notes.append(f"{label(name)}<br>{label(column or '')}")
        of_columns = _line([psi for psi, _ in worst], notes, "the column that moved most", ORANGE)
        score_psi = [record["score_psi"] for record in self.history]
        of_score = _line(score_psi, [label(name) for name in names], "the score", BLUE)
        y = {"title": "PSI", "rangemode": "tozero"}
        return _over_partitions([of_columns, of_score], names, y, self.strong_psi)

    def results(self) -> list[Row]:
        """The monitor's results, by partition and then by version."""

        def order(row: Row) -> tuple[Any, str]:
            return partition_order(row["source_partition"]), row["model_version"]

        ordered = sorted(self.monitored, key=order)
        return [row | {"name": _name(row["source_partition"])} for row in ordered]

    def result_charts(self, expected: Row | None) -> list[Chart]:
        """A chart for each metric of the current scores. A dotted line marks `expected`."""
        rows = [row for row in self.results() if row["is_current"]]
        names = [row["source_partition"] for row in rows]
        notes = [f"{label(row['name'])}<br>{label(row['model_version'])}" for row in rows]
        charts = []
        for metric, title in MONITORED_METRICS.items():
            values = [row[metric] for row in rows]
            if sum(value is not None for value in values) > 1:
                mark = expected[metric] if expected else None
                line = _line(values, notes, title, BLUE)
                charts.append(_over_partitions([line], names, {"title": title}, mark))
        return charts


def _name(partition: str) -> str:
    """As its folders are named, but with the values unescaped."""
    folders = [f"{column}={text or ''}" for column, text in partition_texts(partition).items()]
    return "/".join(folders) or WHOLE_SOURCE


def _column_psi(record: Row) -> dict[str, float]:
    """Dates and partition columns must move, so they are left out."""
    columns = record["features"].items()
    return {name: column["psi"] for name, column in columns if not column["is_calendar"]}


def _line(values: Sequence[float | None], notes: Sequence[str], name: str, colour: str) -> Row:
    return {
        "y": list(values),
        "mode": "lines+markers",
        "name": name,
        "line": {"color": colour, "width": 1.5},
        "marker": {"size": 5},
        "text": list(notes),
        "hovertemplate": "%{text}: %{y:.3f}<extra></extra>",
    }


def _over_partitions(
    lines: Sequence[Row], partitions: Sequence[str], y: Row, mark: float | None
) -> Chart:
    """Ticks give only the partitions' values, which is where they differ. The last is named."""
    step = math.ceil(len(partitions) / TICKS)
    positions = list(range(len(partitions) - 1, -1, -step))
    ticks = []
    for position in positions:
        values = partition_texts(partitions[position]).values()
        ticks.append(short_label("/".join(value or "" for value in values), TICK_WIDTH))
    columns = "/".join(partition_texts(partitions[-1]))
    x = {"tickvals": positions, "ticktext": ticks, "title": short_label(columns, 4 * TICK_WIDTH)}
    x["tickangle"] = -30  # so that the newest partition's label stays inside the chart
    traces = list(lines)
    if mark is not None:
        traces.append(
            {
                "x": [0, len(partitions) - 1],
                "y": [mark, mark],
                "mode": "lines",
                "line": {"color": GREY, "dash": "dot"},
                "hoverinfo": "skip",
                "showlegend": False,
            }
        )
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom"}
    return chart(traces, (WIDE, 270), x, y, showlegend=len(lines) > 1, legend=legend)
