"""Settings that decide what model is learned from given rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import (
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from tan_core.errors import TanError
from tan_core.kinds import KINDS, kinds_that_read, searches_that_read
from tan_core.options import (
    MAX_BINS,
    BinCount,
    BinMethod,
    Binning,
    EdgeScore,
    Estimator,
    NetworkScore,
    SearchName,
)

from .base import Names, Settings, Text

WeightType = Literal["auto", "counts", "importance"]

# Without weights, nothing holds back a table of many thin cells, so bins are coarser.
GENERATIVE_BINS = 4
# A Gaussian column is cut at its deciles too, for drift, the words of reasons and its outliers.
GAUSSIAN_BINS = 10

AUTO = "auto"  # no kind itself: training replaces it with the best of these
AUTO_KINDS = ("nb", "tan", "kdb", "grown")

if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[(*KINDS, AUTO)]


def _one_error_for_bins(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(value)
    except ValidationError:
        raise ValueError(f"give a whole number from 2 to {MAX_BINS:,}, or sqrt") from None


HowManyBins = Annotated[
    Annotated[int, Field(ge=2, le=MAX_BINS)] | Literal["sqrt"] | None,
    WrapValidator(_one_error_for_bins),
]


class Bins(Settings):
    """One column's bins. As text: `mdl`, `sqrt`, `width:8`, `18,65` or `18,65:young,adult,old`;
    or `gaussian`, for none."""

    method: Binning | None = None
    bins: HowManyBins = None
    edges: Names | None = Field(None, min_length=1, max_length=MAX_BINS)
    labels: Names = Field([])

    @model_validator(mode="before")
    @classmethod
    def _from_shorthand(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return {"edges": value}
        if not isinstance(value, str):
            return value
        if value == "sqrt":
            return {"method": "quantile", "bins": value}
        head, _, tail = value.partition(":")
        if head in (*get_args(BinMethod), "gaussian"):
            return {"method": head, "bins": tail or None}
        return {"edges": head.split(","), "labels": tail.split(",") if tail else []}

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if self.method == "gaussian" and (self.bins or self.edges):
            raise ValueError("a gaussian column has no bins or edges")
        wanted = len(self.edges or ()) + 1
        if self.labels and not len(set(self.labels)) == len(self.labels) == wanted > 1:
            raise ValueError("labels must be distinct, and one more than the edges")
        return self


class ColumnSettings(Settings):
    """The part each column plays."""

    target: Text = Field(description="The column to predict, by name or position (-1 is the last).")
    key: Names = Field([], description="A column that identifies rows and is copied to scores.")
    exclude: Names = Field([], description="A column to leave out.")
    include: Names = Field(
        [], description="A column to keep as it is: an identifier, or a time's range."
    )
    categorical: Names = Field([], description="A column whose numbers are codes, not amounts.")
    weight: Text | None = Field(None, description="A column of row weights or counts.")
    weight_type: WeightType = Field(
        "auto", description="Whether weights count equal rows, or say how much each matters."
    )
    text: Names = Field([], description="A column of free text.")
    tokens: Literal["counts", "presence"] = Field("counts", description="How repeats count.")
    stop_words: Names = Field([], description="A word to ignore, or 'english' for a built-in list.")
    min_token_length: int = Field(1, ge=1, description="Ignore shorter words.")


class LearnSettings(ColumnSettings):
    """All that decides the model, given the rows."""

    kind: KindName = Field("tan", description="The kind of model; auto picks by validation.")
    estimator: Estimator | None = Field(
        None, description="How tables are estimated. Default: by kind, or laplace with alpha."
    )
    alpha: float = Field(1.0, gt=0, description="What laplace adds to each count.")
    binning: Binning | None = Field(
        None,
        description="How numbers are binned; gaussian keeps them whole. "
        "Default: mdl+quantile, or quantile with bins.",
    )
    bins: HowManyBins = Field(None, description="Quantile or equal-width bins, or sqrt.")
    column_bins: dict[Text, Bins] = Field(
        {},
        description="One column's bins: age=mdl, sqrt, width:8, gaussian or 18,65:young,adult,old.",
    )
    monotonic: dict[Text, Literal["up", "down"]] = Field(
        {}, description="The positive class may only rise, or only fall, with a column: age=down."
    )
    min_class_rows: int = Field(1, ge=1, description="Pool or drop the classes with fewer rows.")
    small_classes: Literal["pool", "drop"] = Field(
        "pool", description="Join such classes as one, or leave their rows out."
    )
    max_levels: int = Field(10_000, ge=1, le=60_000, description="Rarer levels than these pool.")
    max_tokens: int = Field(100_000, ge=1, description="The vocabulary of each text column.")
    root: Text | None = Field(None, description="The tree's root, or the super-parent of spode.")
    root_by: Literal["mi", "cmi", "first"] = Field(
        "mi", description="Otherwise: by information about the class, summed CMI, or position."
    )
    edges: EdgeScore | None = Field(
        None, description="What edges are chosen by. Default: loo if weighted, else cmi."
    )
    min_cmi: float | None = Field(None, ge=0, description="Prune edges below this CMI, in nats.")
    min_cmi_ratio: float | None = Field(None, ge=0, description="Prune below this x the mean CMI.")
    min_cmi_sigmas: float | None = Field(
        None, description="Prune below the mean CMI plus this many standard deviations."
    )
    cmi_smoothing: float = Field(0.0, ge=0, description="Added to each cell before taking CMI.")
    min_count: float = Field(1.0, ge=0, description="aode: rows that a super-parent's value needs.")
    k: Annotated[int, Field(ge=0)] | Literal["auto"] = Field(
        2, description="kdb: attribute parents of each attribute, or 'auto'."
    )
    search: SearchName = Field(
        "hill", description="bn: the search algorithm; none keeps just the required edges."
    )
    network_score: NetworkScore | None = Field(
        None, description="bn: what the search maximises. Default: k2, or bdeu for ges."
    )
    ess: float = Field(1.0, gt=0, description="bn: the equivalent sample size of bdeu.")
    max_parents: int = Field(3, ge=0, description="bn: parents of each node, the class included.")
    random_start: bool = Field(False, description="bn: start the search from a random network.")
    restarts: int = Field(0, ge=0, le=1000, description="bn: further searches from random starts.")
    tabu_length: int = Field(10, ge=1, le=1000, description="bn, tabu: moves that stay barred.")
    sweeps: int = Field(30, ge=1, le=100_000, description="bn, anneal: moves of each node.")
    population: int = Field(8, ge=2, le=1000, description="bn, genetic: networks kept at a time.")
    generations: int = Field(5, ge=1, le=10_000, description="bn, genetic: rounds of breeding.")
    significance: float = Field(
        0.01, gt=0, lt=1, description="bn, pc: an edge goes if a test's p-value is above this."
    )
    order: Names = Field([], description="bn: the leading nodes of the K2 order.")
    require_edge: list[tuple[Text, Text]] = Field([], description="bn: a parent and its child.")
    forbid_edge: list[tuple[Text, Text]] = Field([], description="bn: an arc never to add.")
    max_terms: int = Field(480, ge=1, le=3000, description="grown: the most interaction terms.")
    bags: int = Field(1, ge=1, le=200, description="Average this many bootstrap replicates.")
    seed: int = Field(0, ge=0, description="Seeds bags, folds and searches.")
    select: int | None = Field(None, ge=1, description="Keep only this many attributes.")
    select_by: Literal["mi", "chi2"] = Field("mi", description="What ranks them.")
    max_redundancy: float | None = Field(
        None, gt=0, le=1, description="Drop a column sharing this much information with a better."
    )
    prior: dict[Text, Annotated[float, Field(gt=0)]] = Field(
        {}, description="A class's share where the model will be used: yes=0.02."
    )
    positive: Text | None = Field(None, description="Of two classes, the one that is looked for.")
    threshold: float | None = Field(
        None, gt=0, lt=1, description="Predict the positive class above this probability."
    )
    cost: list[tuple[Text, Text, float]] = Field(
        [], description="An actual class, a predicted class and its cost. Other errors cost 1."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.has_gaussians:
            self._refuse_beside_gaussians()
        estimators = self._estimators
        if self.estimator not in (None, *estimators):
            allowed = " or ".join(estimators)
            raise ValueError(f"kind {self.kind} works only with the {allowed} estimator")
        if self.search == "ges" and self.network_score == "k2":
            raise ValueError("ges needs a score that equivalent networks share: bic, aic or bdeu")
        if self.threshold is not None and self.cost:
            raise ValueError("give threshold or cost, not both")
        if self.monotonic and self.chosen_estimator != "weighted":
            raise ValueError("monotonic works only with the weighted estimator")
        if self.weight_type != "auto" and not self.weight:
            raise ValueError("weight_type needs a weight")
        if self.small_classes == "drop" and self.min_class_rows == 1:
            raise ValueError("small_classes needs min_class_rows")
        return self

    def _refuse_beside_gaussians(self) -> None:
        if self.kind not in self.gaussian_kinds and self.kind != AUTO:
            kinds = " or ".join(self.gaussian_kinds)
            raise ValueError(f"gaussian columns need kind {kinds}, not {self.kind}")
        refused = {
            "estimator weighted": self.estimator == "weighted",
            "bags": self.bags > 1,
            "monotonic": bool(self.monotonic),
            "bins": bool(self.bins) and self.binning == "gaussian" and not self.column_bins,
            "edges loo": self.edges == "loo",
        }
        for name, is_set in refused.items():
            if is_set:
                raise ValueError(f"{name} does not work with gaussian columns")

    @property
    def gaussian_kinds(self) -> list[str]:
        """The kinds that can have Gaussian columns."""
        return [name for name, kind in KINDS.items() if kind.takes_gaussians]

    @property
    def has_gaussians(self) -> bool:
        """Whether any column is asked to be Gaussian."""
        methods = [bins.method for bins in self.column_bins.values()]
        return "gaussian" in (self.binning, *methods)

    def is_gaussian(self, column: str) -> bool:
        """Whether a column of numbers is to be normal. Any bins of its own say otherwise."""
        own = self.column_bins.get(column)
        return (own.method if own else self.binning) == "gaussian"

    def refuse_unused(
        self, kinds: Collection[str], also_set: Mapping[str, Sequence[Any]] | None = None
    ) -> None:
        """Raise if a setting was changed that none of these kinds, or the search, would read.

        `also_set` has the values that are tried in turn for some settings. This is no part of
        parsing, because a stored model's settings must always load.
        """
        tried = also_set or {}
        searches = [self.changed(search=each).search for each in tried.get("search", ())]
        for name, field in type(self).model_fields.items():
            if name in tried or getattr(self, name) != field.default:
                _refuse_unread(name, "kind", kinds, kinds_that_read(name))
                _refuse_unread(name, "search", searches or [self.search], searches_that_read(name))

    def unread(self) -> set[str]:
        """The settings that only other kinds or searches read, which training would refuse."""
        found = set()
        for name in LearnSettings.model_fields:
            if _is_unread([self.kind], kinds_that_read(name)):
                found.add(name)
            if _is_unread([self.search], searches_that_read(name)):
                found.add(name)
        return found

    @property
    def wanted_columns(self) -> set[str]:
        """Those that a setting names, and that are therefore kept as they are."""
        named = {*self.include, *self.categorical, *self.column_bins, *self.monotonic, *self.order}
        named = named.union(*self.require_edge)
        return named | {self.root} if self.root else named

    @property
    def _estimators(self) -> tuple[Estimator, ...]:
        if self.has_gaussians:
            return ("backoff", "laplace")
        return KINDS[AUTO_KINDS[0] if self.kind == AUTO else self.kind].estimators

    @property
    def chosen_estimator(self) -> Estimator:
        """`alpha` alone implies laplace, as no other estimator adds a count."""
        if self.estimator:
            return self.estimator
        estimators = self._estimators
        if "alpha" in self.model_fields_set and "laplace" in estimators:
            return "laplace"
        return estimators[0]

    @property
    def chosen_weight_type(self) -> WeightType:
        """The textbook estimator takes weights as they are, unless told otherwise."""
        if self.weight_type == "auto" and self.chosen_estimator == "laplace":
            return "counts"
        return self.weight_type

    @property
    def chosen_edges(self) -> EdgeScore:
        """What edges are chosen by, given or by default."""
        if self.edges:
            return self.edges
        return "loo" if self.chosen_estimator == "weighted" else "cmi"

    @property
    def chosen_score(self) -> NetworkScore:
        """K2 classified best of the four, with a third of the wrong edges of AIC. As ges cannot
        use it, that takes the one that recovered known networks best. See docs/searches.md."""
        if self.network_score:
            return self.network_score
        return "bdeu" if self.search == "ges" else "k2"

    def bins_of(self, column: str) -> tuple[BinMethod, BinCount]:
        """The method and the number of bins for a column without edges of its own."""
        if self.is_gaussian(column):
            return "quantile", GAUSSIAN_BINS
        own = self.column_bins.get(column) or Bins.parse({})
        bins = own.bins or self.bins
        default_method: BinMethod = "quantile" if bins else "mdl+quantile"
        method = own.method or self.binning or default_method
        if method == "gaussian":  # for all columns but this one, which has a number of bins
            method = default_method
        if method == "mdl+quantile" and self.chosen_estimator != "weighted":
            return method, bins or GENERATIVE_BINS
        return method, bins or KINDS[self.kind].default_bins


def _is_unread(chosen: Collection[str], readers: Collection[str]) -> bool:
    """A setting without readers of its own applies to all."""
    return bool(readers) and set(readers).isdisjoint(chosen)


def _refuse_unread(name: str, what: str, chosen: Collection[str], readers: list[str]) -> None:
    if _is_unread(chosen, readers):
        raise TanError(
            f"{name} has no effect on {what} {' or '.join(chosen)}: "
            f"leave it out, or choose {what} {' or '.join(readers)}"
        )
