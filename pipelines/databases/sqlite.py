"""SQLite, for which tan writes SQL but which it neither reads nor writes."""

from .dialect import SPACES, Dialect

DIALECT = Dialect(
    name="sqlite",
    real="CAST(nullif({}, '') AS REAL)",  # NaN needs no test: SQLite stores it as NULL
    trim=f"trim(CAST({{}} AS TEXT), char({','.join(map(str, SPACES))}))",
    date="date({})",
    timestamp="strftime('%Y-%m-%d %H:%M:%f', {})",
    greatest="max",
    table_prefix="main.",
)
