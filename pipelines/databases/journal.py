"""Transactions for databases that have none, but can replace one partition of a table in a step.

Every table is partitioned by one more column, its slot. To make changes:

1. The new content of each slot that they touch is staged.
2. A journal is written: a table of one row, which lists those slots. This is the commit.
3. Each slot is replaced or dropped. Doing so twice does no harm.
4. The journal is dropped, and then the staged tables.

Whoever writes next and finds a journal repeats steps 3 and 4. So a slot is always whole, and
after any failure either no change is made or all are.
"""

from __future__ import annotations

import json
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from .staging import StagingTransaction
from .tables import SLOT, Table
from .transaction import Change, Rows, unique_name

JOURNAL = "journal"


@dataclass(frozen=True)
class _Step:
    """One slot of a table, and the staged table that has its new rows, if it is to have any."""

    table: str
    slot: str
    staged: str | None


class JournaledTransaction(StagingTransaction):
    """No two of the changes that are applied together may be to the same table."""

    @abstractmethod
    def all_column_types(self, table: Table) -> dict[str, str]:
        """Like `column_types`, with the slot."""

    @abstractmethod
    def create_slotted(self, table: Table, types: Mapping[str, str]) -> None:
        """Make a table with these columns and the slot, by which it is partitioned."""

    @abstractmethod
    def create_twin(self, staged: Table, table: Table) -> None:
        """Make an empty table from which the slots of another can be replaced."""

    @abstractmethod
    def replace_slot(self, table: Table, slot: str, staged: Table) -> None:
        """Give a table the rows that its twin has in a slot, in one step. The twin keeps them."""

    @abstractmethod
    def drop_slot(self, table: Table, slot: str) -> None:
        """Remove the rows of a slot, if there are any, in one step."""

    def column_types(self, table: Table) -> dict[str, str]:
        types = self.all_column_types(table)
        types.pop(SLOT, None)
        return types

    def create_table(self, table: Table, types: Mapping[str, str]) -> None:
        self.create_slotted(table, types)

    def is_unfinished(self, table: Table) -> bool:
        return bool(self.database.tables_for(table, JOURNAL))

    def apply(self, changes: Sequence[Change]) -> None:
        steps = []
        for change in changes:
            steps += self._stage_slots(change)
        if not steps:
            return
        text = self.syntax.literal(json.dumps([asdict(step) for step in steps]))
        journal = self.writing.beside(self.writing.prefix(JOURNAL) + unique_name())
        self.database.require_lock(self.writing)
        staged = self.staged
        self.staged = []  # they must outlast any failure from here on
        self.run(self.create_as_statement(journal, f"SELECT {text} AS steps"))
        self._finish(journal, steps)
        self.staged = staged

    def recover(self) -> None:
        for journal in self.database.tables_for(self.writing, JOURNAL):
            steps = []
            for (text,) in self.rows(f"SELECT steps FROM {journal}"):  # none if it was cut short
                steps = [_Step(**fields) for fields in json.loads(text)]
            self._finish(journal, self._still_possible(steps))
        super().recover()

    def _stage_slots(self, change: Change) -> list[_Step]:
        """Stage the rows that the touched slots keep, and those that they gain."""
        table = change.table
        touched = self._slots(table, change.remove) if change.remove else set()
        if change.add:
            touched.add(change.slot)
        if not touched:
            return []
        staged = self.new_table()
        self.create_twin(staged, table)
        is_kept = f"{SLOT} IN ({', '.join(map(self.syntax.literal, sorted(touched)))})"
        if change.remove:
            is_kept += f" AND NOT coalesce({change.remove}, false)"
        kept = self.rows_of(table, is_kept).with_column(SLOT, SLOT, self.text_type)
        statement = self.insert_statement(staged, kept)
        if change.add:
            statement += f" UNION ALL {self._in_columns_of(kept, change.add, change.slot)}"
        self.run(statement)
        filled = self._slots(staged, "true")
        steps = []
        for slot in sorted(touched):
            steps.append(_Step(table.name, slot, staged.name if slot in filled else None))
        return steps

    def _in_columns_of(self, kept: Rows, added: Rows, slot: str) -> str:
        values = dict(added.values) | {SLOT: self.syntax.literal(slot)}
        return added.select(values.get(name, "NULL") for name in kept.values)

    def _slots(self, table: Table, where: str) -> set[str]:
        query = f"SELECT DISTINCT {SLOT} FROM {table} WHERE {where} AND {SLOT} IS NOT NULL"
        return {slot for (slot,) in self.rows(query)}

    def _still_possible(self, steps: Sequence[_Step]) -> list[_Step]:
        """Without those for tables that the user has dropped since."""
        return [step for step in steps if self.column_types(self.writing.beside(step.table))]

    def _finish(self, journal: Table, steps: Sequence[_Step]) -> None:
        for step in steps:
            self.database.require_lock(self.writing)
            table = self.writing.beside(step.table)
            if step.staged:
                self.replace_slot(table, step.slot, self.writing.beside(step.staged))
            else:
                self.drop_slot(table, step.slot)
        self.drop(journal)
