"""Runs a `tan` command, then prints the scans it asked of a database and the bytes fetched."""

from __future__ import annotations

import atexit
import sys

from tan_pipelines.cli import start
from tan_pipelines.databases.schemes import find_database


def watch(place: str) -> None:
    kind = type(find_database(place))
    stream = kind.stream
    totals = {"scans": 0, "bytes": 0}

    def counted(self, sql, rows):
        totals["scans"] += " LIMIT " not in sql
        for batch in stream(self, sql, rows):
            totals["bytes"] += batch.nbytes
            yield batch

    kind.stream = counted
    atexit.register(lambda: print(*totals.values(), flush=True))


if __name__ == "__main__":
    watch(sys.argv.pop(1))
    start()
