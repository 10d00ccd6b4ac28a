"""The reader for each file ending. Anything else is read as delimited text."""

from .arff import Arff
from .delimited import DelimitedFile
from .json_lines import JsonLines
from .text_file import TextFile
from .workbook import Workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
READERS: dict[str, type[TextFile]] = {
    ".arff": Arff,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".json": JsonLines,
    **dict.fromkeys(WORKBOOKS, Workbook),
}


def reader_for(ending: str) -> type[TextFile]:
    """The class that reads files with an ending such as `.arff`."""
    return READERS.get(ending, DelimitedFile)
