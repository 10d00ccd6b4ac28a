"""Profiling, counting and sampling as SQL in the source's own database."""
