"""From sources to encoded rows and count tables."""
