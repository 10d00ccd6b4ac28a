"""Settings. Flags, job-file keys and keyword arguments are the fields of these models."""
