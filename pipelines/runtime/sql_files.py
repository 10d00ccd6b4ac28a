"""Reading the files in sql/."""

from importlib.resources import files


def read_sql(name: str) -> str:
    """The text of a file such as `counts/packed`."""
    return files("tan_pipelines.sql").joinpath(f"{name}.sql").read_text("utf-8")


def list_sql(folder: str) -> list[str]:
    """The names of the files in a folder, sorted and without their ending."""
    names = (entry.name for entry in files("tan_pipelines.sql").joinpath(folder).iterdir())
    return sorted(name.removesuffix(".sql") for name in names if name.endswith(".sql"))
