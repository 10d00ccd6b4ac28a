"""The settings as typed keywords. Written by `make keywords`: do not edit."""

# fmt: off
# ruff: noqa: E501
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypedDict


class SourceKeywords(TypedDict, total=False):
    """The source, and the filters on it."""

    encoding: str | None
    """Text encoding, such as cp1252 or gbk."""
    delimiter: str | None
    """The character between fields, or 'tab'."""
    header: bool
    """Without a header, columns are column_1, column_2..."""
    decimal: Literal[".", ","] | None
    """The decimal mark."""
    date_order: Literal["dmy", "mdy"] | None
    """How to read 01/02/2024."""
    missing: str | Sequence[str]
    """Another spelling of a missing value."""
    table: str | None
    """The table of a database, or sheet of a workbook."""
    query: str | None
    """A SELECT to run on a database instead."""
    partition_by: str | Sequence[str]
    """A column that splits a database table."""
    rename: Mapping[Any, Any]
    """A column's old and new name, which then mean the same: old=new."""
    where: str | None
    """Read only rows that meet this SQL condition."""
    date_column: str | None
    """The column that from, to and last_days refer to. Default: partitions."""
    since: date | int | str | None
    """The first date or partition."""
    until: date | int | str | None
    """The last date or partition."""
    last_days: int | None
    """Read only this many days, up to as_of."""
    as_of: str | date | None
    """The last day of last_days. Default: today."""


class FitKeywords(SourceKeywords, total=False):
    """Which rows to learn from, and how. A version stores these."""

    key: str | Sequence[str]
    """A column that identifies rows and is copied to scores."""
    exclude: str | Sequence[str]
    """A column to leave out."""
    include: str | Sequence[str]
    """A column to keep as it is: an identifier, or a time's range."""
    categorical: str | Sequence[str]
    """A column whose numbers are codes, not amounts."""
    weight: str | None
    """A column of row weights or counts."""
    weight_type: Literal["auto", "counts", "importance"]
    """Whether weights count equal rows, or say how much each matters."""
    text: str | Sequence[str]
    """A column of free text."""
    tokens: Literal["counts", "presence"]
    """How repeats count."""
    stop_words: str | Sequence[str]
    """A word to ignore, or 'english' for a built-in list."""
    min_token_length: int
    """Ignore shorter words."""
    kind: Literal["nb", "tan", "spode", "aode", "kdb", "multinet", "bn", "grown", "auto"]
    """The kind of model; auto picks by validation."""
    estimator: Literal["weighted", "backoff", "laplace"] | None
    """How tables are estimated. Default: by kind, or laplace with alpha."""
    alpha: float
    """What laplace adds to each count."""
    binning: Literal["quantile", "width", "mdl", "mdl+quantile"] | Literal["gaussian"] | None
    """How numbers are binned; gaussian keeps them whole. Default: mdl+quantile, or quantile
    with bins."""
    bins: int | Literal["sqrt"] | None
    """Quantile or equal-width bins, or sqrt."""
    column_bins: Mapping[Any, Any]
    """One column's bins: age=mdl, sqrt, width:8, gaussian or 18,65:young,adult,old."""
    monotonic: Mapping[Any, Any]
    """The positive class may only rise, or only fall, with a column: age=down."""
    min_class_rows: int
    """Pool or drop the classes with fewer rows."""
    small_classes: Literal["pool", "drop"]
    """Join such classes as one, or leave their rows out."""
    max_levels: int
    """Rarer levels than these pool."""
    max_tokens: int
    """The vocabulary of each text column."""
    root: str | None
    """The tree's root, or the super-parent of spode."""
    root_by: Literal["mi", "cmi", "first"]
    """Otherwise: by information about the class, summed CMI, or position."""
    edges: Literal["loo", "cmi", "aic", "bic"] | None
    """What edges are chosen by. Default: loo if weighted, else cmi."""
    min_cmi: float | None
    """Prune edges below this CMI, in nats."""
    min_cmi_ratio: float | None
    """Prune below this x the mean CMI."""
    min_cmi_sigmas: float | None
    """Prune below the mean CMI plus this many standard deviations."""
    cmi_smoothing: float
    """Added to each cell before taking CMI."""
    min_count: float
    """aode: rows that a super-parent's value needs."""
    k: int | Literal["auto"]
    """kdb: attribute parents of each attribute, or 'auto'."""
    search: Literal["hill", "tabu", "anneal", "genetic", "k2", "pc", "ges", "none"]
    """bn: the search algorithm; none keeps just the required edges."""
    network_score: Literal["bic", "aic", "k2", "bdeu"] | None
    """bn: what the search maximises. Default: k2, or bdeu for ges."""
    ess: float
    """bn: the equivalent sample size of bdeu."""
    max_parents: int
    """bn: parents of each node, the class included."""
    random_start: bool
    """bn: start the search from a random network."""
    restarts: int
    """bn: further searches from random starts."""
    tabu_length: int
    """bn, tabu: moves that stay barred."""
    sweeps: int
    """bn, anneal: moves of each node."""
    population: int
    """bn, genetic: networks kept at a time."""
    generations: int
    """bn, genetic: rounds of breeding."""
    significance: float
    """bn, pc: an edge goes if a test's p-value is above this."""
    order: str | Sequence[str]
    """bn: the leading nodes of the K2 order."""
    require_edge: Sequence[tuple[str, str]]
    """bn: a parent and its child."""
    forbid_edge: Sequence[tuple[str, str]]
    """bn: an arc never to add."""
    max_terms: int
    """grown: the most interaction terms."""
    bags: int
    """Average this many bootstrap replicates."""
    seed: int
    """Seeds bags, folds and searches."""
    select: int | None
    """Keep only this many attributes."""
    select_by: Literal["mi", "chi2"]
    """What ranks them."""
    max_redundancy: float | None
    """Drop a column sharing this much information with a better."""
    prior: Mapping[Any, float]
    """A class's share where the model will be used: yes=0.02."""
    positive: str | None
    """Of two classes, the one that is looked for."""
    threshold: float | None
    """Predict the positive class above this probability."""
    cost: Sequence[tuple[str, str, float]]
    """An actual class, a predicted class and its cost. Other errors cost 1."""
    half_life: float | None
    """Halve the weight of rows for every this many later partitions."""
    label_lag: int | None
    """Leave out this many days up to as_of, whose labels may yet change."""
    in_warehouse: bool
    """Count in the source's database, and fetch only aggregates."""


class TrainKeywords(FitKeywords, total=False):
    """The settings of `tan train`."""

    holdout: float | None
    """The share of rows kept for gates. Default: 0.1 with gates."""
    validation: Path | str | None
    """Labelled files to check gates on instead."""
    min_rows: int | None
    """Gate: the fewest training rows."""
    min_accuracy: float | None
    """Gate: the lowest accuracy."""
    min_auc: float | None
    """Gate: the lowest AUC."""
    max_log_loss: float | None
    """Gate: the highest log loss."""
    max_regression: float | None
    """Gate: how far log loss may exceed the current version's."""
    max_class_shift: float | None
    """Gate: how far a class's share of a partition may be off: 0.5 is half."""
    refit_bins: bool
    """Fit bins anew, not keep the current version's."""
    promote: bool
    """Make it current, or only store it as a challenger."""
    keep_versions: int | None
    """Prune all but this many versions, and those still needed."""


class EvaluateKeywords(FitKeywords, total=False):
    """The settings of cross-validation and backtests."""

    kinds: str | Sequence[str]
    """The kinds to compare with naive Bayes: tan,aode."""
    folds: int
    """The number of test folds."""
    group: str | None
    """Keep rows that share this column in one fold."""
    time: str | None
    """Backtest in the order of this column."""
    by: str | None
    """Also give the figures for each value of a column."""
    tune: Mapping[Any, Any]
    """A setting and the values to search: bins=5,10,20."""
    metric: Literal["log_loss", "accuracy", "auc", "f1", "brier"]
    """What the best settings are chosen by."""


class ScoreKeywords(SourceKeywords, total=False):
    """The settings of `tan score`."""

    version: str | None
    """The version to use. Default: the current one."""
    out_table: str | None
    """Their table in a database. Default: scores."""
    max_psi: float | None
    """Fail if a column drifts past this PSI."""
    max_score_psi: float | None
    """Fail if the scores drift past it."""
    max_null_rate: float | None
    """Fail if a larger share of a column is null."""
    key: str | Sequence[str]
    """A column to copy to the scores. Default: the model's keys."""
    reasons: int
    """Add each row's strongest reasons."""
    toward: str | None
    """The class to explain. Default: the prediction."""
    force: bool
    """Score partitions again, even if up to date or from another source."""
    rescore: bool
    """Score again what another model version scored."""
    prune: bool
    """Move partitions that left the source to the history."""
    history_days: float | None
    """Delete replaced scores after this many days. Default: never."""
    max_unseen: float
    """Stop a partition if a larger share of a column is unseen, or newly null."""
    in_warehouse: bool
    """Score as SQL in the source's database, so that no row leaves it."""
    dry_run: bool
    """Show what would be scored, and write nothing."""


class VerifyKeywords(SourceKeywords, total=False):
    """The settings of `tan verify`."""

    out_table: str | None
    """Their table in a database. Default: scores."""
    in_warehouse: bool
    """Recompute as SQL in the source's database, so that no row leaves it."""


class MonitorKeywords(SourceKeywords, total=False):
    """The settings of `tan monitor`, whose source is the labels."""

    out_table: str | None
    """Their table in a database. Default: scores."""
    key: str | Sequence[str]
    """A column to join by. Default: the scores' keys and partition columns."""
    positive: str | None
    """Of two classes, the one that is looked for."""
    min_accuracy: float | None
    """Fail below this accuracy."""
    min_auc: float | None
    """Fail below this AUC."""
    max_log_loss: float | None
    """Fail above this log loss."""
    min_coverage: float | None
    """Fail if a smaller share of a partition has labels."""
    min_labels: int
    """The labels that a partition needs before its metrics can fail."""


class AuditKeywords(SourceKeywords, total=False):
    """The source that `tan audit` is to recount, and where."""

    in_warehouse: bool
    """Recount in the source's database, not here."""
