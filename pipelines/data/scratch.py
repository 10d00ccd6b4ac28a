"""Working space for one run: memory up to a budget, then a temporary file."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import IO, Any, TypeVar

import numpy as np
import pyarrow as pa

MEMORY_BYTES = 2**27
Value = TypeVar("Value")


class Scratch:
    """`keep_*` return a function that gives the thing back.

    The file has no name, so nothing is left behind even if the process is killed.
    """

    def __init__(self) -> None:
        self.notes: dict[str, None] = {}  # remarks on the input, for the run's summary
        self._remembered: dict[Hashable, Any] = {}
        self._held = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[Scratch], tuple[()]]:
        return Scratch, ()  # another process starts with its own

    def remember(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._remembered:
            self._remembered[key] = make()
        return self._remembered[key]

    def keep_table(self, table: pa.Table) -> Callable[[], pa.Table]:
        if self._fits(table.nbytes):
            return lambda: table
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        read = self._spill(memoryview(sink.getvalue()))
        return lambda: pa.ipc.open_stream(pa.py_buffer(read())).read_all()

    def keep_array(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        if self._fits(array.nbytes):
            return lambda: array
        read, dtype, shape = self._spill(np.ascontiguousarray(array).data), array.dtype, array.shape
        return lambda: read().view(dtype).reshape(shape)

    def _fits(self, size: int) -> bool:
        with self._lock:
            fits = self._held + size <= MEMORY_BYTES
            self._held += size * fits
            return fits

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the scratch)
        weakref.finalize(self, file.close)
        return file

    def _spill(self, data: memoryview) -> Callable[[], np.ndarray]:
        size = data.nbytes
        with self._lock:
            file: Any = self._file
            start = file.seek(0, 2)
            file.write(data)

        def read() -> np.ndarray:
            buffer = np.empty(size, np.uint8)
            with self._lock:
                file.seek(start)
                file.readinto(buffer)
            return buffer

        return read


class Joiner:
    """Keeps small tables as fewer of about `rows` rows, joining neighbours of one schema."""

    def __init__(self, scratch: Scratch, rows: int) -> None:
        self.scratch, self.rows = scratch, rows
        self._waiting: list[pa.Table] = []
        self._kept: list[Callable[[], pa.Table]] = []

    def add(self, table: pa.Table) -> None:
        if sum(map(len, self._waiting)) >= self.rows or any(
            t.schema != table.schema for t in self._waiting[:1]
        ):
            self.batches()
        if len(table):
            self._waiting.append(table)

    def batches(self) -> list[Callable[[], pa.Table]]:
        if self._waiting:
            joined = pa.concat_tables(self._waiting)
            # Dictionaries that are merged may outgrow narrow indices.
            wide = [
                f.with_type(pa.dictionary(pa.int32(), f.type.value_type))
                if pa.types.is_dictionary(f.type)
                else f
                for f in joined.schema
            ]
            try:
                joined = joined.combine_chunks()
            except pa.ArrowInvalid:
                joined = joined.cast(pa.schema(wide)).combine_chunks()
            self._kept.append(self.scratch.keep_table(joined))
            self._waiting = []
        return self._kept
