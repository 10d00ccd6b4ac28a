"""What a report learned from rows. The page carries it, so a job need not read them again."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

_IN_PAGE = re.compile(rb'<script type="application/json" id="findings">([^<]*)</script>')


@dataclass(frozen=True)
class Findings:
    """Plain values about one version."""

    # An evaluation result. Its `basis`, `source` and `filter` say which rows it is on.
    performance: dict[str, Any] | None = None
    row: dict[str, Any] | None = None  # one row's explanation, with its `basis`
    problem: str | None = None  # why the performance could not be measured


def kept_findings(page: bytes) -> dict[str, Findings]:
    """The findings in an earlier report, by version. A damaged or older page has none."""
    found = _IN_PAGE.search(page)
    if found is None:
        return {}
    try:
        return {version: Findings(**own) for version, own in json.loads(found[1]).items()}
    except (ValueError, TypeError, AttributeError):
        return {}
