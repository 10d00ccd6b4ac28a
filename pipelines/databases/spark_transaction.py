"""Writing to Spark, which replaces a partition only once all its new files are written."""

from __future__ import annotations

from collections.abc import Mapping

import pyarrow as pa

from tan_core.errors import TanError

from ..runtime.extras import require
from .journal import JournaledTransaction
from .plain_types import INSTANT, LOCAL_TIME
from .spark_dialect import DIALECT
from .tables import SLOT, Table

_OVERWRITE_MODE = "spark.sql.sources.partitionOverwriteMode"
_PLAIN_FILES = ("parquet", "orc")
_SAFE_FORMATS = (*_PLAIN_FILES, "delta", "iceberg")
# Without it, Delta refuses a space in a column's name. Other formats pass over it.
_ANY_NAMES = "TBLPROPERTIES ('delta.columnMapping.mode' = 'name')"


class SparkTransaction(JournaledTransaction):
    """New tables have the server's default format: Delta on Databricks, and otherwise Parquet."""

    moment_type = "timestamp"
    text_type = "string"
    sql_types = {
        pa.bool_(): "boolean",
        pa.int64(): "bigint",
        pa.float64(): "double",
        pa.string(): text_type,
        pa.date32(): "date",
        LOCAL_TIME: "timestamp_ntz",
        INSTANT: moment_type,
    }

    def all_column_types(self, table: Table) -> dict[str, str]:
        errors = require("pyspark.errors", "spark")
        with self.database.naming_errors():
            try:
                schema = self.connection.table(str(table)).schema
            except errors.AnalysisException as error:
                if error.getCondition() == "TABLE_OR_VIEW_NOT_FOUND":
                    return {}
                raise
        return {field.name: field.dataType.simpleString() for field in schema}

    def insert(self, table: Table, rows: pa.Table) -> None:
        types = require("pyspark.sql.pandas.types", "spark")
        schema = types.from_arrow_schema(rows.schema, prefer_timestamp_ntz=True)
        self.connection.createDataFrame(rows, schema).write.insertInto(str(table))

    def create_statement(self, table: Table, types: Mapping[str, str]) -> str:
        return f"{super().create_statement(table, types)} {_ANY_NAMES}"

    def create_as_statement(self, table: Table, select: str) -> str:
        return f"CREATE TABLE {table} {_ANY_NAMES} AS {select}"

    def create_slotted(self, table: Table, types: Mapping[str, str]) -> None:
        statement = self.create_statement(table, {**types, SLOT: self.text_type})
        self.run(f"{statement} PARTITIONED BY ({SLOT})")

    def create_twin(self, staged: Table, table: Table) -> None:
        self.run(self.create_statement(staged, self.all_column_types(table)))

    def replace_slot(self, table: Table, slot: str, staged: Table) -> None:
        rows = f"SELECT * FROM {staged} WHERE {_in_slot(slot)}"
        if self._layout(table)[0] == "delta":
            self.run(f"INSERT INTO {table} REPLACE WHERE {_in_slot(slot)} {rows}")
            return
        # In the other mode, Spark begins by deleting what it is to overwrite.
        with self.database.naming_errors():
            self.connection.conf.set(_OVERWRITE_MODE, "dynamic")
        self.run(f"INSERT OVERWRITE TABLE {table} {rows}")

    def drop_slot(self, table: Table, slot: str) -> None:
        if self._layout(table)[0] in _PLAIN_FILES:
            self.run(f"ALTER TABLE {table} DROP IF EXISTS PARTITION ({_in_slot(slot)})")
        else:
            self.run(f"DELETE FROM {table} WHERE {_in_slot(slot)}")

    def require_safe(self, table: Table) -> None:
        table_format, partitioned_by = self._layout(table)
        if table_format not in _SAFE_FORMATS or partitioned_by != [SLOT]:
            raise TanError(
                f"{self.database} table {table}: its rows cannot be replaced in one step: it must "
                f"be made USING one of {', '.join(_SAFE_FORMATS)} and PARTITIONED BY a string "
                f"column {SLOT}, or be left for tan to make"
            )

    def replace_table(self, table: Table, staged: Table) -> None:
        rows = f"SELECT * FROM {staged}"
        if list(self.column_types(table).items()) == list(self.column_types(staged).items()):
            self.run(f"INSERT OVERWRITE TABLE {table} {rows}")
        else:
            self.drop(table)
            self.run(self.create_as_statement(table, rows))

    def _layout(self, table: Table) -> tuple[str, list[str]]:
        """A table's format, and the columns by which it is partitioned."""
        table_format = ""
        partitioned_by = []
        section = ""
        for name, value, _ in self.rows(f"DESCRIBE TABLE EXTENDED {table}"):
            if name.startswith("# ") and not value:
                section = name
            elif section == "# Partition Information" and name and name != "# col_name":
                partitioned_by.append(name)
            elif section == "# Detailed Table Information" and name == "Provider":
                table_format = value.lower()
            elif section and "partitionoverwritemode" in value.lower():
                return "", []  # its own setting would overrule ours, and all of it be overwritten
        return table_format, partitioned_by


def _in_slot(slot: str) -> str:
    return f"{SLOT} = {DIALECT.literal(slot)}"
