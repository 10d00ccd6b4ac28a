"""The queries of an in-warehouse training run, written without running any that reads a row."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

from tan_core.errors import TanError
from tan_core.kinds import KINDS
from tan_core.schema import Schema, Variable

from ..config.commands import TrainSettings
from ..counting.sampling import sample_size
from ..counting.warehouse.columns import Columns
from ..counting.warehouse.levels import Spellings
from ..counting.warehouse.patterns import patterns_query
from ..counting.warehouse.profiles import Grain, profile_query
from ..counting.warehouse.survey import GLANCED_ROWS, survey_query
from ..counting.warehouse.tables import table_queries
from ..counting.warehouse.value_counts import in_chunks
from ..counting.warehouse.weights import weights_query
from ..evaluation.in_warehouse import metrics_query
from ..export.sql_text import comment
from ..registry.folder import Registry
from ..registry.trained import Trained
from ..runtime.secrets import without_password
from ..sources.holdout import Holdout
from ..sources.opening import open_source
from .resolve import resolve


def dry_run(settings: TrainSettings) -> str:
    """A script of the queries, each under a comment. Nothing is written."""
    if not settings.in_warehouse:
        raise TanError("dry_run shows the queries of in_warehouse, which is not set")
    registry = Registry(settings.model)
    current = registry.load() if registry.current() else None
    lines = []
    for about, query in _steps(settings, current):
        lines += [comment(about), f"{query};\n" if query else ""]
    return without_password("\n".join(lines))


def _steps(settings: TrainSettings, current: Trained | None) -> Iterator[tuple[str, str]]:
    if settings.partition_by:
        yield "One scan digests each partition. Those below read only new and changed ones.", ""
    # Listing the partitions would be a scan.
    with open_source(settings.changed(partition_by=[], half_life=None)) as source:
        resolved, roles = resolve(settings.changed(half_life=None), source)
        holdout = Holdout(
            settings.held_out_share, tuple(resolved.key), tuple(sorted(source.columns))
        )
        columns = Columns.of(holdout.training_rows(source).fragments, roles)
        yield from _profiling(columns)
        yield from _counting(columns, settings, current)
        if holdout.share and current is None:
            yield "One scan scores the held-out rows with the new model, and sums its metrics.", ""
        elif holdout.share and current is not None:
            held_out = list(map(holdout.held_out_rows, source.fragments))
            target = current.model.schema.target
            _, query = metrics_query(current, held_out, resolved.weight, target, current.positive)
            yield "The current version's metrics on held-out rows. The new one's are alike.", query


def _profiling(columns: Columns) -> Iterator[tuple[str, str]]:
    if columns.roles.weight:
        yield "What the weights have in common.", weights_query(columns)
    for names in in_chunks(columns.usable):
        about = (
            f"How varied the first {GLANCED_ROWS:,} rows are. A doubtful column is asked in full."
        )
        yield about, survey_query(columns, names, {}, GLANCED_ROWS)
        about = "The values of each column by class. Numbers with many are grouped more coarsely."
        yield about, profile_query(columns, names, Grain({}, ()))


def _counting(
    columns: Columns, settings: TrainSettings, current: Trained | None
) -> Iterator[tuple[str, str]]:
    schema = _likely_schema(columns, current.model.schema if current else None)
    origin = "the current version's" if current else "placeholders"
    yield f"Values and bin edges come from the queries above. Those shown are {origin}.", ""
    met = {each.name: list(each.codes) for each in (schema.target, *schema.variables)}
    spellings = Spellings(met, ())
    attributes = range(len(schema.variables))
    scopes = [(), *((attribute,) for attribute in attributes)]
    kind = KINDS[settings.kind]
    if kind.needs_pairs:
        scopes += combinations(attributes, 2)
    for query in table_queries(columns, 1, schema, spellings, tuple(scopes), rows=0):
        yield "The count tables.", query
    query = patterns_query(columns, 1, schema, spellings, sample_size(schema, has_text=False))
    yield "The sample of encoded patterns.", query
    if kind.needs_larger_tables or not kind.needs_pairs:
        yield f"Kind {settings.kind} may ask for more count tables, with a scan each time.", ""


def _likely_schema(columns: Columns, current: Schema | None) -> Schema:
    known = {each.name: each for each in (current.target, *current.variables)} if current else {}

    def likely(name: str, is_binned: bool) -> Variable:
        kind = columns.kind(name) or "text"
        if is_binned:
            placeholder = Variable(name, kind, edges=(0.0,), has_null=True)
        else:
            placeholder = Variable(name, "text", ("value 1", "value 2"))
        variable = known.get(name, placeholder)
        return variable if bool(variable.bins) == is_binned else placeholder

    variables = [likely(name, columns.is_numeric(name)) for name in sorted(columns.usable)]
    return Schema(likely(columns.roles.target, is_binned=False), tuple(variables))
