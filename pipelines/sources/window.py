"""A range of dates or partitions to read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

from tan_core.errors import TanError

from ..config.source import SourceSettings
from ..databases.syntax import quote
from .arrays import canonical_text
from .column_names import match_columns
from .partition_names import natural_key, partition_texts

if TYPE_CHECKING:
    import polars as pl

NANOSECOND_YEARS = range(1678, 2262)  # that a timestamp of any precision can hold
LIKELY_YEARS = range(1900, 2201)  # a partition's name that starts with one of these is a date


@dataclass(frozen=True)
class Window:
    """Both ends are included. Without a column it refers to the values of the partitions."""

    column: str | None
    since: str | None
    until: str | None
    # Whether a partition must have ended by `until`, and not only begun.
    needs_whole_partitions: bool = False

    @classmethod
    def of(cls, settings: SourceSettings) -> Window | None:
        """The window that the settings ask for, if any."""
        since = settings.since
        until = settings.until
        has_lag = settings.days_left_out is not None
        if settings.last_days or has_lag:
            last = (settings.as_of or date.today()) - timedelta(days=settings.days_left_out or 0)
            until = str(last)
            if settings.last_days:
                since = str(last - timedelta(days=settings.last_days - 1))
        return cls(settings.date_column, since, until, has_lag) if since or until else None

    def selects_partitions(self, columns: list[str]) -> bool:
        """Whether it takes or leaves whole partitions, given the columns that make them."""
        return self.column is None or bool(match_columns([self.column], columns))

    def holds_partition(self, name: str) -> bool:
        """Compares as far as both go, so `month=2024-03` lies within from=2024-03-15."""
        if self.needs_whole_partitions:
            afterwards = Window(self.column, str(self.days[1]), None)
            if afterwards.holds_partition(name):
                return False
        texts = partition_texts(name)
        if not texts:
            raise TanError("the source has no partitions: name a date_column for the date range")
        if self.column:
            texts = {c: texts[c] for c in match_columns([self.column], list(texts)).values()}
        if None in texts.values():
            return False
        own = natural_key(" ".join(map(str, texts.values())))
        for text, outside in ((self.since, -1), (self.until, 1)):
            if text:
                bound = natural_key(" ".join(s.rpartition("=")[2] for s in text.split("/")))
                mine = _split_compact_date(own) if len(bound) > 1 else own
                is_word, is_year = _shape(mine)
                if is_word != _shape(bound)[0] or (len(bound) > 1 and is_year != _shape(bound)[1]):
                    raise TanError(
                        f"the partition {name} cannot be compared with {text}: "
                        "name the date_column, or write the range as the partitions are written"
                    )
                mine = mine[: len(bound)]
                bound = bound[: len(mine)]
                if (mine > bound) - (mine < bound) == outside:
                    return False
        return True

    @property
    def days(self) -> tuple[date | None, date | None]:
        """The first day in the window and the first day after it; None where it is open."""
        try:
            first = date.fromisoformat(self.since) if self.since else date.min
            last = date.fromisoformat(self.until) if self.until else date.max
        except ValueError as error:
            raise TanError(f"from and to must be dates such as 2024-03-31: {error}") from None
        after = None if last == date.max else last + timedelta(days=1)
        return (None if first == date.min else first), after

    def condition(self, literal: Callable[[str], str], column: str | None = None) -> str:
        """SQL for the rows within it. `column` is SQL for its column, if the name will not do."""
        column = column or quote(str(self.column))
        first, after = self.days
        tests = []
        if first:
            tests.append(f"{column} >= {literal(str(first))}")
        if after:
            tests.append(f"{column} < {literal(str(after))}")
        return f"({' AND '.join(tests or [f'{column} IS NOT NULL'])})"

    def covers(self, extremes: tuple[Any, Any] | None) -> bool | None:
        """Whether values between two extremes are all inside, or all outside; else None."""
        if extremes is None or not isinstance(extremes[0], date):
            return None
        low, high = (datetime.fromisoformat(str(canonical_text(x))).date() for x in extremes)
        first, after = self.days
        if (first and high < first) or (after and low >= after):
            return False
        if (first and low < first) or (after and high >= after):
            return None
        return True

    def narrow(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Drop rows that are well outside, whatever the column's time zone."""
        import polars as pl

        kind = rows.collect_schema().get(str(self.column))
        if not self.since or kind is None or not kind.is_temporal():
            return rows
        first = self.days[0]
        if first is None or first.year not in NANOSECOND_YEARS:
            return rows
        day_before = pl.lit(first - timedelta(days=1)).cast(kind)
        return rows.filter(pl.selectors.by_name(str(self.column)) >= day_before)


def _split_compact_date(key: tuple[tuple[int, str], ...]) -> tuple[tuple[int, str], ...]:
    """20240331 or 202403 as year, month and day."""
    digits = str(key[0][0]) if key else ""
    if len(digits) not in (6, 8):
        return key
    return (*natural_key(f"{digits[:4]} {digits[4:6]} {digits[6:]}"), *key[1:])


def _shape(key: tuple[tuple[int, str], ...]) -> tuple[bool, bool]:
    """Whether it starts with a word, and whether with a year."""
    first = key[0][0] if key else -1
    return first < 0, first in LIKELY_YEARS
