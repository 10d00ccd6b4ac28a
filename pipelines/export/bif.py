"""A generative network as BIF."""

from __future__ import annotations

import re
from itertools import product

from tan_core.schema import Floats

from ..registry.trained import Trained
from .one_network import Node, network_nodes

# Readers differ on quotes, so names are made of what all of them take for one word.
_IN_WORDS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus"}
_UNSAFE = re.compile(r"[^\w.-]+")
# Some readers look for these anywhere in a block.
_KEYWORDS = ("network", "variable", "probability", "property", "type", "table", "default")
# pgmpy starts a row at `table` or `default` even within a name, if a number's character follows.
_OPENS_A_ROW = re.compile(r"(table|default)(?=[-.eE0-9])")


def to_bif(trained: Trained) -> str:
    """The network's variables and probability tables.

    A name that BIF cannot hold is respelled, and a property keeps the real one.
    """
    nodes = network_nodes(trained, "BIF", _word)
    lines = ["network tan {", "}"]
    for node in nodes.values():
        lines.append(f"variable {node.name} {{")
        lines.append(f"  type discrete [ {len(node.states)} ] {{ {', '.join(node.states)} }};")
        if node.note:
            lines.append(f"  property {node.note} ;")
        lines.append("}")
    for node in nodes.values():
        lines += _table(node, [nodes[parent] for parent in node.parents])
    return "\n".join(lines) + "\n"


def _table(node: Node, parents: list[Node]) -> list[str]:
    if not parents:
        return [f"probability ( {node.name} ) {{", f"  table {_numbers(node.table)};", "}"]
    lines = [f"probability ( {node.name} | {', '.join(each.name for each in parents)} ) {{"]
    contexts = product(*(parent.states for parent in parents))
    for states, row in zip(contexts, node.table.reshape(-1, len(node.states)), strict=True):
        lines.append(f"  ({', '.join(states)}) {_numbers(row)};")
    return [*lines, "}"]


def _numbers(row: Floats) -> str:
    return ", ".join(map(repr, row.tolist()))


def _word(name: str) -> str:
    """Such as `gt_5_to_7.5` for `> 5 to 7.5`."""
    word = name
    for sign, letters in _IN_WORDS.items():
        word = word.replace(f"{sign} ", letters).replace(sign, letters)
    if _UNSAFE.search(word):
        word = _UNSAFE.sub("_", word).strip("_")
    word = _OPENS_A_ROW.sub(r"\1_", word)
    return f"{word}_" if not word or word in _KEYWORDS else word
