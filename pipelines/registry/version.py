"""The Parquet files of one version."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tan_core.errors import TanError

from ..runtime.location import Location
from ..runtime.secrets import one_line
from .layout import FILE_NAMES, FORMAT_VERSION, MANIFEST
from .load import from_files
from .migration import current_lineage
from .moments import GAUSSIAN_FILES
from .records import Manifest
from .trained import Trained
from .views import views_file


class Version:
    """A version's folder. Whatever cannot be read is reported as damage."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def exists(self) -> bool:
        """Whether it was written to the end."""
        return self._file(MANIFEST).is_file()

    def manifest(self) -> Manifest:
        """Its head alone."""
        return self._manifest(self._parse(MANIFEST, self._bytes(MANIFEST)))

    def files(self) -> dict[str, pa.Table]:
        """Every file, as it is stored."""
        names = _file_names(self.manifest())  # which refuses a newer format
        return {name: self._parse(name, self._bytes(name)) for name in names}

    def load(self) -> Trained:
        """The model. All bytes are fetched now, so it outlives the pruning of this version."""
        manifest = self.manifest()
        stored = {name: self._bytes(name) for name in _file_names(manifest)}
        with self._naming_damage():
            return from_files(manifest, lambda name: self._parse(name, stored[name]))

    def write(self, files: Mapping[str, pa.Table]) -> None:
        """Store the files, the manifest last."""
        (self.folder / "views.sql").write_bytes(views_file(files).encode())
        for name in sorted(files, key=lambda name: name == MANIFEST):
            with self._file(name).replacing() as file:
                options = _parquet_options(files[name])
                pq.write_table(
                    files[name], file, write_page_checksum=True, store_schema=False, **options
                )

    def delete(self) -> None:
        """The manifest goes first, so a kill leaves no version that seems whole."""
        with suppress(FileNotFoundError):
            self._file(MANIFEST).delete()
        self.folder.delete_folder()

    def _file(self, name: str) -> Location:
        return self.folder / f"{name}.parquet"

    def _bytes(self, name: str) -> bytes:
        with self._naming_damage(f"{name}.parquet: "):
            return self._file(name).read_bytes()

    def _parse(self, name: str, data: bytes) -> pa.Table:
        with self._naming_damage(f"{name}.parquet: "):
            return pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()

    def _manifest(self, table: pa.Table) -> Manifest:
        with self._naming_damage():
            (head,) = table.to_pylist()
            if head["format_version"] > FORMAT_VERSION:
                raise TanError(
                    f"{self.folder}: has format {head['format_version']}, newer than the "
                    f"{FORMAT_VERSION} that this tan reads: upgrade tan"
                )
            for name in ("settings", "summary", "lineage"):
                head[name] = json.loads(head[name])
            head["lineage"] = current_lineage(head["lineage"], head["format_version"])
            return Manifest.model_validate(head)

    @contextmanager
    def _naming_damage(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except TanError:
            raise
        except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
            cause = one_line(error)[:200]
            raise TanError(f"{self.folder}: the model is damaged: {place}{cause}") from error


def _file_names(manifest: Manifest) -> tuple[str, ...]:
    return (*FILE_NAMES, *GAUSSIAN_FILES) if manifest.summary.has_moments else FILE_NAMES


def _parquet_options(table: pa.Table) -> dict[str, Any]:
    """Files with a row for every cell are long, and their floats hardly compress."""
    if "cell" not in table.column_names:
        return {"compression": "zstd"}
    return {
        "compression": "snappy",
        "use_dictionary": table.column_names[:1],
        "column_encoding": {"cell": "DELTA_BINARY_PACKED"},
    }
