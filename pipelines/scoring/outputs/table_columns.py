"""Making a table ready for rows: creating it, adding columns and widening them, never with loss."""

from __future__ import annotations

import re

from tan_core.errors import TanError

from ...databases.base import Transaction
from ...databases.syntax import quote

# The types that tan may have guessed from the first keys that it saw. Any other was chosen.
_GUESSED_TYPE = re.compile(r"(tiny|small|big)int|integer|date|boolean", re.IGNORECASE)


def copy_rows(
    transaction: Transaction, source: str, target: str, where: str = "true", extra: str = ""
) -> None:
    """Add rows of one table to another, which is first made able to hold them unchanged.

    `extra` is one more column for them, as `expression AS name`.
    """
    rows = f"(SELECT *{', ' + extra if extra else ''} FROM {source} WHERE {where}) AS copied"
    incoming = transaction.types_of(rows)
    existing = transaction.column_types(target)
    if not existing:
        transaction.create_table(target, incoming)
        existing = incoming
    values = []
    for name, sql_type in incoming.items():
        if name not in existing:
            transaction.run(f"ALTER TABLE {target} ADD COLUMN {quote(name)} {sql_type}")
        elif existing[name] != sql_type:
            sql_type = _common_type(transaction, rows, target, name, sql_type, existing[name])
        values.append(f"CAST({quote(name)} AS {sql_type})")
    columns = ", ".join(map(quote, incoming))
    transaction.run(f"INSERT INTO {target} ({columns}) SELECT {', '.join(values)} FROM {rows}")


def _common_type(
    transaction: Transaction, rows: str, target: str, name: str, incoming: str, existing: str
) -> str:
    """The column's type, widened first if the incoming values need that."""
    column = quote(name)
    if transaction.survives_cast(rows, column, incoming, existing):
        return existing
    if not _GUESSED_TYPE.fullmatch(existing):
        raise TanError(
            f"column {name!r} of {target} is {existing}, which would change some of these "
            f"{incoming} values: alter its type, or name another out_table"
        )
    wider = incoming if transaction.survives_cast(target, column, existing, incoming) else "text"
    transaction.run(
        f"ALTER TABLE {target} ALTER {column} TYPE {wider} USING CAST({column} AS {wider})"
    )
    return wider
