"""`python -m tan_pipelines` is the `tan` command."""

from .cli import start

if __name__ == "__main__":
    start()
