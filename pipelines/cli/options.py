"""Flags made from the fields of a settings model, and printing a report as text or JSON."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from tan_core.errors import TanError

from ..config.base import Settings

Command = Callable[..., None]
as_json = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")


def flags(
    settings: type[Settings], skip: Collection[str] = ("source",), optional: Collection[str] = ()
) -> Callable[[Command], Command]:
    """An option for each field. The settings model converts and checks the values."""

    def decorate(command: Command) -> Command:
        fields = sorted(settings.model_fields.items(), key=lambda item: not item[1].is_required())
        for name, field in reversed(fields):
            if name not in skip:
                command = _option(name, field, field.is_required() and name not in optional)(
                    command
                )
        return command

    return decorate


def _option(name: str, field: FieldInfo, required: bool) -> Callable[[Command], Command]:
    flag, kind = "--" + (field.alias or name).replace("_", "-"), field.annotation
    text = field.description or ""
    if kind is bool:
        switch = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.option(switch, name, is_flag=True, default=None, help=text)
    if not field.is_required() and field.default not in (None, [], {}):
        text += f" Default: {field.default}."
    extra: dict[str, Any] = {"metavar": _metavar(kind)}
    if get_origin(kind) is dict:
        extra = {"multiple": True, "metavar": "NAME=VALUE", "callback": _pairs}
    elif get_origin(kind) is list:
        parts = get_args(get_args(kind)[0]) if get_origin(get_args(kind)[0]) is tuple else ()
        extra = {
            "multiple": True,
            "nargs": len(parts) or 1,
            "metavar": " ".join(map(_metavar, parts)) or "TEXT",
        }
    text += " Repeatable." * ("multiple" in extra)
    return click.option(flag, name, required=required, help=text, **extra)


def _metavar(kind: Any) -> str:
    kinds = (kind, *get_args(kind))
    if choices := [get_args(each) for each in kinds if get_origin(each) is Literal]:
        return "|".join(choices[0]) if len(choices[0]) > 1 else f"N|{choices[0][0]}"
    return "N" if int in kinds else "X" if float in kinds else "TEXT"


def _pairs(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    if any("=" not in text for text in texts):
        raise TanError(f"{option.opts[0]} takes NAME=VALUE")
    split = str.rpartition if option.name == "prior" else str.partition  # a class may hold "="
    return {name: value for name, _, value in (split(text, "=") for text in texts)}


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value not in (None, (), {})}


def show(report: Any, as_json: bool, summarise: Callable[[Any], str]) -> None:
    click.echo(
        json.dumps(report, indent=2, ensure_ascii=False, default=str)
        if as_json
        else summarise(report)
    )
