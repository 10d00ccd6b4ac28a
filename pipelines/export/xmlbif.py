"""A generative network as XMLBIF 0.3."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from tan_core.errors import TanError
from tan_core.schema import CLASS, Variable

from ..registry.trained import Trained

# XML 1.0 cannot hold most of these, and its parsers rewrite the rest.
_CONTROL = re.compile("[\x00-\x1f\ufffe\uffff]")


def to_xmlbif(trained: Trained) -> str:
    """The network's variables and probability tables. Control characters are written as escapes."""
    model = trained.model
    schema = model.schema
    if trained.settings.chosen_estimator == "weighted":
        raise TanError(
            "XMLBIF holds probability tables only: train with estimator backoff or laplace"
        )
    if len(model.members) > 1 or len(model.members[0]) > 1 or model.texts:
        raise TanError("XMLBIF holds one network: aode, multinet, bags and text have no such form")
    if model.prior is not None and model.parents[CLASS]:
        raise TanError("XMLBIF cannot hold a prior for a class that has parents")
    root = ElementTree.Element("BIF", VERSION="0.3")
    network = ElementTree.SubElement(root, "NETWORK")

    def add(parent: ElementTree.Element, tag: str, text: str) -> None:
        ElementTree.SubElement(parent, tag).text = text

    # The class comes last, where its node number, -1, finds it.
    names = _printable([*schema.names, schema.target.name])
    add(network, "NAME", names[CLASS])
    for node in model.parents:
        element = ElementTree.SubElement(network, "VARIABLE", TYPE="nature")
        add(element, "NAME", names[node])
        for outcome in _outcomes(schema.variable(node)):
            add(element, "OUTCOME", outcome)
    for table in (factor.table for factor in model.factors()):
        element = ElementTree.SubElement(network, "DEFINITION")
        add(element, "FOR", names[table.conditional.child])
        for parent in table.conditional.given:
            add(element, "GIVEN", names[parent])
        cells = table.probabilities
        if table.conditional.child == CLASS and model.prior is not None:
            cells = model.prior
        add(element, "TABLE", " ".join(map(repr, cells.ravel().tolist())))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode")


def _outcomes(variable: Variable) -> list[str]:
    null = "(missing)"
    while null in variable.labels:
        null = f"({null})"
    return _printable([null if label is None else label for label in variable.labels])


def _printable(names: Sequence[str]) -> list[str]:
    """Distinct names, still distinct once their control characters are escaped."""
    taken = set(names)
    printable = []
    for name in names:
        escaped = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], name)
        while escaped != name and escaped in taken:
            escaped = f"({escaped})"
        taken.add(escaped)
        printable.append(escaped)
    return printable
