"""The model's graph for Graphviz."""

from __future__ import annotations

from tan_core.schema import CLASS

from ..registry.trained import Trained


def to_dot(trained: Trained) -> str:
    """Arcs between attributes carry their CMI; those of the class are grey."""
    model, evidence = trained.model, trained.evidence
    cmi = dict(zip(evidence.pairs, evidence.cmi.tolist(), strict=True))
    strongest = max(cmi.values(), default=0) or 1
    lines = ["digraph model {", "  node [shape=box, style=rounded];"]
    for node in model.parents:
        name = model.schema.variable(node).name
        label = name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        lines.append(f'  n{node + 1} [label="{label}"{", peripheries=2" * (node == CLASS)}];')
    for child, parents in model.parents.items():
        for parent in parents:
            style = " [color=gray]" if CLASS in (parent, child) else ""
            if (strength := cmi.get((min(parent, child), max(parent, child)))) is not None:
                style = f' [label="{strength:.3f}", penwidth={1 + 3 * strength / strongest:.2f}]'
            lines.append(f"  n{parent + 1} -> n{child + 1}{style};")
    return "\n".join([*lines, "}"])
