"""Paths with wildcards."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase


def steps_match(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a path fits a pattern, each given as its steps. `**` is any number of folders."""
    if not pattern:
        return not steps
    if pattern[0] == "**":
        return any(steps_match(steps[skip:], pattern[1:]) for skip in range(len(steps) + 1))
    return bool(steps) and fnmatchcase(steps[0], pattern[0]) and steps_match(steps[1:], pattern[1:])


def lies_in_match(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a path, or a folder that holds it, fits a pattern. All lie in an empty pattern."""
    return any(steps_match(steps[:end], pattern) for end in range(len(steps) + 1))


def could_lead_to_match(folder: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a path that fits a pattern could start with a folder."""
    return any(steps_match(folder, pattern[:end]) for end in range(len(pattern) + 1))


def would_read(source: str, file: str) -> bool:
    """Whether a file, folder or glob takes in a file, if that were there."""
    steps = file.split("/")
    pattern = source.split("/")
    return steps[: len(pattern)] == pattern or lies_in_match(steps, pattern)
