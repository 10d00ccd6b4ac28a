"""Each module has a `run` that prints its tables."""
