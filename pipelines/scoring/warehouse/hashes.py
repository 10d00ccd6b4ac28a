"""SQL for the hash of a row's keys, inputs or scores, which depends on what the values are and
not on the types that hold them.

Records hold sums of these, so they must never change. That is why they are MD5s of text: a
database's own hash function may change with an upgrade.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...databases.dialect import Dialect
from ...encoding.sql import amount_expression
from ...sources.request import ReadAs

MOST_ARGUMENTS = 100  # PostgreSQL limits a function's arguments
# Probabilities are hashed as whole numbers of such parts, since the text of a float may depend on
# the database's settings. A float64 holds whole numbers of this size exactly.
PROBABILITY_PARTS = 1e15


class Hashes:
    """Writes the hashes in one dialect. Methods take expressions and give one."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def of_keys(self, keys: Sequence[str]) -> str:
        """A key hashes as its text would, so 17 is "17" but not "017"."""
        return self._hash(self._key_fields(keys))

    def of_inputs(self, keys: Sequence[str], inputs: Sequence[tuple[str, ReadAs]]) -> str:
        """Of the keys and the model's columns together."""
        fields = self._key_fields(keys)
        for column, read_as in inputs:
            fields.append(self._field(self._input_text(column, read_as)))
        return self._hash(fields)

    def of_scores(self, keys: Sequence[str], relation: str, probabilities: Sequence[str]) -> str:
        """Of the keys and the scores in a relation, whose probability columns are named.

        A null probability adds nothing, so the column of a later class changes no hash.
        """
        dialect = self._dialect
        fields = self._key_fields(keys)
        for name in ("prediction", "model_version"):
            fields.append(self._field(dialect.text(dialect.column(relation, name))))
        for name in sorted(probabilities):
            scaled = f"{dialect.column(relation, name)} * {dialect.number(PROBABILITY_PARTS)}"
            parts = dialect.text(f"CAST(floor({scaled}) AS {dialect.integer})")
            fields.append(f"coalesce({dialect.literal(f'{name}=')} || {parts} || '|,', '')")
        return self._hash(fields)

    def total(self, hashes: str) -> str:
        """The aggregate of a column of hashes: their exact sum, as text."""
        return self._dialect.text(f"coalesce(sum(CAST({hashes} AS DECIMAL(28, 0))), 0)")

    def _key_fields(self, keys: Sequence[str]) -> list[str]:
        return [self._field(self._dialect.canonical_text(key)) for key in keys]

    def _input_text(self, column: str, read_as: ReadAs) -> str:
        dialect = self._dialect
        if read_as != "number":
            return f"nullif({dialect.trim(dialect.canonical_text(column))}, '')"
        amount = amount_expression("number", column, dialect)
        text = dialect.text(f"{amount} + 0")  # adding zero turns -0.0 into 0.0
        return f"nullif(lower({text}), 'nan')"

    def _field(self, text: str) -> str:
        """Text with a mark for its end. No value can pass for that, or for the mark of a null."""
        return f"coalesce(replace({text}, '|', '|+') || '|,', '|-')"

    def _hash(self, fields: Sequence[str]) -> str:
        return self._dialect.text_hash(_joined(fields))


def _joined(texts: Sequence[str]) -> str:
    if len(texts) > MOST_ARGUMENTS:
        starts = range(0, len(texts), MOST_ARGUMENTS)
        texts = [_joined(texts[start : start + MOST_ARGUMENTS]) for start in starts]
    if len(texts) > 1:
        return "concat(\n  " + ",\n  ".join(texts) + ")"
    return texts[0] if texts else "''"
