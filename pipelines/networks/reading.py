"""From a path to a network's columns and tables, whichever format the file has."""

from __future__ import annotations

import codecs
import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tan_core.errors import TanError
from tan_core.schema import Floats, Variable

from ..export.column_notes import noted_variable
from ..runtime.location import Location
from ..runtime.secrets import one_line
from .bif_reader import read_bif
from .network_file import FormatError, NetworkFile
from .xmlbif_reader import read_xmlbif

MAX_BYTES = 2**27  # 128 MB, after any decompression


@dataclass(frozen=True)
class ReadNetwork:
    """A network by the names of its columns, in the file's order."""

    file_name: str  # without its folder, which could say more about a machine than is wanted
    variables: dict[str, Variable]
    parents: dict[str, list[str]]
    tables: dict[str, Floats]  # shaped (parents..., child)


def read_network(path: str | os.PathLike[str]) -> ReadNetwork:
    """A BIF or XMLBIF file, which may be gzipped. Its content tells which."""
    if not isinstance(path, str | os.PathLike):
        raise TanError(f"expected the path of a BIF or XMLBIF file, not a {type(path).__name__}")
    location = Location.of(path)
    data = _bytes(location)
    with _naming(location):
        is_utf_16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = "utf-16" if is_utf_16 else "utf-8-sig"
        if data[:1024].decode(encoding, "ignore").lstrip().startswith("<"):
            return _by_column(location.name, read_xmlbif(data))
        return _by_column(location.name, read_bif(_text(data, encoding)))


@contextmanager
def _naming(location: Location) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise TanError(f"{location}, {error}") from None


def _bytes(location: Location) -> bytes:
    if not location.is_file():
        raise TanError(f"{location}: there is no such file")
    try:
        with location.open() as file:
            reader = gzip.GzipFile(fileobj=file) if location.name.endswith(".gz") else file
            data = bytes(reader.read(MAX_BYTES + 1))
    except (OSError, EOFError, zlib.error) as error:
        raise TanError(f"{location}: cannot be read: {one_line(error)}") from error
    if len(data) > MAX_BYTES:
        raise TanError(f"{location}: a network file may have at most {MAX_BYTES >> 20} MB")
    return data


def _text(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(line, "the text is not UTF-8: save the file as that") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _by_column(file_name: str, network: NetworkFile) -> ReadNetwork:
    """Where tan wrote the file, its notes bring back real names, bins and nulls."""
    variables: dict[str, Variable] = {}
    columns = {}
    for name, declared in network.variables.items():
        try:
            variable = noted_variable(name, declared.states, declared.properties)
        except ValueError as error:
            raise FormatError(declared.line, f"{name!r}: {error}") from None
        if variable.name in variables:
            raise FormatError(declared.line, f"two variables stand for {variable.name!r}")
        variables[variable.name] = variable
        columns[name] = variable.name
    parents = {}
    tables = {}
    for name, column in columns.items():
        parents[column] = [columns[parent] for parent in network.parents[name]]
        tables[column] = network.tables[name]
    return ReadNetwork(file_name, variables, parents, tables)
