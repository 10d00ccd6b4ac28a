"""One file for each database: connecting, dialect, types, reading and writing."""
