"""A model folder: immutable versions, and a pointer to the current one.

A version exists once its manifest does, which is written last.
"""

from __future__ import annotations

import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tan_core.errors import TanError

from ..data.location import PARTIAL, VERSION_NAME, Location
from ..data.sql_files import list_sql, read_sql
from .layout import FORMAT_VERSION, MANIFEST, TABLE_NAMES
from .reading import from_tables
from .trained import Trained

_VERSION = re.compile(VERSION_NAME)


def new_version() -> str:
    """The time to the millisecond, so that names sort by age, and a random suffix."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S%f}"[:-3] + f"Z-{secrets.token_hex(2)}"


def audit_views() -> str:
    return "\n".join(read_sql(f"views/{name}") for name in list_sql("views"))


class Registry:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.root = Location.of(folder)
        self.pinned = None  # a version's own folder stands for that version
        if _VERSION.fullmatch(self.root.name) and self.root.parent.name == "versions":
            self.root, self.pinned = self.root.parent.parent, self.root.name

    def folder(self, version: str) -> Location:
        return self.root / "versions" / version

    def versions(self) -> list[str]:
        """Oldest first."""
        return [name for name in self._folders() if self._file(name, MANIFEST).is_file()]

    def current(self) -> str | None:
        pointer = self.root / "CURRENT"
        return pointer.read_bytes().decode(errors="replace").strip() if pointer.is_file() else None

    def choose(self, version: str | None = None) -> str:
        """The full name of a version; any unique beginning or ending of it will do."""
        if version is None:
            if current := self.pinned or self.current():
                if _VERSION.fullmatch(current):
                    return current
                raise TanError(f"{self.root}: CURRENT is damaged: run `tan promote`")
            cause = (
                "no version is current" if self.versions() else "holds no model: run `tan train`"
            )
            raise TanError(f"{self.root}: {cause}")
        found = [v for v in self.versions() if v.startswith(version) or v.endswith(version)]
        if len(found) != 1:
            how_many = "more than one" if found else "no"
            raise TanError(f"{self.root}: {how_many} version matches {version!r}: see `tan models`")
        return found[0]

    def read(self, version: str, name: str) -> pa.Table:
        with (
            self._naming_damage(version, f"{name}.parquet: "),
            self._file(version, name).open() as file,
        ):
            table = pq.ParquetFile(file, page_checksum_verification=True).read()
            found = table["format_version"][0].as_py() if name == MANIFEST else FORMAT_VERSION
        if found > FORMAT_VERSION:
            raise TanError(
                f"{self.folder(version)}: has format {found}, newer than the {FORMAT_VERSION} "
                "that this tan reads: upgrade tan"
            )
        return table

    def describe(self, version: str) -> dict[str, Any]:
        """The manifest, with its JSON columns parsed."""
        (head,) = self.read(version, MANIFEST).to_pylist()
        with self._naming_damage(version):
            return head | {key: json.loads(head[key]) for key in ("settings", "summary", "lineage")}

    def load(self, version: str | None = None) -> Trained:
        version = self.choose(version)
        with self._naming_damage(version):
            return from_tables(partial(self.read, version))

    def write(self, version: str, tables: Mapping[str, pa.Table]) -> None:
        stored = "".join(read_sql("stored").format(name=name) for name in TABLE_NAMES)
        (self.folder(version) / "views.sql").write_bytes((stored + audit_views()).encode())
        for name in sorted(tables, key=lambda name: name == MANIFEST):
            table = tables[name]
            is_dense = "cell" in table.column_names
            with self._file(version, name).replacing() as file:
                pq.write_table(
                    table,
                    file,
                    compression="snappy" if is_dense else "zstd",
                    use_dictionary=table.column_names[:1] if is_dense else True,
                    column_encoding={"cell": "DELTA_BINARY_PACKED"} if is_dense else None,
                    write_page_checksum=True,
                    store_schema=False,
                )

    def promote(self, version: str) -> None:
        (self.root / "CURRENT").write_bytes(f"{version}\n".encode())

    def prune(self, keep: int) -> list[str]:
        """Delete all but the newest versions and the current one."""
        current = self.current()
        doomed = [version for version in self.versions()[:-keep] if version != current]
        for version in doomed:
            self._file(version, MANIFEST).delete()
            self._remove(version)
        return doomed

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder's lock, and clear away what a killed run left."""
        if self.root.is_file():
            raise TanError(f"{self.root}: is a file, not a folder for model versions")
        with self.root.locked():
            if self.root.is_local:  # elsewhere there is no lock, so a run may be under way
                for version in {*self._folders()} - {*self.versions(), self.current()}:
                    self._remove(version)
                for info in self.root.entries():
                    if re.fullmatch(rf"\.[0-9a-f]{{32}}{PARTIAL}", info.base_name):
                        (self.root / info.base_name).delete()
            yield

    def _folders(self) -> list[str]:
        names = (info.base_name for info in (self.root / "versions").entries())
        return sorted(filter(_VERSION.fullmatch, names))

    def _file(self, version: str, name: str) -> Location:
        return self.folder(version) / f"{name}.parquet"

    def _remove(self, version: str) -> None:
        self.root.filesystem.delete_dir(self.folder(version).path)

    @contextmanager
    def _naming_damage(self, version: str, place: str = "") -> Iterator[None]:
        try:
            yield
        except TanError:
            raise
        except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
            cause = " ".join(str(error).split())[:200]
            raise TanError(
                f"{self.folder(version)}: the model is damaged: {place}{cause}"
            ) from None
