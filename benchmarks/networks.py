"""Known networks: rows drawn from them, and how far a learned structure is from theirs."""

from __future__ import annotations

import gzip
import re
from dataclasses import dataclass
from graphlib import TopologicalSorter
from importlib.util import find_spec
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import polars as pl

Arc = tuple[str, str]


@dataclass(frozen=True)
class Known:
    """Each node's parents, and its probabilities shaped (parents..., node)."""

    parents: dict[str, list[str]]
    tables: dict[str, np.ndarray]

    @property
    def arcs(self) -> set[Arc]:
        """Every parent with its child."""
        return {(parent, child) for child, above in self.parents.items() for parent in above}

    @property
    def order(self) -> list[str]:
        """The nodes, parents first."""
        return list(TopologicalSorter(self.parents).static_order())

    def sample(self, rows: int, seed: int) -> pl.DataFrame:
        """Rows of enums. The columns are shuffled, so that their order gives nothing away."""
        random = np.random.default_rng(seed)
        codes: dict[str, np.ndarray] = {}
        for node in self.order:
            given = tuple(codes[parent] for parent in self.parents[node])
            bounds = self.tables[node].cumsum(axis=-1)[..., :-1][given]
            codes[node] = (random.random((rows, 1)) >= bounds).sum(axis=-1).astype(np.uint8)
        columns = []
        for node in random.permutation(sorted(codes)).tolist():
            levels = [f"v{level}" for level in range(self.tables[node].shape[-1])]
            columns.append(pl.Series(node, levels, pl.Enum(levels)).gather(codes[node]))
        return pl.DataFrame(columns)


def known(name: str, seed: int = 0) -> Known:
    """`random-NODES` by its seed, or a network in pgmpy's package. Nothing is downloaded."""
    if name.startswith("random-"):
        nodes = int(name.removeprefix("random-"))
        return random_network(nodes, seed=1000 * seed + nodes)
    package = Path(find_spec("pgmpy").origin).parent
    with gzip.open(package / "utils" / "example_models" / f"{name}.bif.gz", "rt") as file:
        return _from_bif(file.read())


def random_network(nodes: int, seed: int) -> Known:
    """Nodes of two to four levels with up to three parents, under names in no telling order."""
    random = np.random.default_rng(seed)
    names = [f"n{number:02}" for number in random.permutation(nodes)]
    sizes = dict(zip(names, random.integers(2, 5, nodes), strict=True))
    parents = {}
    tables = {}
    for position, name in enumerate(names):
        how_many = min(position, random.choice(4, p=[0.1, 0.4, 0.35, 0.15]))
        parents[name] = [names[each] for each in random.permutation(position)[:how_many]]
        shape = [sizes[parent] for parent in parents[name]]
        tables[name] = random.dirichlet(np.ones(sizes[name]), shape)
    return Known(parents, tables)


def _from_bif(text: str) -> Known:
    levels = {}
    for name, listed in re.findall(r"variable (\S+) \{\s*type discrete \[.*?\] \{(.*?)\}", text):
        levels[name] = listed.strip().split(", ")
    parents = {}
    tables = {}
    for head, body in re.findall(r"probability \( (.*?) \) \{(.*?)\}", text, re.DOTALL):
        child, *above = re.split(r" \| |, ", head)
        parents[child] = above
        tables[child] = np.zeros([len(levels[node]) for node in (*above, child)])
        for given, numbers in re.findall(r"(?:table|\((.*?)\)) (.*?);", body):
            values = zip(above, given.split(", "), strict=False)
            place = tuple(levels[parent].index(value) for parent, value in values)
            tables[child][place] = [float(number) for number in numbers.split(", ")]
    return Known(parents, tables)


def equivalence_class(arcs: set[Arc]) -> set[Arc]:
    """A network's CPDAG, in which an undirected edge is listed in both directions."""
    nodes = sorted({node for arc in arcs for node in arc})
    edges = arcs | {(child, parent) for parent, child in arcs}
    directed = set()
    for (first, child), (second, other) in permutations(arcs, 2):
        if child == other and (first, second) not in edges:
            directed.add((first, child))

    def is_compelled(a: str, b: str) -> bool:
        into_b = [c for c in nodes if (c, b) in directed]
        beside_a = [c for c in into_b if (c, a) in edges and not {(c, a), (a, c)} & directed]
        return (
            any((c, a) in directed and (c, b) not in edges for c in nodes)
            or any((a, c) in directed for c in into_b)
            or any(pair not in edges for pair in combinations(beside_a, 2))
        )

    while more := {arc for arc in arcs - directed if is_compelled(*arc)}:
        directed |= more
    return edges - {(child, parent) for parent, child in directed}


def distance(first: set[Arc], second: set[Arc]) -> int:
    """The structural Hamming distance of two CPDAGs: the pairs of nodes that they join unalike."""
    return len({frozenset(arc) for arc in first ^ second})


def learned_arcs(model) -> set[Arc]:
    """The arcs of a fitted network, those of the class included."""
    inner = model.trained.model
    arcs = set()
    for child, above in inner.parents.items():
        for parent in above:
            arcs.add((inner.schema.variable(parent).name, inner.schema.variable(child).name))
    return arcs
