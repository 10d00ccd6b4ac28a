"""A model folder: its versions, and how they are stored."""
