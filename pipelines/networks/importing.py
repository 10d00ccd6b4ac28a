"""A network from another tool as a model: with its own tables, or with its structure alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tan_core.conditionals import Conditional, Table
from tan_core.counts import Counts
from tan_core.dependence import Dependence
from tan_core.drawing import draw_rows
from tan_core.errors import TanError
from tan_core.learn import Learned
from tan_core.model import Component, Factor, Model
from tan_core.schema import CLASS, Schema

from ..config.commands import FitSettings
from ..counting.held_rows import HeldRows
from ..counting.rows import Rows
from ..encoding.retyping import DECIMAL
from ..encoding.target import class_order
from ..registry.records import Lineage
from ..registry.trained import Trained
from ..scoring.observed import REFERENCE_PER_CLASS
from ..sources.column_names import find_column, match_columns
from ..sources.opening import open_source
from ..training.assemble import assemble
from ..training.fit import fit_source
from .reading import ReadNetwork

# Reasons, importance and drift compare a row with the usual ones, which for an imported network
# are drawn from it. With so many, a share is off by 0.16 of a point at most (a standard error).
REFERENCE_ROWS = 100_000
REFERENCE_CELLS = 2**27  # the codes of a very wide network are held to this, by fewer rows
WITHOUT_DATA = ("key", "positive", "threshold", "cost")  # the settings that need no rows
STRUCTURE = ("kind", "search", "require_edge", "forbid_edge")  # the file decides these


def imported(network: ReadNetwork, target: str, options: Mapping[str, Any]) -> Trained:
    """A model that scores by the file's own tables."""
    target = find_column(str(target), list(network.variables), network.file_name)
    FitSettings.parse({**options, "target": target})  # which names a misspelt setting as such
    for name in options:
        if name not in WITHOUT_DATA:
            raise TanError(f"{name} applies only where the network is fitted to data")
    settings = FitSettings.parse(
        {**options, "target": target, "kind": "bn", "estimator": "laplace"}
    )
    schema = _schema(network, target)
    member = (_component(network, schema),)
    rows = min(REFERENCE_ROWS, REFERENCE_CELLS // len(network.variables))
    bare = Model(schema, np.ones(schema.target.size), (member,))
    codes = draw_rows(bare, rows, np.random.default_rng(0))
    drawn = Rows(codes[:CLASS], codes[CLASS].astype(schema.target.dtype), None)
    counts = Counts(schema, HeldRows([drawn], schema, REFERENCE_PER_CLASS))
    dependence = Dependence(counts, bare.used)
    dependence.pairs = sorted({(min(edge), max(edge)) for edge in bare.edges})
    trained = assemble(settings, {0: counts}, [Learned(member, dependence)], (), dependence)
    summary = trained.summary.changed(rows=rows, likely_leaks=[], pairs_too_large=0)
    attributes = [name for name in network.variables if name != target]
    lineage = Lineage(imported_from=network.file_name, attributes=attributes)
    return replace(trained, summary=summary, lineage=lineage, sample=None)


def fitted(network: ReadNetwork, target: str, data: Any, options: Mapping[str, Any]) -> Trained:
    """A model with the file's arcs, whose levels and tables are counted from the data."""
    target = find_column(str(target), list(network.variables), network.file_name)
    for name in STRUCTURE:
        if name in options:
            raise TanError(f"{name} cannot be set, as the structure is the network's")
    chosen = {**options, "target": target, "kind": "bn", "search": "none"}
    if "alpha" not in options:
        chosen.setdefault("estimator", "backoff")  # a true network, as the file's is
    settings = FitSettings.parse(chosen)
    settings.refuse_unused([settings.kind])
    with open_source(settings, data, list(network.variables)) as source:
        columns = {name: find_column(name, source.columns, source.name) for name in network.parents}
        settings = _with_structure(settings, network, columns, source.columns)
        return fit_source(source, settings)


def _with_structure(
    settings: FitSettings, network: ReadNetwork, columns: Mapping[str, str], present: Sequence[str]
) -> FitSettings:
    """`columns` gives the source's name for each variable, and `present` all its columns."""
    named = [*settings.key, *settings.text, *filter(None, [settings.weight])]
    kept = {*columns.values(), *match_columns(named, present).values()}
    binned_by_user = match_columns(settings.column_bins, present).values()
    edges = []
    categorical = list(settings.categorical)
    column_bins: dict[str, Any] = dict(settings.column_bins)
    for name, variable in network.variables.items():
        column = columns[name]
        edges += [(columns[parent], column) for parent in network.parents[name]]
        if column in binned_by_user or name == settings.target:
            continue
        if variable.edges:
            own_edges = list(map(variable.format_edge, variable.edges))
            column_bins[column] = {"edges": own_edges, "labels": list(variable.values)}
        elif variable.values and all(map(DECIMAL.fullmatch, variable.values)):
            categorical.append(column)  # its numbers are states, not amounts
    return settings.changed(
        require_edge=edges,
        exclude=[column for column in present if column not in kept],
        include=[column for name, column in columns.items() if name != settings.target],
        categorical=categorical,
        column_bins=column_bins,
    )


def _schema(network: ReadNetwork, target: str) -> Schema:
    """Classes are put in the order that training would give them."""
    variable = network.variables[target]
    if variable.edges is not None or variable.has_null:
        raise TanError(f"the target {target!r} has bins or a level for nulls, so it has no classes")
    if variable.size < 2 or len(network.variables) < 2:
        raise TanError(f"the target {target!r} needs two states, and another variable beside it")
    variable = replace(variable, values=class_order(list(variable.values)))
    others = sorted(network.variables.keys() - {target})
    return Schema(variable, tuple(network.variables[name] for name in others))


def _component(network: ReadNetwork, schema: Schema) -> Component:
    nodes = {name: node for node, name in enumerate(schema.names)}
    nodes[schema.target.name] = CLASS
    as_written = network.variables[schema.target.name].labels
    class_positions = [as_written.index(label) for label in schema.classes]
    factors = []
    for name, node in sorted(nodes.items(), key=lambda pair: pair[1]):
        conditional = Conditional(node, tuple(nodes[parent] for parent in network.parents[name]))
        cells = network.tables[name]
        if CLASS in conditional.nodes:
            cells = cells.take(class_positions, axis=conditional.nodes.index(CLASS))
        factors.append(Factor.plain(Table(conditional, cells, strength=0.0)))
    return Component(tuple(factors), np.zeros(schema.target.size))
