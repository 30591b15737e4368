"""Archives of test recordings, made with the standard library and not with the product."""

import gzip
import io
import tarfile
from string import ascii_lowercase


def tar_of(files, root):
    """`files` are paths below `root`, or pairs of a member's name and a path."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as tar:
        for one in files:
            name, path = one if isinstance(one, tuple) else (str(one.relative_to(root)), one)
            header = tar.gettarinfo(path)
            header.name = name
            with path.open("rb") as file:
                tar.addfile(header, file)
    return data.getvalue()


def packed(files, root, level=1):
    """At level 0, a member's bytes can be found in it."""
    return gzip.compress(tar_of(files, root), level, mtime=0)


def write_parts(data, whole, count=4):
    whole.parent.mkdir(parents=True, exist_ok=True)
    size = -(-len(data) // count) + 7
    parts = [whole.with_name(f"{whole.name}.part-a{letter}") for letter in ascii_lowercase[:count]]
    for at, part in enumerate(parts):
        part.write_bytes(data[at * size : (at + 1) * size])
    return parts


def swap(first, second):
    one, other = first.read_bytes(), second.read_bytes()
    first.write_bytes(other)
    second.write_bytes(one)
