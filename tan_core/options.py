"""The settings that learning reads. Defaults, help and validation are the caller's."""

from __future__ import annotations

from typing import Any, Literal, Protocol, Self

BinMethod = Literal["quantile", "width", "mdl", "mdl+quantile"]
Binning = BinMethod | Literal["gaussian"]  # which models the numbers themselves
BinCount = int | Literal["sqrt"]
Estimator = Literal["weighted", "backoff", "laplace"]
EdgeScore = Literal["loo", "cmi", "aic", "bic"]
NetworkScore = Literal["bic", "aic", "k2", "bdeu"]
SearchName = Literal["hill", "tabu", "anneal", "genetic", "k2", "pc", "ges", "none"]

MAX_BINS = 1000


class Options(Protocol):
    """Each field is the setting of the same name."""

    kind: str  # a key of kinds.KINDS
    alpha: float
    root: str | None
    root_by: Literal["mi", "cmi", "first"]
    min_cmi: float | None
    min_cmi_ratio: float | None
    min_cmi_sigmas: float | None
    cmi_smoothing: float
    min_count: float
    k: int | Literal["auto"]
    search: SearchName
    ess: float
    max_parents: int
    random_start: bool
    restarts: int
    tabu_length: int
    sweeps: int
    population: int
    generations: int
    significance: float
    seed: int
    order: list[str]
    require_edge: list[tuple[str, str]]
    forbid_edge: list[tuple[str, str]]
    max_terms: int
    select: int | None
    select_by: Literal["mi", "chi2"]
    max_redundancy: float | None

    @property
    def wanted_columns(self) -> set[str]:
        """Those that a setting names, and that are therefore kept as they are."""

    @property
    def chosen_estimator(self) -> Estimator:
        """The estimator that was named, or else the kind's default."""

    @property
    def chosen_edges(self) -> EdgeScore:
        """The score of edges that was named, or else the estimator's default."""

    @property
    def chosen_score(self) -> NetworkScore:
        """The score of networks that was named, or else the search's default."""

    def is_gaussian(self, column: str) -> bool:
        """Whether a column of numbers is to be normal, as opposed to cut into levels."""

    def changed(self, **changes: Any) -> Self:
        """A copy with other values."""
