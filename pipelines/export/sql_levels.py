"""The encoding of values as SQL, in each dialect."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tan_core.schema import Variable

from ..data.engine import literal
from ..data.sources.postgres import escaped

SPACES = [code for code in range(0x3001) if chr(code).isspace()]


@dataclass(frozen=True)
class Dialect:
    """`{}` stands for an expression."""

    literal: Callable[[str], str]
    real: str
    trim: str
    or_nan: str
    date: str
    timestamp: str
    greatest: str
    real_literal: str = "{}"

    def number(self, value: float) -> str:
        """An exponent keeps DuckDB from reading a DECIMAL."""
        text = repr(float(value)).removesuffix(".0")
        return text if "e" in text else f"{text}e0"


_SPACE = r"[\pZ\t-\r\x1c-\x1f\x85]"
_UNICODE_SPACES = "".join(f"\\u{code:04x}" for code in SPACES)
DIALECTS = {
    "duckdb": Dialect(
        literal,
        "CAST({} AS DOUBLE)",
        f"regexp_replace(CAST({{}} AS VARCHAR), '^{_SPACE}+|{_SPACE}+$', '', 'g')",
        " OR isnan({})",
        "CAST({} AS DATE)",
        "CAST({} AS TIMESTAMP)",
        "greatest",
    ),
    "postgres": Dialect(
        lambda text: escaped(text) if "\\" in text else literal(text),
        "CAST({} AS DOUBLE PRECISION)",
        f"btrim(CAST({{}} AS TEXT), E'{_UNICODE_SPACES}')",
        " OR {} = 'NaN'",
        "CAST({} AS DATE)",
        "CAST({} AS TIMESTAMP)",
        "greatest",
        "CAST({} AS DOUBLE PRECISION)",
    ),
    "sqlite": Dialect(
        literal,
        "CAST(nullif({}, '') AS REAL)",
        f"trim(CAST({{}} AS TEXT), char({','.join(map(str, SPACES))}))",
        "",  # SQLite stores NaN as NULL
        "date({})",
        "strftime('%Y-%m-%d %H:%M:%f', {})",
        "max",
    ),
}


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
