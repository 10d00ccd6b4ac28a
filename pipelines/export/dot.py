"""The model's graph for Graphviz."""

from __future__ import annotations

from tan_core.model import Arc, Model
from tan_core.schema import CLASS

from ..registry.trained import Trained
from ..report.edges import arc_strengths, edge_information

WIDEST_PEN = 4  # of the strongest arc; one with no strength has width 1


def to_dot(trained: Trained) -> str:
    """Arcs between attributes carry their CMI, and with bags every arc the share that have it.

    The class's arcs are grey. A multinet has a box for each class's network in place of those.
    """
    model = trained.model
    lines = ["digraph model {", "  node [shape=box, style=rounded];"]
    if not model.is_multinet:
        lines += _network(trained, None, "n")
    for label in range(len(model.class_edges)):
        title = f"{model.schema.target.name} = {model.schema.classes[label]}"
        lines += [f"  subgraph cluster_{label} {{", f'    label="{_escaped(title)}";']
        lines += [f"  {line}" for line in _network(trained, label, f"c{label}n")]
        lines.append("  }")
    return "\n".join([*lines, "}"])


def _network(trained: Trained, label: int | None, prefix: str) -> list[str]:
    """The nodes and arcs of the model, or of one class of a multinet."""
    model = trained.model
    nodes = list(model.parents if label is None else model.used)
    lines = []
    for node in nodes:
        name = _escaped(model.schema.variable(node).name)
        border = ", peripheries=2" if node == CLASS else ""
        lines.append(f'  {prefix}{node + 1} [label="{name}"{border}];')
    styles = _bag_styles(model, label) if len(model.members) > 1 else _cmi_styles(trained, label)
    for (parent, child), style in styles.items():
        if CLASS in (parent, child):
            if label is not None:
                continue
            style = ["color=gray", *style]
        attributes = f" [{', '.join(style)}]" if style else ""
        lines.append(f"  {prefix}{parent + 1} -> {prefix}{child + 1}{attributes};")
    return lines


def _bag_styles(model: Model, label: int | None) -> dict[Arc, list[str]]:
    styles = {}
    for arc, (strength, _) in arc_strengths(model, label).items():
        styles[arc] = [f'label="{strength:.0%}"', _pen(strength)]
        if CLASS in arc:  # which would otherwise drown the rest
            styles[arc] = styles[arc][:1] if strength < 1 else []
    return styles


def _cmi_styles(trained: Trained, label: int | None) -> dict[Arc, list[str]]:
    (arcs,) = trained.model.bag_arcs(label)
    information = edge_information(trained, label)
    strongest = max(information.values(), default=0) or 1
    styles: dict[Arc, list[str]] = {}
    for arc in sorted(arcs, key=lambda arc: arc[::-1]):
        nats = information.get(frozenset(arc))
        styles[arc] = [] if nats is None else [f'label="{nats:.3f}"', _pen(nats / strongest)]
    return styles


def _pen(share: float) -> str:
    return f"penwidth={1 + (WIDEST_PEN - 1) * share:.2f}"


def _escaped(name: str) -> str:
    return name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
