"""A model as a notebook shows it."""

from __future__ import annotations

from html import escape

from ..registry.trained import Trained
from .importance import importance

SHOWN = 10


def notebook_html(trained: Trained, summary: str) -> str:
    """The summary, beside bars for the columns that matter most."""
    weights, names = importance(trained), trained.model.schema.names
    top = sorted(trained.model.used, key=lambda attribute: -weights[attribute])[:SHOWN]
    rows = "".join(
        f"<tr><td>{escape(names[a])}</td><td>{weights[a]:.2f}</td>"
        f'<td><meter value="{weights[a]:.4f}" max="{weights[top[0]]:.4f}"></meter></td></tr>'
        for a in top
    )
    bars = f"<table><caption>Importance</caption>{rows}</table>" if top else ""
    style = "display:flex;flex-wrap:wrap;gap:2em;align-items:start"
    return f'<div style="{style}"><pre>{escape(summary)}</pre>{bars}</div>'
