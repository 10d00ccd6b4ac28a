"""What a learner returns: networks without numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .conditionals import Conditional
from .dependence import Dependence
from .graph import Parents, elimination_order
from .schema import CLASS

# The largest table that summing out one row may need: 256 MB of floats.
MAX_ELIMINATION_CELLS = 2**25


@dataclass(frozen=True)
class Network:
    """Each node's parents, strongest first. The other fields are those of its component."""

    parents: Parents
    label: int | None = None  # in a multinet, the class whose rows it describes
    super_parent: int | None = None  # in AODE, the attribute that all others depend on
    is_fallback: bool = False  # in AODE, used for a row that no super-parent can serve

    @classmethod
    def augmented(cls, parents: Parents, super_parent: int | None = None) -> Network:
        """The class as a parent of every attribute, beside the attribute parents given."""
        with_class: dict[int, tuple[int, ...]] = {CLASS: ()}
        for attribute, above in parents.items():
            with_class[attribute] = (CLASS, *above)
        return cls(with_class, super_parent=super_parent)

    def conditionals(self) -> list[Conditional]:
        """The table that each node needs. The class's own is always of all rows."""
        conditionals = []
        for node, above in self.parents.items():
            label = None if node == CLASS else self.label
            conditionals.append(Conditional(node, above, label))
        return conditionals


def make_summable(network: Network, dependence: Dependence) -> tuple[Network, int]:
    """Drop the weakest arcs until any row's unobserved values can be summed out in memory.

    Returns the network and how many arcs went.
    """
    counts = dependence.counts
    parents = dict(network.parents)
    dropped = 0
    while True:
        scopes = [each.scope for each in Network(parents).conditionals()]
        if all(len(scope) <= 2 for scope in scopes):  # a forest needs no larger tables than it has
            break
        cliques = elimination_order(scopes, counts.schema.sizes.__getitem__)
        largest = max(cliques, key=counts.cells)
        if counts.cells(largest) <= MAX_ELIMINATION_CELLS:
            break
        child, parent = _weakest_arc(parents, set(largest), dependence)
        parents[child] = tuple(node for node in parents[child] if node != parent)
        dropped += 1
    return replace(network, parents=parents), dropped


def _weakest_arc(parents: Parents, clique: set[int], dependence: Dependence) -> tuple[int, int]:
    """(child, parent) of the arc with the least CMI, among those with most ends in the clique."""
    cmi = dependence.matrix(dependence.cmi)
    arcs = []
    for child, above in parents.items():
        for parent in above:
            if parent != CLASS:
                ends_inside = len({child, parent} & clique)
                strength = 0.0 if child == CLASS else cmi[child, parent]
                arcs.append((-ends_inside, strength, child, parent))
    _, _, child, parent = min(arcs)
    return child, parent
