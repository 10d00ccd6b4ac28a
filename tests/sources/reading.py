"""Reading a source as the rest of tan does, to look at the values themselves."""

from tan_pipelines.config.source import SourceSettings
from tan_pipelines.sources.opening import open_source
from tan_pipelines.sources.request import Request


def read(path, read_as=None, notes=None, expected=(), **settings):
    """Each column's values. Remarks are added to `notes`."""
    notes = [] if notes is None else notes
    with open_source(SourceSettings(**settings), path, expected) as source:
        notes += source.notes
        columns = {name: [] for name in source.columns}
        for batch in source.batches(Request(tuple(columns), read_as or {}, notes=notes)):
            for name, values in batch().to_pydict().items():
                columns[name] += values
    return columns
