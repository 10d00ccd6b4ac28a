"""A model as a notebook shows it."""

from __future__ import annotations

from html import escape

from ..registry.trained import Trained
from .importance import column_importance

SHOWN_COLUMNS = 10


def notebook_html(trained: Trained, summary: str) -> str:
    """The summary, beside bars for the columns that matter most."""
    importance = column_importance(trained)
    greatest = max(importance.values(), default=0)
    rows = ""
    for name, value in list(importance.items())[:SHOWN_COLUMNS]:
        bar = f'<meter value="{value:.4f}" max="{greatest:.4f}"></meter>'
        rows += f"<tr><td>{escape(name)}</td><td>{value:.2f}</td><td>{bar}</td></tr>"
    bars = f"<table><caption>Importance</caption>{rows}</table>" if rows else ""
    style = "display:flex;flex-wrap:wrap;gap:2em;align-items:start"
    return f'<div style="{style}"><pre>{escape(summary)}</pre>{bars}</div>'
