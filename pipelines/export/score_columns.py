"""The names of the columns of scores."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tan_core.errors import TanError

from ..sources.partition_names import partition_texts

PARTITION_COLUMN = "source_partition"  # in a database table


_REASON = re.compile(r"reason_[0-9]+(_value)?")
_ADDED_BY_TABLES = (PARTITION_COLUMN, "replaced_at")


def probability_columns(classes: Sequence[str]) -> list[str]:
    """One for each class."""
    return [f"p_{label}" for label in classes]


def score_columns(keys: Sequence[str], classes: Sequence[str], reasons: int = 0) -> list[str]:
    """A key named like one of tan's own columns gets `key_` before its name."""
    own = ["prediction", *probability_columns(classes), "model_version"]
    for rank in range(1, reasons + 1):
        own += [f"reason_{rank}", f"reason_{rank}_value"]
    taken = {name.lower() for name in (*own, *_ADDED_BY_TABLES)}
    renamed = []
    for key in keys:
        name = key
        while name.lower() in taken or (name != key and name in keys):
            name = f"key_{name}"
        renamed.append(name)
    return renamed + own


@dataclass(frozen=True)
class ScoreLayout:
    """What the columns of stored scores are, told from their names."""

    leading: list[str]  # the columns before the prediction, which are keys
    probabilities: list[str]
    reasons: int
    partition_columns: list[str]

    @classmethod
    def of(cls, columns: Sequence[str], partition: str, keys: Sequence[str] = ()) -> ScoreLayout:
        """`keys` are the names that keys are known to have in the source."""
        for name in ("prediction", "model_version"):
            if name not in columns:
                raise TanError(f"the scores have lost their column {name!r}")
        in_partition = list(partition_texts(partition))
        leading = list(columns[: columns.index("prediction")])
        # A key named like a class's column was renamed, so any that kept its name is no class.
        others = {*in_partition, *(key for key in keys if f"key_{key}" not in columns)}
        if not keys:
            others.update(leading)
        probabilities = [name for name in columns if name.startswith("p_") and name not in others]
        reasons = sum(bool(_REASON.fullmatch(name)) for name in columns) // 2
        return cls(leading, probabilities, reasons, in_partition)

    @property
    def classes(self) -> list[str]:
        """Of every version that has written to the output."""
        return [name.removeprefix("p_") for name in self.probabilities]

    def stored_names(self, keys: Sequence[str]) -> list[str]:
        """The columns that hold these keys."""
        return score_columns(keys, self.classes, self.reasons)[: len(keys)]

    def source_keys(self, likely: Sequence[str]) -> list[str]:
        """The names that the leading columns had in the source."""
        likely = list(dict.fromkeys(likely))
        originals = dict(zip(self.stored_names(likely), likely, strict=True))
        return [originals.get(name, name) for name in self.leading]
