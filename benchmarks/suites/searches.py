"""Each search of `bn` beside its counterpart: how near the true network it ends, and how soon."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

import polars as pl

import tan_pipelines as tan
from tan_pipelines.counting.corpus import Corpus

from ..bnlearn import bnlearn_installed
from ..harness import TARGET_HEADER, Bench, Cost, installed, median_run, show, target
from ..networks import Arc, Known, distance, equivalence_class, known, learned_arcs
from ..search_peers import MOST_SECONDS, Found, run_peer

NETWORKS = ("asia", "sachs", "random-14", "child", "insurance", "random-30", "alarm", "random-40")
SEEDS = (1, 2, 3)  # each draws other rows, and another random network
RECOVERY_ROWS = 20_000
TIMED_NETWORKS = ("asia", "alarm")
MAX_PARENTS = 4  # the most that any of the networks has
SIGNIFICANCE = 0.01
MOST_NODES_OF_GES = 20  # pgmpy's needs over a minute for each draw of the larger networks
K2_IN_ORDER = "k2, true order"
COUNTERPARTS = {
    "hill": "hc",
    "tabu": "tabu",
    "anneal": "hc",
    "genetic": "hc",
    K2_IN_ORDER: "hc",
    "k2": "hc",
    "pc": "pc.stable",
    "ges": "GES",
}
PEER_NAMES = {
    "hc": "bnlearn hc",
    "tabu": "bnlearn tabu",
    "pc.stable": "bnlearn pc.stable",
    "GES": "pgmpy GES",
}

Distances = dict[str, list[int]]  # by network, one for each seed


@dataclass(frozen=True)
class Draw:
    """Rows of a known network, in memory for tan and in a file for its peers."""

    name: str
    network: Known
    frame: pl.DataFrame
    file: Path

    def distance(self, edges: set[Arc]) -> int:
        """How far a CPDAG is from the true one."""
        return distance(equivalence_class(self.network.arcs), edges)


def run(bench: Bench) -> None:
    """Print the distances, the times and the targets."""
    if installed("pgmpy") and bnlearn_installed():
        targets = _recovery(bench)
        targets += _speed(bench)
        show("Targets of the searches", TARGET_HEADER, targets)


def _draw(bench: Bench, name: str, rows: int, seed: int) -> Draw:
    network = known(name, seed)
    draw = Draw(name, network, network.sample(rows, seed), bench.fresh(".csv"))
    draw.frame.write_csv(draw.file)
    return draw


def _fit(search: str, draw: Draw) -> Any:
    """With the counterpart's score and limits. The class is whichever column was drawn first."""
    options: dict[str, Any] = {"search": search, "max_parents": MAX_PARENTS}
    if search == "pc":
        options["significance"] = SIGNIFICANCE
    else:
        options["network_score"] = "bic"
    if search == "ges":
        options["max_parents"] = draw.frame.width  # pgmpy's has no limit
    if search == K2_IN_ORDER:
        options |= {"search": "k2", "order": draw.network.order}
    return tan.fit(draw.frame, draw.frame.columns[0], kind="bn", estimator="laplace", **options)


def _recovery(bench: Bench) -> list[list[str]]:
    draws = [_draw(bench, name, RECOVERY_ROWS, seed) for name in NETWORKS for seed in SEEDS]
    with ThreadPoolExecutor(1) as beside:  # nothing is timed here
        running = beside.map(partial(_peer_distances, draws), PEER_NAMES)
        ours = {search: _own_distances(draws, search) for search in COUNTERPARTS}
        theirs = dict(zip(PEER_NAMES, running, strict=True))
    rows = [[f"tan {search}", *_means(found)] for search, found in ours.items()]
    rows += [[PEER_NAMES[peer], *_means(found)] for peer, found in theirs.items()]
    title = f"Distance from the true CPDAG: {RECOVERY_ROWS:,} rows, mean of {len(SEEDS)} draws"
    show(title, ["search", *NETWORKS], rows)

    targets = []
    for search, peer in COUNTERPARTS.items():
        excess = [mean(ours[search][name]) - mean(found) for name, found in theirs[peer].items()]
        what = f"{search}: distance less that of {PEER_NAMES[peer]}, on the worst network"
        targets.append(target(what, max(excess), "at most", 0, unit=""))
    return targets


def _own_distances(draws: list[Draw], search: str) -> Distances:
    found: Distances = {}
    for draw in draws:
        edges = equivalence_class(learned_arcs(_fit(search, draw)))
        found.setdefault(draw.name, []).append(draw.distance(edges))
    return found


def _peer_distances(draws: list[Draw], peer: str) -> Distances:
    if peer == "GES":
        draws = [draw for draw in draws if draw.frame.width <= MOST_NODES_OF_GES]
    results = run_peer(peer, [draw.file for draw in draws], MAX_PARENTS, SIGNIFICANCE)
    found: Distances = {}
    for draw, result in zip(draws, results, strict=True):
        if result:
            found.setdefault(draw.name, []).append(draw.distance(result.edges))
    return {name: each for name, each in found.items() if len(each) == len(SEEDS)}


def _means(found: Distances) -> list[str]:
    return [f"{mean(found[name]):.1f}" if name in found else "-" for name in NETWORKS]


def _speed(bench: Bench) -> list[list[str]]:
    size = bench.rows // 4
    rows = []
    ratios: dict[str, list[float]] = {search: [] for search in COUNTERPARTS}
    for name in TIMED_NETWORKS:
        draw = _draw(bench, name, size, SEEDS[0])
        theirs = {}
        for peer in PEER_NAMES:
            (theirs[peer],) = run_peer(peer, [draw.file], MAX_PARENTS, SIGNIFICANCE)
        for search, peer in COUNTERPARTS.items():
            with _counted_passes() as passes:
                model = _fit(search, draw)  # which also warms up
            cost = median_run(partial(_timed, partial(_fit, search, draw)), bench.repeats)
            result = theirs[peer]
            ratios[search].append((result.seconds if result else MOST_SECONDS) / cost.seconds)
            edges = equivalence_class(learned_arcs(model))
            own = [passes.call_count, *cost.cells()[:2], draw.distance(edges)]
            rows.append([name, search, *own, PEER_NAMES[peer], *_peer_cells(draw, result)])
    header = ["network", "search", "passes", "seconds", "CPU seconds", "distance"]
    header += ["counterpart", "its seconds", "its CPU seconds", "its distance"]
    show(f"Searching {size:,} rows in memory", header, rows)

    targets = []
    for search, peer in COUNTERPARTS.items():
        what = f"{search}: faster than {PEER_NAMES[peer]}, on the worst network"
        targets.append(target(what, min(ratios[search]), "at least", 2))
    return targets


def _peer_cells(draw: Draw, result: Found | None) -> list[Any]:
    if result is None:
        return [f"over {MOST_SECONDS}", "-", "-"]
    return [f"{result.seconds:.3g}", f"{result.cpu_seconds:.3g}", draw.distance(result.edges)]


@contextmanager
def _counted_passes() -> Iterator[Any]:
    """Every counting pass: that for the pairs, the search's own, and that for the final tables."""
    with patch.object(Corpus, "tally", autospec=True, side_effect=Corpus.tally) as tally:
        yield tally


def _timed(work: Callable[[], Any]) -> Cost:
    started = time.perf_counter()
    cpu = time.process_time()
    work()
    return Cost(time.perf_counter() - started, time.process_time() - cpu, 0)
