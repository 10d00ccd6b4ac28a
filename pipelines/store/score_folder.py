"""Scores as a Parquet data set: one file for each partition, with its record in the footer."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tan_core.errors import TanError

from ..data.location import Location
from ..data.threads import in_order

FILE_NAME = "tan-scores.parquet"
RECORD_KEY = b"tan.scores"
Record = dict[str, Any]


class ScoreFolder:
    def __init__(self, root: Location) -> None:
        self.root = root
        # Drafts stay outside the data set, because some readers take in even hidden files. A rename
        # cannot leave its volume, so only where the folder is a volume's top do they go inside.
        real = Location(os.path.realpath(root.path)) if root.is_local else root
        is_top = "/" not in real.path
        if root.is_local and os.path.isdir(real.path):
            is_top = os.path.ismount(real.path) or not os.access(real.parent.path, os.W_OK)
        self.staging = real / ".staging" if is_top else real.parent / f".{real.name}.staging"

    def __str__(self) -> str:
        return str(self.root)

    @contextmanager
    def writing(self) -> Iterator[None]:
        if self.root.is_file():
            raise TanError(f"{self.root}: is a file, not a folder for scores")
        with self.root.locked():
            try:
                yield
            finally:
                if self.root.is_local:
                    shutil.rmtree(self.staging.path, ignore_errors=True)

    def records(self) -> dict[str, Record]:
        """By partition. A damaged file has an empty record."""

        def read(path: str) -> tuple[str, Record]:
            name = path.removeprefix(self.root.path).removesuffix(FILE_NAME).strip("/")
            try:
                with Location(path, self.root.is_local).open() as file:
                    footer = pq.read_metadata(file).metadata or {}
            except (pa.ArrowInvalid, OSError):
                return name, {}
            if RECORD_KEY not in footer:
                raise TanError(f"{path}: was not written by tan, so it is left alone: move it")
            return name, json.loads(footer[RECORD_KEY])

        paths = [i.path for i in self.root.entries(recursive=True) if i.base_name == FILE_NAME]
        found = dict(in_order(read, paths))
        # A folder that is no partition holds the output of some other run.
        return {n: r for n, r in found.items() if r.get("partition", n) == n}

    def replace(
        self,
        partition: str,
        values: Mapping[str, Any],
        tables: Iterator[pa.Table],
        record: Callable[[], Record],
    ) -> None:
        """`record` is called after the last table; if either fails, the old scores stay."""
        first = next(tables)
        names = [name for name in first.column_names if name not in values]  # those are in the path
        schema = first.select(names).schema
        with (
            (self.root / partition / FILE_NAME).replacing(self.staging) as file,
            pq.ParquetWriter(
                file,
                schema,
                use_dictionary=[
                    field.name for field in schema if pa.types.is_dictionary(field.type)
                ],
                compression={
                    f.name: "none" if f.type == pa.float64() else "snappy" for f in schema
                },
                write_statistics=False,
                store_schema=False,
            ) as writer,
        ):
            for table in chain([first], tables):
                writer.write_table(table.select(names).cast(schema))
            writer.add_key_value_metadata({RECORD_KEY: json.dumps(record())})

    def delete(self, partition: str) -> None:
        with suppress(FileNotFoundError):
            (self.root / partition / FILE_NAME).delete()
        if partition and self.root.is_local:
            with suppress(OSError):  # it holds other files
                os.removedirs((self.root / partition).path)
