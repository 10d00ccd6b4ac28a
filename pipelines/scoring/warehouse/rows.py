"""A partition's rows where they lie, and what the database can say about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...sources.checksum import Checksum
from ...sources.column_names import no_such_column
from ...sources.database import DatabaseFragment
from ...sources.fragment import DerivedFragment
from ...sources.in_warehouse import warehouse_rows, warehouse_sql
from ...sources.request import ReadAs
from ...sources.source import Partition
from ..record import WarehouseDigests
from .aggregates import aggregate
from .hashes import Hashes

SOURCE = "tan_source"  # what the rows are called in a query


class WarehouseRows:
    """A partition of a database, which always is one fragment."""

    def __init__(self, partition: Partition) -> None:
        self._fragment = partition.fragments[0]
        self._selection = warehouse_rows(self._fragment)
        self.columns = self._fragment.columns
        self.database = self._selection.database
        self.dialect = warehouse_sql(self._selection).dialect
        self.relation = f"(\n{self._selection.sql}\n) AS {SOURCE}"

    def with_row_hashes(self, name: str) -> str:
        """Like `relation`, with one more column: the hash from which the stamp was made."""
        row_hash = self._selection.row_hash if self._is_stamped else "0"
        hashed = f"SELECT t.*, {row_hash} AS {self.dialect.quote(name)}"
        return f"({hashed} FROM (\n{self._selection.sql}\n) AS t) AS {SOURCE}"

    def require_as_stamped(self, rows: int, hash_sum: str) -> None:
        """Raise unless a scan `with_row_hashes` met the very rows that were stamped.

        Otherwise a table that was being reloaded could leave wrong scores under the right stamp.
        """
        if self._is_stamped:
            self._stored.require(Checksum.of_aggregates(rows, hash_sum))

    @property
    def _is_stamped(self) -> bool:
        return self._stored.stamp() is not None

    @property
    def _stored(self) -> DatabaseFragment:
        fragment = self._fragment
        while isinstance(fragment, DerivedFragment):
            fragment = fragment.inner
        assert isinstance(fragment, DatabaseFragment)
        return fragment

    def column(self, name: str) -> str:
        """SQL for the column that a model or a record means by this name."""
        matched = self._fragment.match([name])
        if name not in matched:
            raise no_such_column(name, self.columns, self._fragment)
        return self.dialect.column(SOURCE, matched[name])

    def inputs_hash(self, keys: Sequence[str], inputs: Mapping[str, ReadAs]) -> str:
        """SQL for the hash of a row's keys and inputs."""
        columns = [(self.column(name), inputs[name]) for name in sorted(inputs)]
        return Hashes(self.dialect).of_inputs(list(map(self.column, keys)), columns)

    def digests(
        self, keys: Sequence[str], inputs: Mapping[str, ReadAs]
    ) -> tuple[int, WarehouseDigests]:
        """The number of rows and the digests of their keys and inputs, from one scan."""
        hashes = Hashes(self.dialect)
        of_keys = hashes.total(hashes.of_keys(list(map(self.column, keys))))
        of_inputs = hashes.total(self.inputs_hash(keys, inputs))
        totals = ["count(*)", of_keys, of_inputs]
        rows, key_sum, input_sum = aggregate(self.database, totals, self.relation)
        return rows, WarehouseDigests.of(self.dialect.name, keys=key_sum, inputs=input_sum)

    def is_empty(self) -> bool:
        """Whether it has no rows."""
        any_row = f"(SELECT 1 AS one FROM {self.relation} LIMIT 1) AS any_row"
        return aggregate(self.database, ["count(*)"], any_row) == [0]
