"""Flags made from the fields of a settings model, and printing a report as text or JSON."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from tan_core.errors import TanError

from ..config.base import Settings

Command = Callable[..., None]
as_json = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")


def _show_log(context: click.Context, option: click.Parameter, is_wanted: bool) -> None:
    """Send tan's log to standard error until the command ends."""
    logger = logging.getLogger("tan_pipelines")
    if not is_wanted or logger.level == logging.DEBUG:
        return
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    context.call_on_close(partial(logger.setLevel, logger.level))
    context.call_on_close(partial(logger.removeHandler, handler))
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)


verbose = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=_show_log,
    help="Show each stage and SQL statement on standard error.",
)


def flags(
    settings: type[Settings], skip: Collection[str] = ("source",), optional: Collection[str] = ()
) -> Callable[[Command], Command]:
    """An option for each field. The settings model converts and checks the values."""

    def decorate(command: Command) -> Command:
        fields = sorted(settings.model_fields.items(), key=lambda item: not item[1].is_required())
        for name, field in reversed(fields):  # as decorators apply from the bottom up
            if name not in skip:
                add_option = _option(name, field, field.is_required() and name not in optional)
                command = add_option(command)
        return command

    return decorate


def _option(name: str, field: FieldInfo, required: bool) -> Callable[[Command], Command]:
    flag = "--" + (field.alias or name).replace("_", "-")
    annotation = field.annotation
    text = field.description or ""
    if annotation is bool:
        switch = f"{flag}/--no-{flag[2:]}" if field.default else flag
        return click.option(switch, name, is_flag=True, default=None, help=text)
    if not field.is_required() and field.default not in (None, [], {}):
        text += f" Default: {field.default}."
    shape: dict[str, Any] = {"metavar": _metavar(annotation)}
    if get_origin(annotation) is dict:
        shape = {"multiple": True, "metavar": "NAME=VALUE", "callback": _pairs}
    elif get_origin(annotation) is list:
        (item,) = get_args(annotation)
        pieces = get_args(item) if get_origin(item) is tuple else [str]
        shape = {"multiple": True, "nargs": len(pieces), "metavar": " ".join(map(_metavar, pieces))}
    if "multiple" in shape:
        text += " Repeatable."
    return click.option(flag, name, required=required, help=text, **shape)


def _metavar(annotation: Any) -> str:
    alternatives = (annotation, *get_args(annotation))
    for alternative in alternatives:
        if get_origin(alternative) is Literal:
            choices = get_args(alternative)
            return "|".join(choices) if len(choices) > 1 else f"N|{choices[0]}"
    if int in alternatives:
        return "N"
    return "X" if float in alternatives else "TEXT"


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
    """Print a report as JSON, or as the text that `summarise` makes of it."""
    if as_json:
        click.echo(json.dumps(report, indent=2, ensure_ascii=False, default=str))
    else:
        click.echo(summarise(report))
