"""Reading BIF, as JavaBayes defined it and as bnlearn and pgmpy write it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .network_file import Declared, Defined, Entry, FormatError, NetworkFile, checked, probability

# Words are loose, as published networks have states such as `<5`, `12+` and `Asy/Patch`.
_TOKEN = re.compile(
    r"""(?P<space> \s+ | //[^\n]* | /\*.*?\*/ )
      | (?P<mark> [{}()\[\],;|] )
      | "(?P<quoted> [^"\n]* )"
      | (?P<word> (?: [^\s{}()\[\],;|"/]++ | /(?![/*]) )++ )""",
    re.VERBOSE | re.DOTALL,
)
# A property is free text up to a semicolon, and may hold brackets, slashes and quotes.
_PROPERTY = re.compile(r'(?:"[^"\n]*"|[^;])*+')


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, or "end"
    text: str
    line: int

    def is_mark(self, marks: str) -> bool:
        return self.kind == "mark" and self.text in marks

    @property
    def keyword(self) -> str:
        return self.text.lower() if self.kind == "word" else ""


def read_bif(text: str) -> NetworkFile:
    """Raises `FormatError` at the first fault."""
    parser = _Parser(text)
    declared = []
    defined = []
    while (token := parser.next()).kind != "end":
        if token.keyword == "network":
            parser.network()
        elif token.keyword == "variable":
            declared.append(parser.variable(token.line))
        elif token.keyword == "probability":
            defined.append(parser.table(token.line))
        elif not token.is_mark(";"):
            raise _unexpected(token, "network, variable or probability")
    return checked(declared, defined)


class _Parser:
    """Each public method reads one block, from just after its keyword."""

    def __init__(self, text: str) -> None:
        self.text = text.rstrip()
        self.position = 0
        self.line = 1

    def next(self) -> _Token:
        """The next token that is neither space nor a comment."""
        while self.position < len(self.text):
            found = _TOKEN.match(self.text, self.position)
            if found is None:
                opened = "quote" if self.text[self.position] == '"' else "comment"
                raise FormatError(self.line, f"a {opened} is never closed")
            self.position = found.end()
            kind = str(found.lastgroup)
            if kind != "space":
                return _Token(kind, found[kind], self.line)
            self.line += found[0].count("\n")
        return _Token("end", "", self.line)

    def network(self) -> None:
        """Its name and properties are of no use here."""
        self._names("{")
        for token in self._statements([]):
            raise _unexpected(token, "property or }")

    def variable(self, line: int) -> Declared:
        """`name { type discrete [ 2 ] { yes, no }; }`"""
        names, _ = self._names("{")
        variable = Declared(" ".join(names), line)
        for token in self._statements(variable.properties):
            if token.keyword != "type" or variable.states:
                raise _unexpected(token, "one type, a property or }")
            kind = self.next()
            if kind.keyword != "discrete":
                raise _unexpected(kind, "the type discrete, the only one that tan reads")
            self._expect("[")
            size, _ = self._names("]")
            self._expect("{")
            variable.states, _ = self._names("}")
            if size == ["1"] and variable.states:  # so spaces are part of its one state
                variable.states = [" ".join(variable.states)]
            if size != [str(len(variable.states))]:
                problem = f"is said to have {' '.join(size)} states"
                raise FormatError(
                    token.line, f"{variable.name!r} {problem}, and lists {len(variable.states)}"
                )
        return variable

    def table(self, line: int) -> Defined:
        """`( child | parents ) { entries }`. The oldest files have no bar."""
        self._expect("(")
        names, end = self._names("|)")
        if end == "|":
            parents, _ = self._names(")")
            names = [" ".join(names), *parents]
        if not names:
            raise FormatError(line, "the table names no variable")
        defined = Defined(names[0], names[1:], line, child_is_fastest=False)
        self._expect("{")
        for token in self._statements([]):
            if token.is_mark("("):
                states, _ = self._names(")")
                defined.rows.append(self._entry(token.line, states))
            elif token.keyword == "table" and not defined.whole:
                defined.whole = self._entry(token.line, [])
            elif token.keyword == "default" and not defined.default:
                defined.default = self._entry(token.line, [])
            else:
                raise _unexpected(token, "a row, one table, one default or }")
        return defined

    def _statements(self, properties: list[str]) -> Iterator[_Token]:
        """The first token of each statement up to the block's end. Properties are set aside."""
        while not (token := self.next()).is_mark("}"):
            if token.keyword == "property":
                found = _PROPERTY.match(self.text, self.position)
                assert found is not None
                properties.append(found[0].strip())
                self.position = found.end()
                self.line += found[0].count("\n")
                self._expect(";")
            elif not token.is_mark(";"):
                yield token

    def _names(self, ends: str) -> tuple[list[str], str]:
        """The names up to one of some marks, and that mark.

        They are parted by commas and may hold spaces or, if there is no comma, parted by spaces.
        """
        groups: list[list[str]] = [[]]
        while not (token := self.next()).is_mark(ends):
            if token.is_mark(",") and groups[-1]:
                groups.append([])
            elif token.kind in ("word", "quoted"):
                groups[-1].append(token.text.strip())
            else:
                raise _unexpected(token, f"a name or {ends[-1]}")
        if len(groups) == 1:
            return groups[0], token.text
        return [" ".join(words) for words in groups if words], token.text

    def _entry(self, line: int, states: list[str]) -> Entry:
        numbers = []
        lines = []
        while not (token := self.next()).is_mark(";"):
            if token.kind == "word":
                numbers.append(probability(token.text, token.line))
                lines.append(token.line)
            elif not token.is_mark(","):
                raise _unexpected(token, "a probability or ;")
        return Entry(line, numbers, lines, states)

    def _expect(self, mark: str) -> None:
        token = self.next()
        if not token.is_mark(mark):
            raise _unexpected(token, mark)


def _unexpected(token: _Token, wanted: str) -> FormatError:
    found = "the end of the file" if token.kind == "end" else repr(token.text[:40])
    return FormatError(token.line, f"expected {wanted}, but found {found}")
