"""From encoded rows to count tables, and the cache of those."""
