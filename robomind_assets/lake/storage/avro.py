"""A checksum for Paimon's manifests, which are Avro files and have none.

An Avro file repeats 16 arbitrary bytes after its header and after each block. Ours are a digest
of all the rest, so every reader still takes the file.
"""

import xxhash

_AVRO = b"Obj\x01"
_OURS = b"RBMD"


def sealed(data: bytes) -> bytes:
    """Anything but an Avro file is left as it is."""
    if not data.startswith(_AVRO):
        return data
    parts = data.split(data[-16:])
    return (_OURS + xxhash.xxh3_128_digest(b"".join(parts))[:12]).join(parts)


def is_sealed(data: bytes) -> bool:
    return data[-16:].startswith(_OURS)


def checked(data: bytes) -> bytes:
    if is_sealed(data) and sealed(data) != data:
        raise ValueError("its checksum is wrong")
    return data
