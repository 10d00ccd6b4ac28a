"""SQL as a Jinja template, such as a dbt model, in which only the table is an expression."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable

_OPENS_TAG = re.compile(r"\{(?=[{%#])")


def is_jinja(table: str) -> bool:
    """Whether a table is given as an expression, like `{{ ref('orders') }}`."""
    return table.startswith("{{") and table.endswith("}}")


def as_template(write: Callable[[str], str], expression: str) -> str:
    """A template that renders to what `write` gives for the table that `expression` names."""
    mark = uuid.uuid4().hex  # no value or name holds it
    # A raw block would not do: a value could end it.
    template = _OPENS_TAG.sub("{{ '{' }}", write(mark))
    template = template.replace("\r", "{{ '\\r' }}")  # Jinja would make it a line feed
    return template.replace(mark, expression)
