"""Reading XMLBIF 0.3. No entity is expanded, and nothing outside the file is read."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

from .network_file import Declared, Defined, Entry, FormatError, NetworkFile, checked, probability

MAX_DEPTH = 32  # the format itself nests four deep
_NUMBER = re.compile(r"[^\s,]+")


@dataclass
class _Element:
    tag: str
    line: int
    kind: str = ""  # its attribute TYPE
    children: list[_Element] = field(default_factory=list)
    pieces: list[tuple[int, str]] = field(default_factory=list)  # of its text, each with its line

    @property
    def text(self) -> str:
        return "".join(piece for _, piece in self.pieces).strip()

    def all(self, *tags: str) -> list[_Element]:
        return [child for child in self.children if child.tag in tags]

    def one(self, tag: str) -> _Element:
        found = self.all(tag)
        if len(found) != 1:
            line = found[1].line if found else self.line
            raise FormatError(line, f"{self.tag} needs one {tag}, and has {len(found)}")
        return found[0]


def read_xmlbif(data: bytes) -> NetworkFile:
    """Raises `FormatError` at the first fault. Version 0.2 said VALUE and PROBABILITY."""
    root = _parse(data)
    if root.tag != "BIF":
        raise FormatError(root.line, f"expected XMLBIF, which starts with <BIF>, not <{root.tag}>")
    network = root.one("NETWORK")
    declared = []
    for element in network.all("VARIABLE"):
        name = element.one("NAME").text
        if element.kind not in ("", "nature", "discrete"):
            raise FormatError(element.line, f"{name!r} is a {element.kind} node, not one of chance")
        states = [each.text for each in element.all("OUTCOME", "VALUE")]
        properties = [each.text for each in element.all("PROPERTY")]
        declared.append(Declared(name, element.line, states, properties))
    defined = []
    for element in network.all("DEFINITION", "PROBABILITY"):
        parents = [each.text for each in element.all("GIVEN")]
        whole = _entry(element.one("TABLE"))
        defined.append(Defined(element.one("FOR").text, parents, element.line, whole))
    return checked(declared, defined)


def _entry(table: _Element) -> Entry:
    by_line: dict[int, list[str]] = {}
    for line, piece in table.pieces:  # the parser ends a piece at every line's end, if not sooner
        by_line.setdefault(line, []).append(piece)
    numbers = []
    lines = []
    for line, pieces in by_line.items():
        for text in _NUMBER.findall("".join(pieces)):
            numbers.append(probability(text, line))
            lines.append(line)
    return Entry(table.line, numbers, lines)


def _parse(data: bytes) -> _Element:
    """The root. Expat reads an external DTD only through a handler, and is given none."""
    parser = expat.ParserCreate()
    document = _Element("the file", 1)
    path = [document]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = _Element(tag.upper(), parser.CurrentLineNumber)
        element.kind = attributes.get("TYPE", "").lower()
        path[-1].children.append(element)
        path.append(element)
        if len(path) > MAX_DEPTH:
            raise FormatError(element.line, "the elements are nested too deeply")

    def text(piece: str) -> None:
        path[-1].pieces.append((parser.CurrentLineNumber, piece))

    def refuse_entity(name: str, *details: Any) -> None:
        raise FormatError(parser.CurrentLineNumber, f"tan expands no entities, such as {name!r}")

    parser.specified_attributes = True  # defaults from a DTD would be copied into every element
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: path.pop()
    parser.CharacterDataHandler = text
    parser.EntityDeclHandler = refuse_entity
    parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        problem = expat.ErrorString(error.code)
        if len(path) > 1:
            problem += f", within the <{path[-1].tag}> of line {path[-1].line}"
        raise FormatError(error.lineno, f"the XML is malformed: {problem}") from None
    except (ValueError, LookupError) as error:  # an encoding that expat cannot use
        raise FormatError(1, f"{error}: save the file as UTF-8") from None
    return document.children[0]
