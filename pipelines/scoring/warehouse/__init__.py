"""Scoring, and checking scores, as SQL in the source's database. Only aggregates come back."""
