"""Searches for the structure of a general network.

Each search that `kinds.SEARCHES` declares is the function `search` of the module with its name.
The other modules are what they share.
"""
