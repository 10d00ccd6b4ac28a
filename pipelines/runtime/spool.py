"""Holding rows between passes: in memory up to a budget, then in a temporary file."""

from __future__ import annotations

import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

# Enough for small jobs never to touch the disk, and small beside a batch's working memory.
MEMORY_BYTES = 2**27


class Spool:
    """Each `keep_*` returns a function that gives the thing back. Threads can share one.

    The file has no name, so nothing is left behind even if the process is killed.
    """

    def __init__(self) -> None:
        self._bytes_in_memory = 0
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type[Spool], tuple[()]]:
        return Spool, ()  # another process starts with its own

    def keep_table(self, table: pa.Table) -> Callable[[], pa.Table]:
        """Hold an Arrow table."""
        if self._reserve_memory(table.nbytes):
            return lambda: table
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        read_bytes = self._write(memoryview(sink.getvalue()))

        def read_table() -> pa.Table:
            return pa.ipc.open_stream(pa.py_buffer(read_bytes())).read_all()

        return read_table

    def keep_array(self, array: np.ndarray) -> Callable[[], np.ndarray]:
        """Hold a numpy array."""
        if self._reserve_memory(array.nbytes):
            return lambda: array
        read_bytes = self._write(np.ascontiguousarray(array).data)
        dtype = array.dtype
        shape = array.shape

        def read_array() -> np.ndarray:
            return read_bytes().view(dtype).reshape(shape)

        return read_array

    def _reserve_memory(self, size: int) -> bool:
        with self._lock:
            if self._bytes_in_memory + size > MEMORY_BYTES:
                return False
            self._bytes_in_memory += size
            return True

    @cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the spool)
        weakref.finalize(self, file.close)
        return file

    def _write(self, data: memoryview) -> Callable[[], np.ndarray]:
        size = data.nbytes
        with self._lock:
            start = self._file.seek(0, 2)
            self._file.write(data)

        def read_bytes() -> np.ndarray:
            buffer = np.empty(size, np.uint8)
            with self._lock:
                self._file.seek(start)
                self._file.readinto(buffer)
            return buffer

        return read_bytes
