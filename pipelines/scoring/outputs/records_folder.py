"""What goes with a folder of scores: its history, and its records as a table.

They lie beside the scores, because some readers take in every file below a folder, hidden or not.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq

from ...runtime.location import Location
from ...runtime.threads import in_order
from ..record import RECORD_COLUMNS, PartitionRecord, read_record
from .base import Stored
from .score_file import read_footer

BESIDE_ENDING = ".records"
INSIDE_NAME = "_tan"
TIME_FORMAT = "%Y%m%dT%H%M%S%fZ"
REPLACED_AT = "replaced_at="


class RecordsFolder:
    """`SCORES.records`, or `SCORES/_tan` where tan may not write beside the scores. There its
    files end in `.pq`, so that a glob for the scores does not count them too."""

    def __init__(self, scores: Location) -> None:
        real = Location.of(scores.identity)
        self._inside = real / INSIDE_NAME
        self._beside = real.parent / f"{real.name}{BESIDE_ENDING}"
        is_inside = self._inside.is_folder() or real.is_top()
        self.root = self._inside if is_inside else self._beside

    def claim(self) -> None:
        """Make the folder, and move it inside if that is refused."""
        try:
            (self.root / ".keep").write_bytes(b"")
        except OSError:
            if self.root == self._inside or self._has_records():
                raise
            self.root = self._inside
            self.claim()

    def _has_records(self) -> bool:
        try:
            return self._file("partitions").is_file()
        except OSError:  # a run that may not even look there has never written there
            return False

    @property
    def drafts(self) -> Location:
        """Where files are written before they take their place."""
        return self.root / ".drafts"

    def records(self) -> dict[str, PartitionRecord]:
        """The table of records. It follows from the footers, so losing it loses little."""
        table = self.read_table("partitions")
        rows = [] if table is None else table.to_pylist()
        records = (read_record(row.get("tan_record"), row) for row in rows)
        return {record.source_partition: record for record in records if record}

    def save_records(self, current: Sequence[PartitionRecord], history: Sequence[Stored]) -> None:
        """Write the tables of records."""
        rows = [record.as_row() for record in current]
        self.write_table("partitions", pa.Table.from_pylist(rows, RECORD_COLUMNS))
        rows = [x.record.as_row() | {"replaced_at": x.replaced_at} for x in history if x.record]
        layout = RECORD_COLUMNS.append(RECORD_COLUMNS.field("scored_at").with_name("replaced_at"))
        if rows or self._file("history_partitions").is_file():
            self.write_table("history_partitions", pa.Table.from_pylist(rows, layout))

    def read_table(self, name: str) -> pa.Table | None:
        """None if it is missing or damaged."""
        if not self._file(name).is_file():
            return None
        data = self._file(name).read_bytes()
        with suppress(pa.ArrowInvalid, OSError):
            return pq.ParquetFile(pa.BufferReader(data)).read()
        return None

    def write_table(self, name: str, table: pa.Table) -> None:
        """Replace a table in one step."""
        with self._file(name).replacing(self.drafts) as file:
            pq.write_table(table, file)

    def archive(self, file: Location, folder: str, is_readable: bool) -> None:
        """Keep a file that is about to be replaced. A damaged one gets an ending that keeps it
        out of queries."""
        earlier = [info.base_name for info in (self.root / "history" / folder).entries()]
        newest = max((name for name in earlier if name.startswith(REPLACED_AT)), default=None)
        for kept in (self.root / "history" / folder / newest).files_below() if newest else ():
            if kept.has_same_bytes(file):  # by a try that then failed to replace it
                kept.delete_with_empty_folders(self.root)
        copy = self.archived(folder, datetime.now(UTC))
        file.copy_to(copy if is_readable else copy.parent / "tan-scores.damaged", self.drafts)

    def archived(self, folder: str, replaced_at: datetime) -> Location:
        """Where the scores lie that left a partition's folder at that time."""
        moment = f"{REPLACED_AT}{replaced_at:{TIME_FORMAT}}"
        return self.root / "history" / folder / moment / f"tan-scores{self._ending}"

    def history(self) -> list[tuple[Stored, Location]]:
        """Each file of the history, oldest first."""
        top = self.root / "history"
        files = [file for file in top.files_below() if file.parent.name.startswith(REPLACED_AT)]

        def describe(file: Location) -> tuple[Stored, Location]:
            moment = file.parent.name.removeprefix(REPLACED_AT)
            replaced_at = datetime.strptime(moment, TIME_FORMAT).replace(tzinfo=UTC)
            record = read_footer(file).record
            folder = file.parent.parent.path.removeprefix(top.path).strip("/")
            partition = record.source_partition if record else folder
            return Stored(partition, record, record is not None, replaced_at), file

        return sorted(in_order(describe, files), key=lambda pair: pair[1].parent.name)

    @property
    def _ending(self) -> str:
        return ".pq" if self.root == self._inside else ".parquet"

    def _file(self, name: str) -> Location:
        return self.root / f"{name}{self._ending}"
