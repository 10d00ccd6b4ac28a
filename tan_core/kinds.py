"""Every kind of model, declared once. Nothing else in tan asks for a kind by name.

This module does not import numpy, so that settings can be checked and help shown without it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from .options import Estimator, Options, SearchName

ROOT_SETTINGS = ("root", "root_by")
PRUNING_SETTINGS = ("min_cmi", "min_cmi_ratio", "min_cmi_sigmas", "cmi_smoothing")
CONSTRAINT_SETTINGS = ("require_edge", "forbid_edge")
SCORE_SETTINGS = ("network_score", "ess", "max_parents")
START_SETTINGS = ("random_start", "restarts")

# The searches of bn, with the settings that each reads. Each has its module in `searches/`.
SEARCHES: dict[SearchName, tuple[str, ...]] = {
    "hill": (*SCORE_SETTINGS, *START_SETTINGS),
    "tabu": (*SCORE_SETTINGS, *START_SETTINGS, "tabu_length"),
    "anneal": (*SCORE_SETTINGS, *START_SETTINGS, "sweeps"),
    "genetic": (*SCORE_SETTINGS, *START_SETTINGS, "population", "generations"),
    "k2": (*SCORE_SETTINGS, *START_SETTINGS, "order"),
    "pc": ("max_parents", "significance"),
    "ges": SCORE_SETTINGS,
    "none": (),
}
SEARCH_SETTINGS = ("search", *dict.fromkeys(chain.from_iterable(SEARCHES.values())))

# aode and bn take time by the square of the attributes, or worse.
MAX_SEARCHED_ATTRIBUTES = 200


def _never(options: Options) -> bool:
    return False


def _when_k_is_chosen(options: Options) -> bool:
    return options.k == "auto"


@dataclass(frozen=True)
class Kind:
    """How a kind learns, which counts it needs, its limits, and the settings that it reads.

    Its learner is the function `learn` of the module in `learners/` that has the kind's name.
    """

    # A learner of "networks" returns structures, which any estimator then fills with numbers.
    # A learner of "terms" chooses and weighs its own, and returns a finished member.
    learns: Literal["networks", "terms"] = "networks"
    # Whether it measures every pair of attributes. Those are then counted in the first pass.
    needs_pairs: bool = True
    # Whether it goes on to ask for larger tables. If so, `update` must keep its structure.
    needs_larger_tables: bool = False
    # Whether choosing its structure takes the full sample of rows, whatever the estimator.
    needs_sample: Callable[[Options], bool] = _never
    # Whether the model holds every pair's table, and so has to fit them all in memory.
    keeps_pairs: bool = False
    # Whether numeric attributes may be Gaussian. They then have parents only if it `needs_pairs`.
    takes_gaussians: bool = False
    max_attributes: int | None = None
    max_attributes_times_classes: int | None = None
    # Quantile bins of a numeric column under the weighted estimator.
    default_bins: int = 12
    # The settings that it reads, beyond those that apply to every kind.
    settings: tuple[str, ...] = ()

    @property
    def estimators(self) -> tuple[Estimator, ...]:
        """The estimators that it works with, its default first."""
        if self.learns == "terms":
            return ("weighted",)
        return ("weighted", "backoff", "laplace")


KINDS = {
    "nb": Kind(needs_pairs=False, takes_gaussians=True),
    "tan": Kind(takes_gaussians=True, settings=("edges", *ROOT_SETTINGS, *PRUNING_SETTINGS)),
    "spode": Kind(settings=ROOT_SETTINGS),
    "aode": Kind(keeps_pairs=True, max_attributes=MAX_SEARCHED_ATTRIBUTES, settings=("min_count",)),
    "kdb": Kind(
        needs_larger_tables=True,
        needs_sample=_when_k_is_chosen,
        settings=("k", *PRUNING_SETTINGS),
    ),
    "multinet": Kind(
        max_attributes_times_classes=50_000,  # it fits a table for each
        settings=("edges", *ROOT_SETTINGS, *PRUNING_SETTINGS),
    ),
    "bn": Kind(
        needs_larger_tables=True,
        max_attributes=MAX_SEARCHED_ATTRIBUTES,
        settings=(*SEARCH_SETTINGS, *CONSTRAINT_SETTINGS),
    ),
    "grown": Kind(
        learns="terms",
        needs_pairs=False,
        needs_larger_tables=True,
        default_bins=8,  # its tables join up to four columns, so finer bins leave cells empty
        settings=("max_terms",),
    ),
}


def kinds_that_read(setting: str) -> list[str]:
    """The kinds that a setting belongs to; none, if it applies to every kind."""
    return [name for name, kind in KINDS.items() if setting in kind.settings]


def searches_that_read(setting: str) -> list[str]:
    """The searches that a setting belongs to; none, if it does not depend on the search."""
    return [name for name, settings in SEARCHES.items() if setting in settings]
