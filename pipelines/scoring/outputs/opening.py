"""From what the user named to an output."""

from __future__ import annotations

from tan_core.errors import TanError

from ...config.scores import OutputChoice
from ...databases.schemes import find_database
from ...runtime.location import Location
from .base import Output
from .folder import ScoreFolder
from .table import ScoreTable

DEFAULT_TABLE = "scores"


def open_output(choice: OutputChoice) -> Output:
    """Nothing is read or made yet."""
    database = find_database(choice.out)
    if database is not None:
        return ScoreTable(database, choice.out_table or DEFAULT_TABLE)
    if choice.out_table:
        raise TanError("out_table needs a database as out")
    return ScoreFolder(Location.of(choice.out))
