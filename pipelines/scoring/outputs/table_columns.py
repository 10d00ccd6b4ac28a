"""Making a table ready for rows: creating it, adding columns and widening them, never with loss."""

from __future__ import annotations

import re
from dataclasses import replace

from tan_core.errors import TanError

from ...databases.tables import Table
from ...databases.transaction import Rows, Transaction

# The types that tan may have guessed from the first keys that it saw. Any other was chosen.
_GUESSED_TYPE = re.compile(
    r"(tiny|small|big)int(\(\d+\))?|integer|int64|date(32)?|bool(ean)?", re.IGNORECASE
)


def fitted(transaction: Transaction, rows: Rows, table: Table) -> Rows:
    """Make a table able to hold rows unchanged, and give them in its types."""
    existing = transaction.column_types(table)
    if not existing:
        transaction.create_table(table, rows.types)
        return rows
    values = dict(rows.values)
    types = dict(rows.types)
    for name, sql_type in rows.types.items():
        if name not in existing:
            transaction.add_column(table, name, sql_type)
        elif existing[name] != sql_type:
            types[name] = _common_type(transaction, rows, table, name, existing[name])
            values[name] = transaction.cast(values[name], types[name])
    return replace(rows, values=values, types=types)


def _common_type(
    transaction: Transaction, rows: Rows, table: Table, name: str, existing: str
) -> str:
    """The column's type, widened first if the incoming values need that."""
    if transaction.survives_cast(rows, name, existing):
        return existing
    wider = rows.types[name]
    if not _GUESSED_TYPE.fullmatch(existing):
        raise TanError(
            f"column {name!r} of {table} is {existing}, which would change some of these "
            f"{wider} values: alter its type, or name another out_table"
        )
    if not transaction.survives_cast(transaction.rows_of(table), name, wider):
        wider = transaction.text_type
    transaction.widen(table, name, wider)
    return wider
