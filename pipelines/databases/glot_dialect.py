"""What the dialects that SQLGlot writes have in common.

Templates are in DuckDB's SQL. Each database's own file overrides only those that SQLGlot cannot
translate, or whose translation means something else there.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from .dialect import SPACES, Dialect, Family, listed
from .syntax import GlotSyntax

_SPACE = "[" + "".join(f"\\x{{{code:x}}}" for code in SPACES) + "]"
_LARGEST_WHOLE = "9e18"  # that a BIGINT holds


class GlotDialect(GlotSyntax, Dialect):
    """See `Dialect` for what each method gives."""

    double = "DOUBLE"
    materializes = False
    space = _SPACE  # a pattern for any of the SPACES
    types: Mapping[Family, str]  # patterns for what `type_name` gives

    @abstractmethod
    def type_name(self, column: str) -> str:
        """The name of a column's type."""

    def has_type(self, column: str, *families: Family) -> str:
        names = [self.types[family] for family in families if family in self.types]
        if not names:
            return "FALSE"
        return self._matches(self.type_name(column), f"^({'|'.join(names)})$")

    def spread(self, kept: str, cells: Sequence[str], source: str, first: int) -> str:
        terms = range(first, first + len(cells))
        cases = [f"WHEN {term} THEN {cell}" for term, cell in zip(terms, cells, strict=True)]
        each_term = f"{source} CROSS JOIN ({self.numbers({'term': terms})}) AS terms"
        return f"SELECT {kept}, term, CASE term {' '.join(cases)} END AS cell FROM {each_term}"

    def trim(self, text: str) -> str:
        # Most texts start and end in a visible ASCII character, and are spared the slow pattern.
        ends = (text, f"right({text}, 1)")
        is_trim = " AND ".join(f"ascii({end}) BETWEEN {ord('!')} AND {ord('~')}" for end in ends)
        trimmed = self._without(text, f"^{self.space}+|{self.space}+$")
        return f"CASE WHEN {is_trim} THEN {text} ELSE {trimmed} END"

    def is_ascii(self, text: str) -> str:
        return f"octet_length({text}) = {self.written('length({0})', text)}"

    def is_missing_real(self, real: str) -> str:
        return f"{real} IS NULL OR {self.written('isnan({0})', real)}"

    def stored_real(self, column: str) -> str:
        return self.parsed_real(self.text(column))

    def seconds(self, text: str) -> str:
        hours = self.parsed_real(f"substr({text}, 1, 2)")
        minutes = self.parsed_real(f"substr({text}, 4, 2)")
        return f"{hours} * 3600 + {minutes} * 60 + {self.parsed_real(f'substr({text}, 7)')}"

    def canonical_text(self, column: str) -> str:
        return self.by_type(self._typed_texts(column), self.text(column))

    def trimmed_text(self, column: str) -> str:
        return self.by_type(self._typed_texts(column), self.trim(self.text(column)))

    def code_table(self, codes: Mapping[str, int]) -> str:
        rows = listed(f"({self.literal(text)}, {code})" for text, code in codes.items())
        return f"SELECT * FROM (VALUES\n{rows}) AS listed (spelling, code)"

    def without_idle_zeros(self, fraction: str) -> str:
        return self._without(fraction, "[.]?0*$")

    def _without_leading(self, text: str, characters: str) -> str:
        return self._without(text, f"^[{characters}]+")

    def _typed_texts(self, column: str) -> dict[str, str]:
        """Zeros that end a decimal or a time may stay, as match keys do without them."""
        moment = self._without(self._moment_text(column), "( 00:00:00)?([.]0*)?$")
        return {
            self.has_type(column, "float"): self._real_text(column),
            self.has_type(column, "timestamp", "zoned"): moment,
        }

    def _moment_text(self, column: str) -> str:
        """A column of times or dates as text like `2024-01-31 23:59:59.000000`, in UTC."""
        return self.text(self.timestamp(column))

    def _real_text(self, column: str) -> str:
        """A column of floats as text that has one of `spellings.number_keys`."""
        real = self.stored_real(column)
        whole = self.text(f"CAST({real} AS {self.integer})")
        return (
            f"CASE WHEN {self.is_missing_real(real)} THEN NULL"
            f" WHEN abs({real}) < {_LARGEST_WHOLE} AND {real} = round({real}) THEN {whole}"
            f" ELSE {self._fraction_text(column)} END"
        )

    def _fraction_text(self, column: str) -> str:
        """The shortest decimal of a float that is not whole."""
        return self.text(column)

    def _matches(self, text: str, pattern: str) -> str:
        return self.written("regexp_matches({0}, {1})", text, self.literal(pattern))

    def _without(self, text: str, pattern: str) -> str:
        """Text with every match of a pattern taken out."""
        return f"regexp_replace({text}, {self.literal(pattern)}, '')"
