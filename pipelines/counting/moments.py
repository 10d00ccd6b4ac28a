"""The pass over a group of partitions that takes the moments of its Gaussian attributes."""

from __future__ import annotations

import numpy as np

from tan_core.continuous.moments import Moments, take_moments
from tan_core.continuous.plan import MomentPlan
from tan_core.schema import Ints, Schema

from ..encoding.arrow import encode_table
from ..encoding.numbers import encode_numbers
from ..encoding.roles import Roles
from ..runtime.progress import advance
from ..runtime.threads import in_order
from ..sources.request import Batch, Request
from .cache import Entry
from .groups import Group
from .rows import changed_while_read, in_schema_order
from .sampling import level_ids


def group_moments(
    group: Group, roles: Roles, schema: Schema, plan: MomentPlan, request: Request
) -> Moments:
    """Of a group's labelled rows. This is the work that goes to a worker."""

    def of_batch(batch: Batch) -> tuple[Moments, int]:
        labelled = roles.labelled(batch())
        codes, _ = encode_table(schema, labelled.table, plan.levels)
        labels = in_schema_order(labelled.labels, labelled.classes, schema)
        has_new_value = (codes.max(axis=1, initial=0) >= schema.sizes).any()
        if has_new_value or labels.max(initial=0) >= schema.target.size:
            raise changed_while_read(group)
        numbers = encode_numbers(schema, labelled.table, plan.attributes)
        return take_moments(plan, numbers, codes, labels, labelled.weights), len(labels)

    total = Moments.empty(plan)
    for moments, rows in in_order(of_batch, group.batches(request)):
        total = total.plus(moments)
        advance(rows)
    return total


def moments_entry(moments: Moments, schema: Schema) -> Entry:
    """The ids of the classes and contexts go with them, so that a later schema can find each."""
    return {
        "classes": level_ids(schema.target),
        "contexts": _context_ids(moments.plan, schema),
        "centres": moments.centres,
        "sums": moments.sums,
    }


def entry_moments(entry: Entry, schema: Schema, plan: MomentPlan) -> Moments:
    """The moments under a schema with the same Gaussian attributes, and perhaps other levels."""
    moments = Moments.empty(plan)
    old_classes, classes = _matched(entry["classes"], level_ids(schema.target))
    old_contexts, contexts = _matched(entry["contexts"], _context_ids(plan, schema))
    moments.centres[classes] = entry["centres"][old_classes]
    moments.sums[:, classes[:, None], contexts] = entry["sums"][
        :, old_classes[:, None], old_contexts
    ]
    return moments


def _context_ids(plan: MomentPlan, schema: Schema) -> Ints:
    """The contexts before the levels never move, so their positions serve."""
    ids: list[Ints] = [np.arange(plan.pairs.stop, dtype=np.uint64)]
    ids += [level_ids(schema.variables[parent]) for parent in plan.levels]
    return np.concatenate(ids)


def _matched(old_ids: Ints, new_ids: Ints) -> tuple[Ints, Ints]:
    """The positions, on each side, of the ids that both have."""
    _, old, new = np.intersect1d(old_ids, new_ids, return_indices=True)
    return old, new
