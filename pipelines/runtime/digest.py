"""Short names for content."""

import xxhash


def digest(*things: object) -> str:
    """32 hexadecimal digits that change whenever the `repr` of any of the things does."""
    return xxhash.xxh3_128_hexdigest(repr(things).encode())
