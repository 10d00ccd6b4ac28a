"""Commented example jobs."""
