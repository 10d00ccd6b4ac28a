"""A generative network as XMLBIF 0.3."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from tan_core.schema import CLASS

from ..registry.trained import Trained
from .one_network import network_nodes

# XML 1.0 cannot hold most of these, and its parsers rewrite the rest.
_CONTROL = re.compile("[\x00-\x1f\ufffe\uffff]")


def to_xmlbif(trained: Trained) -> str:
    """The network's variables and probability tables. Control characters are written as escapes."""
    nodes = network_nodes(trained, "XMLBIF", _printable)
    root = ElementTree.Element("BIF", VERSION="0.3")
    network = ElementTree.SubElement(root, "NETWORK")
    _add(network, "NAME", nodes[CLASS].name)
    for node in nodes.values():
        element = ElementTree.SubElement(network, "VARIABLE", TYPE="nature")
        _add(element, "NAME", node.name)
        for state in node.states:
            _add(element, "OUTCOME", state)
        if node.note:
            _add(element, "PROPERTY", node.note)
    for node in nodes.values():
        element = ElementTree.SubElement(network, "DEFINITION")
        _add(element, "FOR", node.name)
        for parent in node.parents:
            _add(element, "GIVEN", nodes[parent].name)
        _add(element, "TABLE", " ".join(map(repr, node.table.ravel().tolist())))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode")


def _add(parent: ElementTree.Element, tag: str, text: str) -> None:
    ElementTree.SubElement(parent, tag).text = text


def _printable(name: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], name)
