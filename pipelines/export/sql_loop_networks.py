"""Networks, and mixtures of them, scored row by row with loops.

Summing an attribute out leaves a *message*: an array with a log for each class and each
combination of the levels that the row tries for the attribute's remaining neighbours.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tan_core.counts import Scope
from tan_core.graph import elimination_order
from tan_core.model import Model

from ..databases.loop_dialect import LOG_OF_ZERO, LoopDialect
from .sql_gaussians import GaussianSql
from .sql_loops import CLASS_INDEX, Arrays, ArrayTable, Steps, for_each_class, of_class, tried
from .sql_parts import Part, parts_of
from .sql_text import NamedQuery, any_null, chained


@dataclass(frozen=True)
class _Message:
    column: str
    scope: Scope  # the class varies fastest in the array, then these attributes in their order
    depth: int  # of the step that makes it


class LoopNetworkSql:
    """Scores are log joint probabilities. The column v<p> holds those of part p, and gaps<p>
    whether the row lacks one of its attributes."""

    def __init__(self, model: Model, dialect: LoopDialect, kept: Sequence[str]) -> None:
        self.model = model
        self.dialect = dialect
        self.kept = kept
        self.gaussians = GaussianSql.of(model, dialect)
        self.sizes = model.schema.sizes
        self.parts = parts_of(model)
        self.width = self.parts[0].width
        self.arrays = Arrays(dialect, model.schema)
        self.messages: dict[int, dict[str, str]] = defaultdict(dict)  # the columns at each depth

    def queries(self) -> list[NamedQuery]:
        """From `tan_levels` to `tan_scores`."""
        joints = {}
        for part in self.parts:
            joints[f"v{part.number}"] = for_each_class(self.width, self._joint(part), self.dialect)
        steps = Steps(self.arrays.query("tan_levels"), self.dialect)
        for depth in sorted(self.messages):
            steps.add(f"tan_summed_{depth}", self.messages[depth])
        steps.add("tan_parts", joints)
        return steps.ending_in_scores(self.kept, self._combine(steps))

    def _joint(self, part: Part) -> str:
        """A part's log joint probability with the class CLASS_INDEX."""
        constant, *tables = [self.arrays.add(scope, values) for scope, values in part.tables]
        terms = [table.observed_value() for table in (constant, *tables)]
        joint = chained(terms, "\n  + ")
        if part.eliminates:
            roots = self._eliminate(part, tables)
            summed = chained([constant.value(), *map(self._read, roots)], " + ")
            return f"CASE WHEN gaps{part.number} THEN {summed} ELSE {joint} END"
        condition = part.condition or self._alone(part)
        return f"CASE WHEN {condition} THEN {joint} ELSE {LOG_OF_ZERO} END" if condition else joint

    def _alone(self, part: Part) -> str | None:
        """The condition under which a fallback takes part: that no other of its bag does."""
        others = [each.condition for each in self.parts if each.bag == part.bag and each.condition]
        if not part.is_fallback or not others:
            return None
        return f"NOT coalesce({chained(others, ' OR ')}, FALSE)"

    def _eliminate(self, part: Part, tables: list[ArrayTable]) -> list[_Message]:
        """Sum each attribute out of a part's incomplete rows. Gives the messages that are left."""
        self.messages[0][f"gaps{part.number}"] = f"({any_null(part.attributes)})"
        pending: list[_Message] = []
        cliques = elimination_order((table.scope for table in tables), self.sizes.__getitem__)
        for node, *around in cliques:
            touching = [table for table in tables if node in table.scope]
            tables = [table for table in tables if node not in table.scope]
            inbox = [message for message in pending if node in message.scope]
            pending = [message for message in pending if node not in message.scope]
            depth = 1 + max((message.depth for message in inbox), default=0)
            message = _Message(f"w{part.number}_{node}", tuple(around), depth)
            self.messages[depth][message.column] = self._sum_out(
                part, node, message, touching, inbox
            )
            pending.append(message)
        return pending

    def _sum_out(
        self,
        part: Part,
        node: int,
        message: _Message,
        tables: Sequence[ArrayTable],
        inbox: Sequence[_Message],
    ) -> str:
        """A message's array. Its place `j` tells the class, and which levels are being tried."""
        indices = {node: "i"}
        count = str(self.width)
        for attribute in message.scope:
            indices[attribute] = f"{self.dialect.quotient('j', count)} % {self._tried(attribute)}"
            count += f" * {self._tried(attribute)}"
        label = f"j % {self.width}"
        levels = {each: f"coalesce(x{each}, {index})" for each, index in indices.items()}
        terms = [table.value(levels, label) for table in tables]
        terms += [self._read(other, indices, label) for other in inbox]
        if self.gaussians and node in self.gaussians.parents:
            evidence = self.gaussians.evidence(node, "i", label)
            terms.append(f"CASE WHEN x{node} IS NULL THEN {evidence} ELSE 0e0 END")
        logs = self.dialect.each("i", self._tried(node), chained(terms, " + "))
        count = f"CASE WHEN gaps{part.number} THEN {count} ELSE 0 END"
        return self.dialect.each("j", count, self.dialect.log_sum(logs))

    def _read(
        self, message: _Message, indices: dict[int, str] | None = None, label: str = CLASS_INDEX
    ) -> str:
        place = label if self.width > 1 else "0"
        stride = str(self.width)
        for attribute in message.scope:
            assert indices is not None
            place += f" + {indices[attribute]} * {stride}"
            stride += f" * {self._tried(attribute)}"
        return self.dialect.element(message.column, place)

    def _tried(self, attribute: int) -> str:
        return tried(attribute, self.sizes[attribute])

    def _combine(self, steps: Steps) -> list[str]:
        """Mix each bag's parts, then average the bags. Gives each class's score."""
        bags: dict[int, list[str]] = defaultdict(list)
        for part in self.parts:
            bags[part.bag].append(f"v{part.number}")
        if self.model.members[0][0].label is not None:  # a part for each class
            by_class = zip(*bags.values(), strict=True)
            return [f"({' + '.join(columns)}) / {len(bags)}" for columns in by_class]
        mixed = []
        for columns in bags.values():
            logs = [of_class(self.width, column, CLASS_INDEX, self.dialect) for column in columns]
            if len(logs) > 1:
                logs = [self.dialect.log_sum(f"array({', '.join(logs)})")]
            mixed += logs
        mean = f"({' + '.join(mixed)}) / {len(bags)}"
        steps.add("tan_mixed", {"v": for_each_class(self.width, mean, self.dialect)})
        return [of_class(self.width, "v", label, self.dialect) for label in range(self.width)]
