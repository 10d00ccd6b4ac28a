"""What a file's name says about it."""

from __future__ import annotations

import re

from .text.readers import WORKBOOKS

PARQUET = (".parquet", ".pq", ".parq")
TABLES = (*PARQUET, ".csv", ".tsv", ".tab", ".jsonl", ".ndjson", ".arff", *WORKBOOKS)
COMPRESSED = (".gz", ".bz2", ".zst")
# A name that an engine gave to one file of a table makes these tables too.
_TABLES_IF_NUMBERED = ("", ".json", ".txt")
UNSUPPORTED = (".orc", ".avro", ".snappy", ".deflate", ".lzo", ".lz4", ".xz")

# part-00000 (Spark, MapReduce), and 0000_part_00 after any prefix (Redshift).
_SAYS_PART = re.compile(r"part-(\w-)?[0-9]{5}|.*[0-9]{4}_part_[0-9]")
# 000000_0 (Hive, Trino), sales_000 (Redshift without PARALLEL), data_0_0_0 (Snowflake), part-0.
_NUMBERED = re.compile(r"[0-9]|part[-_]?[0-9]|.*([^0-9]0[0-9]{2}|_[0-9]+_[0-9]+)$")
# What engines, editors and systems leave beside data. Nobody takes these for tables.
_MARKER = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*|.*\.crc|.*_\$folder\$|~\$.*|\.~lock\..*"
    r"|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.git(ignore|keep|attributes)?|\.keep|\.lock"
)


def file_ending(name: str) -> str:
    """`.csv` for `Sales.CSV.gz`, and nothing for `000000_0.gz`."""
    name = _without_compression(name)
    return "." + name.rpartition(".")[2] if "." in name else ""


def is_engine_output(name: str) -> bool:
    """Whether it is named as Spark, Hive and warehouses name each of a table's files."""
    if _SAYS_PART.match(name):
        return True
    return not file_ending(name) and bool(_NUMBERED.match(_without_compression(name)))


def is_table(name: str) -> bool:
    """Whether the name alone shows a file of rows that tan can read."""
    ending = file_ending(name)
    return ending in TABLES or (ending in _TABLES_IF_NUMBERED and is_engine_output(name))


def is_hidden(name: str) -> bool:
    """Whether readers of Hive folders leave a file or folder of this name alone."""
    return (name.startswith((".", "_")) and "=" not in name) or is_marker(name)


def is_marker(name: str) -> bool:
    """Whether it is so well known to hold no rows that passing it over needs no mention."""
    return bool(_MARKER.fullmatch(name))


def _without_compression(name: str) -> str:
    name = name.lower()
    for ending in COMPRESSED:
        name = name.removesuffix(ending)
    return name
