"""Partitions are named as Hive names their folders: `shop=007/day=3`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any
from urllib.parse import quote, unquote

from .arrays import canonical_text
from .key_types import spell_decimal

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"

NaturalKey = tuple[tuple[int, str], ...]


def partition_name(values: Mapping[str, Any]) -> str:
    """The name for these values, with anything that means something in a path escaped."""
    folders = []
    for column, value in values.items():
        text = _spelled(value)
        spelled = NULL_PARTITION if text is None else quote(text, safe="")
        folders.append(f"{quote(column, safe='')}={spelled}")
    return "/".join(folders)


def _spelled(value: Any) -> str | None:
    """Without trimming or rounding, which could give two values one name."""
    if isinstance(value, str):
        return value
    return spell_decimal(value) if isinstance(value, Decimal) else canonical_text(value)


def partition_texts(name: str) -> dict[str, str | None]:
    """Each partition column's value in a name, as text."""
    texts: dict[str, str | None] = {}
    for folder in filter(None, name.split("/")):
        column, _, text = folder.partition("=")
        texts[unquote(column)] = None if text == NULL_PARTITION else unquote(text)
    return texts


def natural_key(text: str) -> NaturalKey:
    """Sorts `day=9` before `day=10`. Punctuation does not count, and words come before numbers."""
    key = []
    for digits, word in re.findall(r"([0-9]+)|([^\W0-9_]+)", text):
        key.append((int(digits), "") if digits else (-1, word))
    return tuple(key)


def partition_order(name: str) -> tuple[NaturalKey, str]:
    """Sorts partitions by their values, which for dates is oldest first."""
    return natural_key(unquote(name)), name
