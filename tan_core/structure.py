"""What a learner returns: networks without numbers."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from .conditionals import Conditional
from .dependence import Dependence
from .graph import Parents, elimination_order
from .schema import CLASS

MAX_ELIMINATION_CELLS = 2**25


@dataclass(frozen=True)
class Network:
    """Each node's parents, strongest first. The other fields are those of its component."""

    parents: Parents
    label: int | None = None
    super_parent: int | None = None
    is_fallback: bool = False

    @classmethod
    def augmented(cls, parents: Parents, super_parent: int | None = None) -> Network:
        """The class as a parent of every attribute, beside the attribute parents given."""
        return cls(
            {CLASS: (), **{a: (CLASS, *above) for a, above in parents.items()}},
            super_parent=super_parent,
        )

    def conditionals(self) -> list[Conditional]:
        return [
            Conditional(node, above, None if node == CLASS else self.label)
            for node, above in self.parents.items()
        ]


def make_summable(network: Network, dependence: Dependence) -> tuple[Network, int]:
    """Drop the weakest arcs until any row's unobserved values can be summed out in memory.

    Returns the network and how many arcs went.
    """
    schema = dependence.counts.schema
    parents, dropped = dict(network.parents), 0
    while any(len(each.scope) > 2 for each in Network(parents).conditionals()):
        scopes = [each.scope for each in Network(parents).conditionals()]
        cliques = elimination_order(scopes, schema.sizes.__getitem__)
        worst = max(cliques, key=dependence.counts.cells)
        if math.prod(schema.sizes[a] for a in worst) * schema.target.size <= MAX_ELIMINATION_CELLS:
            break
        cmi = dependence.matrix(dependence.cmi)
        *_, child, parent = min(
            (
                -len({child, parent} & set(worst)),
                0.0 if child == CLASS else cmi[child, parent],
                child,
                parent,
            )
            for child, above in parents.items()
            for parent in above
            if parent != CLASS
        )
        parents[child] = tuple(node for node in parents[child] if node != parent)
        dropped += 1
    return replace(network, parents=parents), dropped
