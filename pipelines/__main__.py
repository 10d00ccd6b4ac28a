"""`python -m tan_pipelines` is the `tan` command."""

from .cli import main

if __name__ == "__main__":
    main()
