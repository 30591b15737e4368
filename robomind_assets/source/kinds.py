"""Whether a file of any name may hold a recording."""

import re
from pathlib import Path
from typing import Literal

from robomind_assets.source.files import SourceFile
from robomind_assets.source.objects import is_object
from robomind_assets.source.places import open_binary

_HDF5 = b"\x89HDF\r\n\x1a\n"
_HDF5_NAME = re.compile(r"\.(hdf5?|h5|he5)(\.[\w-]+)?$", re.I)
# gzip, zip, bzip2, xz, zstd, lz4, 7z, rar, squashfs, cpio, compress and lzip.
_ARCHIVE_STARTS = (
    *(b"\x1f\x8b", b"PK\x03\x04", b"PK\x07\x08", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),
    *(b"\x04\x22\x4d\x18", b"7z\xbc\xaf", b"Rar!", b"hsqs", b"07070", b"\x1f\x9d", b"LZIP"),
)
# The later parts of a split archive have only their names to show for it.
_ARCHIVE_NAME = re.compile(
    r"\.(tar|t[gbx]z2?|tzst|gz|bz2|xz|zst|lz4|lzma|zip|7z|rar|iso|dmg|[zr]\d\d)([._-].*)?$|\.part",
    re.I,
)


def kind_of(file: SourceFile) -> Literal["hdf5", "archive"] | None:
    """A file that cannot be read counts as HDF5, so that reading it says why."""
    path, name = file.scratch or file.path, Path(file.path).name
    try:
        if not (is_object(path) or Path(path).is_file()):
            return "hdf5" if _HDF5_NAME.search(name) or Path(path).is_dir() else None
        with open_binary(path, file.stamp.size) as opened:
            head = opened.read(512)
            # After a user block, the signature is at a power of two.
            for start in (0, *(2**power for power in range(9, file.stamp.size.bit_length()))):
                opened.seek(start)
                if opened.read(len(_HDF5)) == _HDF5:
                    return "archive" if head[257:262] == b"ustar" else "hdf5"
    except OSError:
        return "hdf5"
    if head.startswith(b"\0\5\x16\7"):  # macOS keeps a file's attributes under its name and `._`.
        return None
    if head.startswith(_ARCHIVE_STARTS) or head[257:262] == b"ustar" or _ARCHIVE_NAME.search(name):
        return "archive"
    return "hdf5" if _HDF5_NAME.search(name) else None
