"""What all settings share: strict keys, and errors in plain words."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from tan_core.errors import TanError

SCHEME = r"\w\w+://"  # a single letter is a Windows drive
STANDS_ALONE = re.compile(rf"{SCHEME}|\$\{{|~")  # a URL, a reference or a home: joined to no folder
Other = TypeVar("Other", bound="Settings")


def _as_text(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float | date) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Names = Annotated[list[Text], BeforeValidator(_as_list)]


def suggest(name: str, known: Iterable[str]) -> str:
    """` (did you mean 'x'?)`, or nothing if no known name is close."""
    close = difflib.get_close_matches(name, list(known), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


class Settings(BaseModel):
    """The base of every group of settings."""

    # Inputs stay out of errors: they may hold a password.
    model_config = ConfigDict(
        extra="forbid",
        validate_by_name=True,
        defer_build=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        protected_namespaces=(),
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            known = set(cls.model_fields)
            known.update(field.alias for field in cls.model_fields.values() if field.alias)
            for key in values:
                if key not in known:
                    raise ValueError(f"unknown setting {key!r}{suggest(str(key), known)}")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check and convert values. The first that is wrong is named in a TanError."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(str(part) for part in first["loc"] if "[" not in str(part))
            message = first["msg"].removeprefix("Value error, ")
            raise TanError(f"{place}: {message}" if place else message) from None

    def changed(self, **changes: Any) -> Self:
        """A copy with other values, checked again."""
        return self.parse({**self.model_dump(exclude_unset=True), **changes})

    def only(self, other: type[Other], **changes: Any) -> Other:
        """The settings that another model also has."""
        shared = self.model_dump(exclude_unset=True, include=set(other.model_fields))
        return other.parse({**shared, **changes})
