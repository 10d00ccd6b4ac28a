"""Conditional probability tables. Every estimator uses the one formula

    p(child | given) = (n + m * base) / (N + m)

where n is a cell's count, N the total over the child's levels, and `base` is either uniform or the
table with the last given variable dropped. Bins that would break a column's trend are pooled.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .counts import Counts, Scope
from .monotonic import pooled_bins
from .schema import CLASS, Floats, Schema

# The values of m to choose from. Likelihood is flat in m, so steps of four are fine enough.
STRENGTHS = tuple(2 * 4.0**power for power in range(8))
TUNING_CELLS = 20_000  # about as many filled cells as are looked at to make that choice
TIE_DECIMALS = 9  # likelihoods that agree this far are tied, and the earlier choice wins


@dataclass(frozen=True)
class Conditional:
    """P(child | given), where any one of the nodes may be CLASS."""

    child: int
    given: tuple[int, ...] = ()
    label: int | None = None  # count only the rows of this class

    @property
    def nodes(self) -> tuple[int, ...]:
        """The axes of its table."""
        return (*self.given, self.child)

    @property
    def scope(self) -> Scope:
        """Its nodes but the class."""
        return tuple(node for node in self.nodes if node != CLASS)

    def chain(self) -> list[Conditional]:
        """From the table with nothing given up to this one."""
        lengths = range(len(self.given) + 1)
        return [Conditional(self.child, self.given[:length], self.label) for length in lengths]

    def shape(self, schema: Schema) -> tuple[int, ...]:
        """The shape of its table."""
        return tuple(schema.variable(node).size for node in self.nodes)

    def counts(self, counts: Counts) -> Floats:
        """Counts shaped (given..., child)."""
        table = counts[self.scope]
        if CLASS in self.nodes:
            return np.ascontiguousarray(np.moveaxis(table, -1, self.nodes.index(CLASS)))
        within = table.sum(axis=-1) if self.label is None else table[..., self.label]
        return np.ascontiguousarray(within)


@dataclass(frozen=True, eq=False)
class Table:
    """Estimated probabilities, with how they were smoothed."""

    conditional: Conditional
    probabilities: Floats  # (given..., child)
    strength: float  # m
    spread: float = 0.0  # the share of its count that a bin lends to each neighbouring bin
    base: Table | None = None

    def chain(self) -> Iterator[Table]:
        """Its bases, from the simplest, and then itself."""
        if self.base:
            yield from self.base.chain()
        yield self


@dataclass(frozen=True, eq=False)
class Fitted:
    """A table with what leave-one-out reasoning needs. Arrays are shaped (contexts, child)."""

    table: Table
    counts: Floats  # after spreading
    totals: Floats  # (contexts,)
    held_out: Floats  # each cell's probability had one of its own rows not been counted
    base: Fitted | None


def fit_table(
    counts: Counts,
    conditional: Conditional,
    base: Fitted | None,
    strengths: Sequence[float],
    spreads: Sequence[float] = (0.0,),
    unit: float = 1.0,
) -> Fitted:
    """The table with the strength and spread of highest leave-one-out likelihood.

    `unit` is the count that one independent row adds.
    """
    raw = conditional.counts(counts)
    levels = raw.shape[-1]
    flat = raw.reshape(-1, levels)
    if base is None:
        prior = prior_held_out = np.full(flat.shape, 1 / levels)
    else:
        prior = base.table.probabilities.reshape(-1, levels).repeat(raw.shape[-2], axis=0)
        prior_held_out = base.held_out.repeat(raw.shape[-2], axis=0)
    own = np.minimum(flat, unit)
    seen = np.flatnonzero(flat != 0)
    seen = seen[:: 1 + len(seen) // TUNING_CELLS]
    rows = flat.ravel()[seen]
    removed = own.ravel()[seen]
    fallback = prior_held_out.ravel()[seen]
    bins = [counts.schema.variable(node).bins for node in conditional.given]
    if max(bins, default=0) <= 2:  # two bins would only blur into each other
        spreads = (0.0,)
    m = np.array(strengths)[:, None]
    best_fit = -np.inf
    best = None
    for spread in spreads:
        shared = _spread(raw, bins, spread).reshape(flat.shape)
        totals = np.einsum("ck->c", shared)
        others = totals[seen // levels] - removed
        likelihoods = np.log((shared.ravel()[seen] - removed + m * fallback) / (others + m))
        fits = (likelihoods * rows).sum(axis=1).round(TIE_DECIMALS)  # one for each strength
        if best is None or fits.max() > best_fit:
            best_fit = fits.max()
            best = strengths[int(fits.argmax())], spread, shared, totals
    assert best is not None
    strength, spread, shared, totals = best
    probabilities = (shared + strength * prior) / (totals[:, None] + strength)
    if conditional.child == CLASS and len(conditional.given) == 1:
        smoothed = shared + strength * prior
        for run in pooled_bins(smoothed, counts.schema.variables[conditional.given[0]]):
            probabilities[run] = smoothed[run].sum(axis=0) / smoothed[run].sum()
            shared = shared.copy()
            shared[run] = shared[run].sum(axis=0)
            totals[run] = totals[run].sum()
    held_out = (shared - own + strength * prior_held_out) / (totals[:, None] - own + strength)
    table = Table(
        conditional,
        probabilities.reshape(raw.shape),
        strength,
        spread,
        base.table if base else None,
    )
    return Fitted(table, shared, totals, held_out, base)


class Laplace:
    """Adds `alpha` to every cell."""

    def __init__(self, counts: Counts, alpha: float) -> None:
        self.counts = counts
        self.alpha = alpha

    def prepare(self, conditionals: Iterable[Conditional]) -> None:
        """Count what these tables need in one pass."""
        self.counts.fetch(conditional.scope for conditional in conditionals)

    def __call__(self, conditional: Conditional) -> Fitted:
        """Estimate one table."""
        levels = self.counts.schema.variable(conditional.child).size
        return fit_table(self.counts, conditional, None, [self.alpha * levels])


class Backoff:
    """Smooths each table towards the one below it in its chain, down to an add-one margin."""

    def __init__(
        self,
        counts: Counts,
        strengths: Sequence[float] = STRENGTHS,
        spreads: Sequence[float] = (0.0,),
        unit: float = 1.0,
    ) -> None:
        self.counts = counts
        self.strengths = strengths
        self.spreads = spreads
        self.unit = unit
        self.fitted: dict[Conditional, Fitted] = {}

    def prepare(self, conditionals: Iterable[Conditional]) -> None:
        """Count what these tables and their bases need in one pass."""
        self.counts.fetch(link.scope for each in conditionals for link in each.chain())

    def __call__(self, conditional: Conditional) -> Fitted:
        """Estimate one table, once."""
        if conditional not in self.fitted:
            if conditional.given:
                base = self(conditional.chain()[-2])
                strengths = self.strengths
            else:
                base = None
                strengths = (self.counts.schema.variable(conditional.child).size,)
            scaled = [self.unit * strength for strength in strengths]
            fitted = fit_table(self.counts, conditional, base, scaled, self.spreads, self.unit)
            self.fitted.setdefault(conditional, fitted)  # another thread may have been first
        return self.fitted[conditional]


def _spread(table: Floats, bins: Sequence[int], spread: float) -> Floats:
    """Along each ordered axis, add a share of the neighbouring bins. Null has no neighbours."""
    for axis, ordered in enumerate(bins):
        if spread and ordered > 2:
            lent = np.moveaxis(table * spread, axis, 0)
            table = table.copy()
            receiving = np.moveaxis(table, axis, 0)
            receiving[1:ordered] += lent[: ordered - 1]
            receiving[: ordered - 1] += lent[1:ordered]
    return table
