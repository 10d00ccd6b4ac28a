"""Checking a version with SQL, and recounting its source."""
