"""A model as a notebook shows it."""

from __future__ import annotations

from html import escape

from ..store.trained import Trained
from .importance import importance

SHOWN = 10


def notebook_html(trained: Trained, summary: str) -> str:
    """The summary, beside bars for the columns that matter most."""
    weights, names = importance(trained), trained.model.schema.names
    top = sorted(trained.model.used, key=lambda attribute: -weights[attribute])[:SHOWN]
    rows = "".join(
        f'<tr><td style="text-align:right">{escape(names[a])}</td><td style="text-align:left">'
        f'<meter value="{weights[a]:.4f}" max="{weights[top[0]]:.4f}"></meter> {weights[a]:.2f}</td></tr>'
        for a in top
    )
    bars = f"<table><caption>Importance</caption>{rows}</table>" if top else ""
    return f'<div style="display:flex;flex-wrap:wrap;gap:2em;align-items:start"><pre>{escape(summary)}</pre>{bars}</div>'
