"""The model's graph for Graphviz."""

from __future__ import annotations

from tan_core.schema import CLASS

from ..registry.trained import Trained

WIDEST_PEN = 4  # of the arc with the highest CMI; one with none has width 1


def to_dot(trained: Trained) -> str:
    """Arcs between attributes carry their CMI; those of the class are grey."""
    model = trained.model
    cmi = dict(zip(trained.evidence.pairs, trained.evidence.cmi.tolist(), strict=True))
    strongest = max(cmi.values(), default=0) or 1
    lines = ["digraph model {", "  node [shape=box, style=rounded];"]
    for node in model.parents:
        name = model.schema.variable(node).name
        label = name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        border = ", peripheries=2" if node == CLASS else ""
        lines.append(f'  n{node + 1} [label="{label}"{border}];')
    for child, parents in model.parents.items():
        for parent in parents:
            strength = cmi.get((min(parent, child), max(parent, child)))
            style = ""
            if CLASS in (parent, child):
                style = " [color=gray]"
            elif strength is not None:
                pen = 1 + (WIDEST_PEN - 1) * strength / strongest
                style = f' [label="{strength:.3f}", penwidth={pen:.2f}]'
            lines.append(f"  n{parent + 1} -> n{child + 1}{style};")
    return "\n".join([*lines, "}"])
