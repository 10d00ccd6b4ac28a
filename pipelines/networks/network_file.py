"""What a network file says, whatever its format, and the checks that make it a network."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Literal

import numpy as np

from tan_core.schema import Floats

from ..config.base import suggest
from ..report.text import some

MAX_VARIABLES = 5000  # as for the columns of a table
MAX_STATES = 60_000  # as for the levels of a column
MAX_PARENTS = 24  # each is an axis of an array, and with two states each they fill MAX_CELLS
MAX_CELLS = 2**24  # of all tables together: 128 MB of floats
# How far a row's sum may be from one. Thirds rounded to two decimals are off by 0.01.
ROUNDING = 0.0101
# Rows that are this close to one are left to the last digit as they were written.
FLOAT_NOISE = 1e-12


class FormatError(Exception):
    """A fault in a network file. The caller adds the file's name."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


@dataclass
class Declared:
    """A variable."""

    name: str
    line: int
    states: list[str] = field(default_factory=list)
    properties: list[str] = field(default_factory=list)


@dataclass
class Entry:
    """Some probabilities of a table, as written."""

    line: int
    numbers: list[float]
    lines: Sequence[int]  # of each number
    states: list[str] = field(default_factory=list)  # of the parents, if it is one row


@dataclass
class Defined:
    """A variable's table: whole, or as rows with a default for the others."""

    child: str
    parents: list[str]
    line: int
    whole: Entry | None = None
    child_is_fastest: bool = True  # whether, in `whole`, neighbouring numbers make up a row
    rows: list[Entry] = field(default_factory=list)
    default: Entry | None = None


@dataclass(frozen=True)
class NetworkFile:
    """A checked network. Each mapping is by variable, in the file's order."""

    variables: dict[str, Declared]
    parents: dict[str, list[str]]
    tables: dict[str, Floats]  # shaped (parents..., child)


def probability(text: str, line: int) -> float:
    """One number of a table."""
    try:
        number = float(text)
    except ValueError:
        raise FormatError(line, f"expected a probability, not {text[:40]!r}") from None
    if not 0 <= number <= 1 + ROUNDING:
        raise FormatError(line, f"a probability lies between 0 and 1, and {text[:40]} does not")
    return number


def checked(declared: Sequence[Declared], defined: Sequence[Defined]) -> NetworkFile:
    """Raises `FormatError` unless every variable has one whole table and there is no cycle."""
    variables = _variables(declared)
    definitions: dict[str, Defined] = {}
    cells = 0
    for each in defined:
        _check_family(each, variables)
        if each.child in definitions:
            first = definitions[each.child].line
            raise FormatError(each.line, f"{each.child!r} already has a table, on line {first}")
        definitions[each.child] = each
        cells += math.prod(len(variables[name].states) for name in (*each.parents, each.child))
        if cells > MAX_CELLS:
            raise FormatError(each.line, f"the tables pass the limit of {MAX_CELLS:,} cells")
    for name, variable in variables.items():
        if name not in definitions:
            raise FormatError(variable.line, f"{name!r} has no table of probabilities")
    parents = {name: definitions[name].parents for name in variables}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = error.args[1]
        closing = max(definitions[name].line for name in cycle)
        raise FormatError(closing, f"the arcs form a cycle: {' -> '.join(cycle)}") from None
    tables = {name: _table(each, variables) for name, each in definitions.items()}
    return NetworkFile(variables, parents, tables)


def _variables(declared: Sequence[Declared]) -> dict[str, Declared]:
    variables: dict[str, Declared] = {}
    for each in declared:
        if not each.name:
            raise FormatError(each.line, "a variable has no name")
        if each.name in variables:
            first = variables[each.name].line
            raise FormatError(each.line, f"{each.name!r} was already declared, on line {first}")
        if not 0 < len(each.states) <= MAX_STATES or not all(each.states):
            raise FormatError(each.line, f"{each.name!r} needs 1 to {MAX_STATES:,} named states")
        twice = _repeated(each.states)
        if twice:
            raise FormatError(each.line, f"{each.name!r} has the state {twice!r} twice")
        variables[each.name] = each
        if len(variables) > MAX_VARIABLES:
            raise FormatError(each.line, f"there are over {MAX_VARIABLES:,} variables, the limit")
    if not variables:
        raise FormatError(1, "the file declares no variable")
    return variables


def _check_family(defined: Defined, variables: dict[str, Declared]) -> None:
    family = [defined.child, *defined.parents]
    for name in family:
        if name not in variables:
            problem = f"{name!r} is not a declared variable{suggest(name, variables)}"
            raise FormatError(defined.line, problem)
    twice = _repeated(family)
    if twice:
        raise FormatError(defined.line, f"the table of {defined.child!r} names {twice!r} twice")
    if len(defined.parents) > MAX_PARENTS:
        raise FormatError(defined.line, f"{defined.child!r} has over {MAX_PARENTS} parents")


def _repeated(names: Sequence[str]) -> str | None:
    seen = set()
    for name in names:
        if name in seen:
            return name
        seen.add(name)
    return None


def _table(defined: Defined, variables: dict[str, Declared]) -> Floats:
    """The probabilities, with each row scaled to add up to one."""
    contexts = [variables[name].states for name in defined.parents]
    shape = [len(states) for states in contexts]
    levels = len(variables[defined.child].states)
    cells = np.zeros((math.prod(shape), levels))
    lines = np.zeros(len(cells), np.int64)  # where each row was written; 0 while it is lacking
    if defined.whole:
        _require_count(defined, defined.whole, cells.size)
        order: Literal["C", "F"] = "C" if defined.child_is_fastest else "F"
        cells[:] = np.reshape(defined.whole.numbers, cells.shape, order=order)
        lines[:] = np.reshape(defined.whole.lines, cells.shape, order=order)[:, 0]
    codes = [{state: code for code, state in enumerate(states)} for states in contexts]
    for entry in defined.rows:
        row = _row_number(defined, entry, codes)
        _require_count(defined, entry, levels)
        if lines[row]:
            raise FormatError(entry.line, f"this row was already given, on line {lines[row]}")
        cells[row] = entry.numbers
        lines[row] = entry.line
    if defined.default:
        _require_count(defined, defined.default, levels)
        cells[lines == 0] = defined.default.numbers
        lines[lines == 0] = defined.default.line

    def subject(row: int) -> str:
        own = zip(defined.parents, contexts, np.unravel_index(row, shape), strict=True)
        given = ", ".join(f"{name}={states[code]}" for name, states, code in own)
        return f"{defined.child!r} given {given}" if given else repr(defined.child)

    for row in np.flatnonzero(lines == 0)[:1].tolist():
        raise FormatError(defined.line, f"there are no probabilities for {subject(row)}")
    sums = cells.sum(axis=1)
    for row in np.flatnonzero(abs(sums - 1) > ROUNDING)[:1].tolist():
        problem = f"the probabilities of {subject(row)} add up to {sums[row]:.6g}, not 1"
        raise FormatError(lines[row], problem)
    sums[abs(sums - 1) < FLOAT_NOISE] = 1
    return np.asarray((cells / sums[:, None]).reshape(*shape, levels))


def _require_count(defined: Defined, entry: Entry, wanted: int) -> None:
    if len(entry.numbers) != wanted:
        problem = f"{defined.child!r} needs {wanted:,} probabilities here"
        raise FormatError(entry.line, f"{problem}, and has {len(entry.numbers):,}")


def _row_number(defined: Defined, entry: Entry, codes: Sequence[dict[str, int]]) -> int:
    states = entry.states
    if len(codes) == 1:  # so spaces are part of its one state
        states = [" ".join(states)]
    if len(states) != len(codes):
        problem = f"{defined.child!r} has {len(codes)} parents, and this row names {len(states)}"
        raise FormatError(entry.line, problem)
    row = 0
    for parent, own, state in zip(defined.parents, codes, states, strict=True):
        if state not in own:
            problem = f"{state!r} is not a state of {parent!r}; it has: {some(own)}"
            raise FormatError(entry.line, problem)
        row = row * len(own) + own[state]
    return row
