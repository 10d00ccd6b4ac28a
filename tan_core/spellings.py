"""Which texts are spellings of one value.

A text is matched by its `match_key`, among the `other_keys` of each level. Both are simple enough
for any SQL to follow, so a database and Python agree by sharing one table of keys.
"""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime, timedelta

import numpy as np

# These patterns are also given to databases, so they use nothing that is special to Python.
FRACTION = r"^(-?[0-9]+|[0-9]{2}:[0-9]{2}:[0-9]{2})[.][0-9]*$"  # a number or a time of day
MOMENT = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?"
    r"(Z|[+-][0-9]{2}(:?[0-9]{2})?)?$"
)
MOMENT_LENGTH = len("2024-01-31 23:59:59")
TRUTH_DIGITS = {"true": "1", "false": "0"}
# Below this size a float32 holds every whole number. Above it, its shortest decimal is rounded.
FLOAT32_WHOLE = 2**24

_FRACTION = re.compile(FRACTION)
_MOMENT = re.compile(MOMENT)
_TINY = re.compile(r"-?[1-9]([.][0-9]+)?e-[0-9]{1,2}$")
_WORDS_FOR_TRUTH = {"true": ("1", "1.0"), "false": ("0", "0.0"), "1": ("true",), "0": ("false",)}
_SPAN = re.compile(r"(?:(-?[0-9]+) days?, )?([0-9]+):([0-9]{2}):([0-9.]+)")


def fold_character(character: str) -> str:
    """A character in lower case and usual width, as far as that is again one character."""
    kind, _, code = unicodedata.decomposition(character).partition(" ")
    if kind in ("<wide>", "<narrow>"):
        character = chr(int(code, 16))
    for folded in (character.casefold(), character.lower()):
        if len(folded) == 1:
            return folded
    return character


def match_key(text: str) -> str:
    """A trimmed text without what makes no difference: case, width, idle zeros and time zone."""
    if text[:1] <= "9":  # as digits and the minus sign are; this spares words two patterns
        if _FRACTION.match(text):
            return _without_idle_zeros(text)
        if moment := _MOMENT.match(text):
            return _in_utc(text, moment[1] or ".", moment[2] or "Z")
    if text.isascii():
        return text.lower()
    return "".join(map(fold_character, text))


def value_key(text: str) -> str:
    """The same for texts that may be one value."""
    key = match_key(text)
    if "e-" in key and _TINY.match(key):
        return np.format_float_positional(float(key))
    if key.isascii():
        return TRUTH_DIGITS.get(key, key)
    is_decomposed = unicodedata.is_normalized("NFD", key)
    return unicodedata.normalize("NFC", key) if is_decomposed else key


def value_keys(texts: list[str]) -> list[str]:
    """`value_key` of each. Long lists are mostly identifiers, for which lower case is enough."""
    together = " ".join(texts).lower()
    if together.isascii() and not any(sign in together for sign in (".", ":", *TRUTH_DIGITS)):
        keys = list(map(str.lower, texts))
        if "e-" not in together or not any(map(_TINY.match, keys)):
            return keys
    return list(map(value_key, texts))


def is_word(text: str) -> bool:
    """Whether a text is anything but a number, a truth value or a time."""
    key = value_key(text)
    return not (
        key.removeprefix("-").isdecimal()
        or _FRACTION.match(key)
        or _FRACTION.match(text)
        or _MOMENT.match(text)
    )


def other_keys(key: str) -> list[str]:
    """Further keys that find a level with this key, such as `true` for 1 and `7` for 007."""
    keys = list(_WORDS_FOR_TRUTH.get(key, ()))
    if not key.isascii():
        keys += [unicodedata.normalize("NFC", key), unicodedata.normalize("NFD", key)]
    digits = key.removesuffix(".0")
    if digits.removeprefix("-").isdecimal():
        number = digits.lstrip("0") or "0"
        keys += [number, f"{number}.0"]
    return keys


def number_keys(key: str) -> list[str]:
    """How else a fraction is written: 0.00001 as 1e-05 or 1e-5, and 0.1, once it has been through
    a float32, as 0.10000000149011612."""
    is_decimal = ":" not in key and _FRACTION.match(key)
    if not (is_decimal or _TINY.match(key)) or abs(float(key)) >= FLOAT32_WHOLE:
        return []
    number = float(key)
    keys = [np.format_float_positional(number), repr(number), repr(number).replace("e-0", "e-")]
    widened = float(np.float32(number))
    if float32_decimal(widened) == number:
        keys.append(repr(widened))
    return keys


def span_keys(key: str) -> list[str]:
    """The seconds of a duration that format 1 named like `1 day, 0:05:00`."""
    span = _SPAN.fullmatch(key)
    if span is None or span[4].count(".") > 1 or span[4] == ".":
        return []
    minutes = (int(span[1] or 0) * 24 + int(span[2])) * 60 + int(span[3])
    return [repr(round(minutes * 60 + float(span[4]), 6)).removesuffix(".0")]


def float32_decimal(number: float) -> float:
    """The shortest decimal that gives the same float32 as this number."""
    return float(str(np.float32(number)))


def _without_idle_zeros(fraction: str) -> str:
    return fraction.rstrip("0").rstrip(".")


def _in_utc(text: str, fraction: str, zone: str) -> str:
    moment = text[:MOMENT_LENGTH].replace("T", " ")
    if zone.strip("Z+-0:"):
        minutes = int(zone[:3]) * 60 + int(zone[0] + (zone[3:].lstrip(":") or "0"))
        try:
            moment = str(datetime.fromisoformat(moment) - timedelta(minutes=minutes))
        except (ValueError, OverflowError):  # it only looks like a time
            return text
    return (moment + _without_idle_zeros(fraction)).removesuffix(" 00:00:00")
