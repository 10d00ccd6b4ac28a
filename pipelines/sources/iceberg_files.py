"""Keeping PyIceberg and Polars off the stores where they would look for credentials by themselves,
as far as a cloud's metadata service. It needs PyIceberg, so it is imported late."""

from __future__ import annotations

from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

from tan_core.errors import TanError

GOOGLE_AND_AZURE = ("gs://", "gcs://", "az://", "abfs://", "abfss://", "wasb://", "wasbs://")
# With this property, PyIceberg opens files through the class below.
GUARD = {"py-io-impl": f"{__name__}.GuardedFiles"}


def refuse_google_and_azure(path: str) -> None:
    """Raise if a file of a table lies in one of those stores."""
    if path.lower().startswith(GOOGLE_AND_AZURE):
        raise TanError(
            f"{path}: belongs to an Iceberg table, which tan reads only on disk and on S3: "
            "elsewhere its libraries look for credentials by themselves. Copy it, or read it "
            "through a database"
        )


class GuardedFiles(PyArrowFileIO):
    """PyIceberg's usual way to files. A catalog opens a table's first file before it says where
    that lies, so the refusal has to be here."""

    def new_input(self, location: str) -> PyArrowFile:
        refuse_google_and_azure(location)
        return super().new_input(location)
