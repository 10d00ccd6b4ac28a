"""The SQL that makes the audit's views over a version's files."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from ..runtime.sql_files import list_sql, read_sql

LENDING = "4_lending"
FOR_PEOPLE = "7_for_people"
FEWEST_LENDING_BINS = 3  # as in the view `LENDING`


def views_file(files: Mapping[str, pa.Table]) -> str:
    """A version's `views.sql`, which needs only DuckDB and the Parquet files beside it."""
    over_files = "".join(read_sql("stored").format(name=name) for name in files)
    return "\n".join([over_files, read_sql("flat"), views_for_checks(files), views_for_people()])


def views_for_people() -> str:
    """The views that no check reads, for DuckDB with the files themselves."""
    return read_sql("listed_counts") + "\n" + read_sql(f"views/{FOR_PEOPLE}")


def views_for_checks(files: Mapping[str, pa.Table]) -> str:
    """The other views in sql/views."""
    texts = []
    for name in list_sql("views"):
        if name == LENDING:
            texts.append(_repeated(read_sql(f"views/{name}"), _most_lending_axes(files)))
        elif name != FOR_PEOPLE:
            texts.append(read_sql(f"views/{name}"))
    return "\n".join(texts)


def _repeated(lending: str, times: int) -> str:
    """A chain of views that ends in `table_counts`. Few databases can aggregate in a recursion."""
    views = []
    for axis in range(1, times + 1):
        name = "table_counts" if axis == times else f"lent_counts_{axis}"
        views.append(lending.format(name=name, previous=f"lent_counts_{axis - 1}", axis=axis))
    return "\n".join(views)


def _most_lending_axes(files: Mapping[str, pa.Table]) -> int:
    """The most axes along which any one table spreads its counts, and one at least."""
    binned = set()
    for variable in files["variables"].select(["variable", "bins"]).to_pylist():
        if (variable["bins"] or 0) >= FEWEST_LENDING_BINS:
            binned.add(variable["variable"])
    most = 1
    for table in files["tables"].select(["child", "given", "spread"]).to_pylist():
        if table["spread"]:
            most = max(most, len(binned.intersection([table["child"], *(table["given"] or ())])))
    return most
