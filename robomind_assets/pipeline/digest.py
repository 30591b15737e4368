"""Short names for states, which a cursor or a tag can hold."""

import xxhash


def digest(*values: object) -> str:
    """Of values whose `repr` says all that matters about them."""
    return xxhash.xxh3_64_hexdigest(ascii(values).encode())
