"""The loggers, which are silent until the program or `tan -v` gives them a handler."""

import logging

from .secrets import without_password

stages = logging.getLogger("tan_pipelines.stages")  # at INFO
queries = logging.getLogger("tan_pipelines.sql")  # at DEBUG


def logged(sql: str) -> str:
    """Log a statement that is about to run, and give it back."""
    if queries.isEnabledFor(logging.DEBUG):
        queries.debug("%s", without_password(sql.strip()))
    return sql
