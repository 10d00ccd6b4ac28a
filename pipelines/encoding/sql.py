"""The encoding of values as SQL, in each dialect."""

from __future__ import annotations

from tan_core.schema import Variable

from ..databases.dialect import Dialect


def text_expression(column: str, dialect: Dialect) -> str:
    """Trimmed text, NULL if blank."""
    return f"nullif({dialect.trim.format(column)}, '')"


def amount_expression(variable: Variable, column: str, dialect: Dialect) -> str:
    """A binned column in the type that its edges are compared in."""
    casts = {"date": dialect.date, "timestamp": dialect.timestamp}
    return casts.get(variable.type, dialect.real).format(column)


def bin_expression(variable: Variable, amount: str, dialect: Dialect, unobserved: str) -> str:
    edges, missing = variable.edges or (), f"{amount} IS NULL"
    if variable.type in ("date", "timestamp"):
        bounds = [variable.format_edge(edge) for edge in edges]
        if variable.type == "timestamp":  # SQLite compares them as text with milliseconds
            bounds = [bound if "." in bound else f"{bound}.000" for bound in bounds]
        bounds = [dialect.literal(bound) for bound in bounds]
    else:
        missing += dialect.or_nan.format(amount)
        bounds = [dialect.number(edge) for edge in edges]
    null = variable.null_code if variable.has_null else unobserved
    cases = "".join(f" WHEN {amount} <= {bound} THEN {code}" for code, bound in enumerate(bounds))
    return f"CASE WHEN {missing} THEN {null}{cases} ELSE {len(edges)} END"
