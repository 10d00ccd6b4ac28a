"""Writes keywords.py from the settings, so that editors know the keywords: `make keywords`."""

from __future__ import annotations

import textwrap
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from .audit import AuditSettings
from .base import Settings
from .commands import EvaluateSettings, FitSettings, TrainSettings
from .scores import MonitorSettings, ScoreSettings, VerifySettings
from .source import SourceSettings

# Each after the one that it extends.
EXTENDS: dict[type[Settings], type[Settings] | None] = {
    SourceSettings: None,
    FitSettings: SourceSettings,
    TrainSettings: FitSettings,
    EvaluateSettings: FitSettings,
    ScoreSettings: SourceSettings,
    VerifySettings: SourceSettings,
    MonitorSettings: SourceSettings,
    AuditSettings: SourceSettings,
}
POSITIONAL = ("source", "target", "model", "out")
# Settings that convert more than their fields' own types.
ALSO_TAKES = {
    "since": "date | int",
    "until": "date | int",
    "as_of": "str",
    "validation": "Path",
}
HEAD = '''"""The settings as typed keywords. Written by `make keywords`: do not edit."""

# fmt: off
# ruff: noqa: E501
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypedDict
'''


def keywords_source() -> str:
    """The text of keywords.py."""
    lines = [HEAD]
    for settings, base in EXTENDS.items():
        lines.append(f"\nclass {_name(settings)}({_name(base)}, total=False):")
        lines.append(f'    """{settings.__doc__}"""\n')
        inherited = base.model_fields if base else {}
        for name, field in settings.model_fields.items():
            if name in inherited or name in POSITIONAL:
                continue
            types = filter(None, [ALSO_TAKES.get(name), _spelled(field.annotation)])
            lines.append(f"    {name}: {' | '.join(types)}")
            lines.append(textwrap.indent(textwrap.fill(f'"""{field.description}"""', 92), "    "))
        lines.append("")
    return "\n".join(lines)


def _name(settings: type[Settings] | None) -> str:
    return settings.__name__.replace("Settings", "Keywords") if settings else "TypedDict"


def _spelled(annotation: Any) -> str:
    """A field's type, loosened to what a caller may pass."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is Annotated:
        return _spelled(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(map(_spelled, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]".replace("'", '"')
    if origin is dict:
        return f"Mapping[Any, {'float' if _spelled(arguments[1]) == 'float' else 'Any'}]"
    if origin is tuple:
        return f"tuple[{', '.join(map(_spelled, arguments))}]"
    if origin is list:
        item = _spelled(arguments[0])
        return f"Sequence[{item}]" if item.startswith("tuple") else "str | Sequence[str]"
    return "None" if annotation is NoneType else annotation.__name__


if __name__ == "__main__":
    Path(__file__).with_name("keywords.py").write_text(keywords_source(), "utf-8")
