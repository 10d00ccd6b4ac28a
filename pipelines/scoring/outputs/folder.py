"""Scores as a Parquet data set, with one file in a folder for each partition."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import chain
from urllib.parse import unquote

import pyarrow as pa

from tan_core.errors import TanError

from ...databases.schemes import find_database
from ...runtime.location import Location
from ...runtime.threads import in_order
from ...sources.globs import would_read
from ...sources.source import Source
from ...sources.stored import ICEBERG_CATALOG
from ..record import PartitionRecord
from .base import Output, Stored
from .one_type import common_schema
from .records_folder import RecordsFolder
from .score_file import FILE_NAME, Footer, as_stored, read_footer, read_scores, write_scores

MAX_NAME_BYTES = 255  # of a folder, on all common file systems
_ESCAPED_NON_ASCII = re.compile("(%[89A-F][0-9A-F])+")


class ScoreFolder(Output):
    """A file's footer is its record, so both appear in one step. The table of records repeats
    the footers, and adds what has been learned since about scores that stayed."""

    keeps_order = True

    def __init__(self, root: Location) -> None:
        self.root = root
        self._schema = pa.schema([])  # that the files already there have in common
        self._footers: dict[Location, tuple[object, Footer]] = {}

    def __str__(self) -> str:
        return str(self.root)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_footers": {}}

    @property
    def identity(self) -> str:
        return self.root.identity

    def refuse_inside(self, location: str | None, source: Source | None) -> None:
        if not location or location.startswith(ICEBERG_CATALOG) or find_database(location):
            return
        pattern = Location.of(location).identity
        names = [partition.name for partition in source.partitions] if source else []
        written = [self._file(name).identity for name in names]
        written.append((self._records.root / "partitions.parquet").identity)
        is_inside = Location.of(location).contains(self.root)
        if is_inside or any(would_read(pattern, file) for file in written):
            raise TanError(f"{self}: lies inside the source, where it would be read as input")
        for partition in source.partitions if source else ():
            folder = f"{self.root / partition.name}/"
            if partition.name and partition.fragments[0].name.startswith(folder):
                raise TanError(f"{self}: holds the source's own partitions: name another out")

    @contextmanager
    def writing(self) -> Iterator[None]:
        if self.root.is_file():
            raise TanError(f"{self.root}: is a file, not a folder for scores")
        with self.root.locked():
            self._records.claim()
            try:
                yield
            finally:
                self._records.drafts.delete_folder()

    def current(self, checked: Collection[str] | None = None) -> dict[str, Stored]:
        footers = self._read_footers()
        self._schema = common_schema(f.schema for f in footers.values() if f.text and f.schema)
        # With no scores left at all, the user has started afresh.
        listed = self._records.records() if footers else {}
        by_folder = {folder_of(name): record for name, record in listed.items()}
        found = {}
        for folder in footers.keys() | by_folder.keys():
            footer = footers.get(folder, Footer())
            if footer.is_foreign:
                file = self.root / folder / FILE_NAME
                raise TanError(f"{file}: was not written by tan, so it is left alone: move it")
            own = footer.record
            record = _later(own, by_folder.get(folder))
            name = record.source_partition if record else folder
            # Any other folder holds the output of some other run.
            if folder_of(name) == folder:
                found[name] = Stored(name, record, own is not None and footer.rows == own.rows)
        return found

    def history(self) -> list[Stored]:
        return [stored for stored, _ in self._records.history()]

    def columns(self, stored: Stored) -> list[str]:
        file = self._location(stored)
        schema = read_footer(file).schema if file.is_file() else None
        if schema is None:
            raise TanError(f"{file}: is missing or damaged")
        return list(schema.names)

    def read(self, stored: Stored) -> Iterator[pa.Table]:
        return read_scores(self._location(stored))

    def replace(
        self,
        partition: str,
        values: Mapping[str, pa.Array],
        scores: Iterator[pa.Table],
        make_record: Callable[[], PartitionRecord],
    ) -> PartitionRecord:
        for folder in folder_of(partition).split("/"):
            if len(folder.encode()) > MAX_NAME_BYTES:
                raise TanError("its value is too long for a folder's name: score to a database")
        first = next(scores)
        own = pa.schema(field for field in first.schema if field.name not in values)
        records: list[PartitionRecord] = []

        def record_text() -> str:
            records.append(make_record())
            return records[0].model_dump_json()

        with self._file(partition).replacing(self._records.drafts) as file:
            schema = common_schema([own, self._schema])
            order = dict.fromkeys([*self._schema.names, *own.names])
            schema = pa.schema(schema.field(name) for name in order)
            write_scores(file, schema, chain([first], scores), record_text)
            self._archive(partition)
        return records[0]

    def remove(self, partition: str) -> None:
        """The record goes first, or a kill would leave it to pass for a deleted file's."""
        records = self._records.records()
        if records.pop(partition, None):
            self._records.save_records(list(records.values()), self.history())
        self._archive(partition)
        self._file(partition).delete_with_empty_folders(self.root)

    def expire(self, before: datetime) -> int:
        old = [
            file
            for stored, file in self._records.history()
            if stored.replaced_at and stored.replaced_at < before
        ]
        for file in old:
            file.delete_with_empty_folders(self._records.root)
        return len(old)

    def settle(self, amended: Sequence[PartitionRecord]) -> None:
        records = {record.source_partition: record for record in [*self.records(), *amended]}
        self._give_all_one_schema()
        history = []
        for stored, file in self._records.history():
            if self._is_copy_of_current(stored, file):
                file.delete_with_empty_folders(self._records.root)
            else:
                history.append(stored)
        self._records.save_records([records[name] for name in sorted(records)], history)

    def monitoring(self) -> pa.Table | None:
        return self._records.read_table("monitor")

    def save_monitoring(self, results: pa.Table) -> None:
        self._records.write_table("monitor", results)

    @cached_property
    def _records(self) -> RecordsFolder:
        return RecordsFolder(self.root)

    def _file(self, partition: str) -> Location:
        return self.root / folder_of(partition) / FILE_NAME

    def _location(self, stored: Stored) -> Location:
        if stored.replaced_at is None:
            return self._file(stored.partition)
        return self._records.archived(folder_of(stored.partition), stored.replaced_at)

    def _read_footers(self) -> dict[str, Footer]:
        """By folder. Each is read again only if its file has changed."""
        listed = {}
        for info in self.root.entries(recursive=True):
            folder = info.path.removeprefix(self.root.path).removesuffix(FILE_NAME).strip("/")
            is_partition = all("=" in step for step in filter(None, folder.split("/")))
            if info.base_name == FILE_NAME and is_partition:
                listed[folder] = (self.root / folder / FILE_NAME, (info.size, info.mtime_ns))
        stale = [
            (file, stamp)
            for file, stamp in listed.values()
            if not file.is_local or self._footers.get(file, (None,))[0] != stamp
        ]
        files = [file for file, _ in stale]
        for (file, stamp), footer in zip(stale, in_order(read_footer, files), strict=True):
            self._footers[file] = (stamp, footer)
        return {folder: self._footers[file][1] for folder, (file, _) in listed.items()}

    def _archive(self, partition: str) -> None:
        file = self._file(partition)
        if file.is_file():
            is_readable = read_footer(file).schema is not None
            self._records.archive(file, folder_of(partition), is_readable)

    def _is_copy_of_current(self, stored: Stored, file: Location) -> bool:
        """A run that was killed between archiving and replacing leaves the same file in both."""
        current = self._file(stored.partition)
        footer = self._footers.get(current, (None, Footer()))[1]
        if stored.record is None or footer.record != stored.record or not current.is_file():
            return False
        return current.has_same_bytes(file)

    def _give_all_one_schema(self) -> None:
        """Readers refuse a data set whose files differ. So old files get a new class's column,
        as nulls, and keys their wider type; no score changes."""
        footers = {}
        schemas = []
        for folder, footer in self._read_footers().items():
            if footer.schema and footer.text:
                footers[folder] = footer
                schemas.append(footer.schema)
        widest_first = sorted(schemas, key=len, reverse=True)
        schema = as_stored(common_schema(widest_first))
        for folder, footer in footers.items():
            if footer.schema != schema:
                self._rewrite(self.root / folder / FILE_NAME, schema, footer)

    def _rewrite(self, location: Location, schema: pa.Schema, footer: Footer) -> None:
        """Store the same scores and record under another schema."""
        with location.replacing(self._records.drafts) as file:
            write_scores(file, schema, read_scores(location), lambda: footer.text or "")


def folder_of(partition: str) -> str:
    """A partition's folder. Where escaping makes a name too long, its letters are written out,
    which readers take to mean the same."""
    folders = []
    for folder in partition.split("/"):
        if len(folder.encode()) > MAX_NAME_BYTES:
            folder = _ESCAPED_NON_ASCII.sub(lambda escaped: unquote(escaped[0]), folder)
        folders.append(folder)
    return "/".join(folders)


def _later(own: PartitionRecord | None, listed: PartitionRecord | None) -> PartitionRecord | None:
    """The listed record, if it is of the same scores as the footer's or that is lost."""
    if own is None or listed is None:
        return own or listed
    is_same = (own.scored_at, own.model_version) == (listed.scored_at, listed.model_version)
    return listed if is_same and own.rows == listed.rows else own
