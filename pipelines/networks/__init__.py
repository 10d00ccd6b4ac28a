"""True networks: questions to them, and networks from other tools."""
