"""A generative network as XMLBIF 0.3."""

from __future__ import annotations

from xml.etree import ElementTree

from tan_core.errors import TanError
from tan_core.schema import CLASS

from ..registry.trained import Trained


def to_xmlbif(trained: Trained) -> str:
    model, schema = trained.model, trained.model.schema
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

    add(network, "NAME", schema.target.name)
    for variable in map(schema.variable, model.parents):
        element = ElementTree.SubElement(network, "VARIABLE", TYPE="nature")
        add(element, "NAME", variable.name)
        null = "(missing)"
        while null in variable.labels:
            null = f"({null})"
        for label in variable.labels:
            add(element, "OUTCOME", null if label is None else label)
    for table in (factor.table for factor in model.factors()):
        element = ElementTree.SubElement(network, "DEFINITION")
        add(element, "FOR", schema.variable(table.conditional.child).name)
        for parent in table.conditional.given:
            add(element, "GIVEN", schema.variable(parent).name)
        cells = table.probabilities
        if table.conditional.child == CLASS and model.prior is not None:
            cells = model.prior
        add(element, "TABLE", " ".join(map(repr, cells.ravel().tolist())))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, "unicode")
