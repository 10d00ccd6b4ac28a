"""How well models predict labelled rows."""
