"""Values to codes in SQL, for export and the audit alike, by the specification in `Variable`.

Whatever differs between databases is asked of the `Dialect`.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from tan_core.schema import NULL_MARK, TEMPORAL, ColumnType, Variable
from tan_core.spellings import TRUTH_DIGITS, fold_character, match_key

from ..databases.dialect import Dialect
from ..sources.arrays import NO_AMOUNT

CASED_CHARACTERS = 0x1F000  # no code point from here on has another case or width
_STARTS_WITH_DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def amount_expression(kind: ColumnType, column: str, dialect: Dialect) -> str:
    """A binned column, of any type, in the type that its edges are compared in."""
    text = dialect.text(column)
    word = f"lower(trim({text}))"
    means_null = f"{word} IN ({', '.join(map(dialect.literal, sorted(NO_AMOUNT)))})"
    if kind in TEMPORAL:
        moment = dialect.timestamp(column)
        parsed = f"CASE WHEN NOT {means_null} THEN {moment} END"
        parsed = dialect.checked(parsed, means_null, "a text is not a date in ISO form")
        moment = dialect.by_type({dialect.has_type(column, "timestamp", "zoned"): moment}, parsed)
        return dialect.date(moment) if kind == "date" else moment
    is_number = dialect.has_type(column, "integer", "float", "decimal")
    is_span = f"{dialect.has_type(column, 'span')} OR {word} LIKE '__:%'"
    truths = "".join(f" WHEN {word} = '{truth}' THEN {n}" for truth, n in TRUTH_DIGITS.items())
    parsed = (
        f"CASE WHEN {means_null} THEN NULL{truths}"
        f" WHEN {is_span} THEN {dialect.seconds(word)} ELSE {dialect.parsed_real(word)} END"
    )
    parsed = dialect.checked(parsed, means_null, "a text is not a number")
    return dialect.by_type({is_number: dialect.stored_real(column)}, parsed)


def bin_expression(variable: Variable, amount: str, dialect: Dialect, unobserved: str) -> str:
    """`Variable.bin_code` of a column that holds an `amount_expression`."""
    edges = variable.edges or ()
    null = str(variable.null_code) if variable.has_null else unobserved
    if variable.part:
        return f"coalesce({dialect.calendar_part(variable.part, amount)}, {null})"
    if variable.type in TEMPORAL:
        is_missing = f"{amount} IS NULL"
        bounds = [dialect.literal(match_key(variable.format_edge(edge))) for edge in edges]
    else:
        is_missing = dialect.is_missing_real(amount)
        bounds = [dialect.number(edge) for edge in edges]
    cases = [f"WHEN {is_missing} THEN {null}"]
    for stored, code in variable.float32_codes.items():
        cases.append(f"WHEN {amount} = {dialect.number(stored)} THEN {code}")
    for code, bound in enumerate(bounds):
        cases.append(f"WHEN {amount} <= {bound} THEN {code}")
    return f"CASE {' '.join(cases)} ELSE {len(edges)} END"


class CategoryLookup:
    """`Variable.text_code` in steps: a column's `text`, that text's `key`, and the `level` that
    the tables `by_text` and `by_key` give them. Each step should read a column, as it may repeat
    its argument. Steps that could not lead to one of the levels are left out."""

    def __init__(self, variable: Variable, dialect: Dialect) -> None:
        self._variable = variable
        self._dialect = dialect
        self.by_key = dict(variable.aliases)
        if variable.has_null:
            self.by_key.setdefault(NULL_MARK, variable.null_code)
        self.by_text: dict[str, int] = {}  # only what its key would not find
        for text, code in variable.codes.items():
            has_sure_key = text.isascii() or not variable.is_format_1
            if not has_sure_key or self.by_key.get(variable.match_key(text)) != code:
                self.by_text[text] = code
        self._alphabet = set("".join([*self.by_key, *self.by_text]))
        self._has_digits = not self._alphabet.isdisjoint("0123456789")

    def text(self, column: str) -> str:
        """A column of any type as its trimmed, canonical text; NULL if that is blank."""
        dialect = self._dialect
        if self._has_digits:
            return f"nullif({dialect.trimmed_text(column)}, '')"
        return f"nullif({dialect.trim(dialect.text(column))}, '')"

    def key(self, text: str) -> str:
        """`Variable.match_key`, exact wherever it can be found in `by_key`."""
        dialect = self._dialect
        if self._variable.is_format_1:
            return f"lower({text})"
        cases = []
        if self._has_digits:
            cases.append(f"{dialect.is_fraction(text)} THEN {dialect.without_idle_zeros(text)}")
        if any(map(_STARTS_WITH_DAY.match, self.by_key)):
            cases.append(f"{dialect.is_moment(text)} THEN {dialect.in_utc(text)}")
        cases.append(f"{dialect.is_ascii(text)} THEN {dialect.lower_ascii(text)}")
        old = ""
        new = ""
        for character, folded in _foldings():
            if folded in self._alphabet:
                old += character
                new += folded
        return f"CASE WHEN {' WHEN '.join(cases)} ELSE {dialect.translate(text, old, new)} END"

    def null(self, unobserved: str) -> str:
        """The level of a null."""
        return str(self._variable.null_code) if self._variable.has_null else unobserved

    def level(self, key: str, found: Sequence[str], unobserved: str) -> str:
        """The level, given SQL for what `by_text` and `by_key` hold for the row."""
        ways = [way for way in (*found, unobserved) if way != "NULL"] or ["CAST(NULL AS INTEGER)"]
        level = f"coalesce({', '.join(ways)})" if len(ways) > 1 else ways[0]
        if not self._variable.has_null:
            return level
        return f"CASE WHEN {key} IS NULL THEN {self.null(unobserved)} ELSE {level} END"


@cache
def _foldings() -> tuple[tuple[str, str], ...]:
    """Every character that `fold_character` changes, with what it becomes."""
    pairs = ((chr(code), fold_character(chr(code))) for code in range(CASED_CHARACTERS))
    return tuple(pair for pair in pairs if pair[0] != pair[1])
