"""The tar in an archive's parts, as a stream that only goes forward."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from isal import igzip_lib

from robomind_assets.source.parts import Part
from robomind_assets.source.places import as_machine_error, blocks

GZIP_START = b"\x1f\x8b"
# `malloc` would get fresh pages for each larger piece, which costs a fifth of the time.
_READ_BYTES = 96 * 2**10
_PIECE_BYTES = 120 * 2**10
_LONGEST_HEADER = 2**20


class CutOffError(Exception):
    """The bytes ran out."""


class BrokenError(Exception):
    """The bytes make no sense."""


class ChecksumError(BrokenError):
    """They made sense to the end, and are not those that were packed."""


class Stream:
    """As much of a file as `tarfile` needs. Reading past the end raises CutOffError."""

    def __init__(self, parts: Sequence[Part], on_progress: Callable[[], None]) -> None:
        self.part_number = 0
        self.packed_bytes = 0
        self.last_read = b""
        self._parts, self._on_progress = parts, on_progress
        self._pieces = self._unpacked()
        self._piece = memoryview(b"")
        self._position = 0

    def tell(self) -> int:
        return self._position

    def seek(self, position: int) -> None:
        for _ in self.pieces(position - self._position):
            pass

    def read(self, size: int) -> bytes:
        if size > _LONGEST_HEADER:
            raise BrokenError
        self.last_read = b"".join(self.pieces(size))
        return self.last_read

    def pieces(self, size: int) -> Iterator[memoryview]:
        """The next `size` bytes, uncopied."""
        if size < 0:
            raise BrokenError
        while size:
            if not self._piece:
                if (more := next(self._pieces, None)) is None:
                    raise CutOffError
                self._piece = memoryview(more)
            piece, self._piece = self._piece[:size], self._piece[size:]
            self._position += len(piece)
            size -= len(piece)
            yield piece

    def finish(self) -> None:
        """Read on to gzip's checksum. Only padding may follow the tar's end."""
        for piece in chain([bytes(self._piece)], self._pieces):
            if piece.strip(b"\0"):
                raise BrokenError

    def _unpacked(self) -> Iterator[bytes]:
        packed = self._packed()
        first = next(packed, b"")
        packed = chain([first], packed)
        for piece in _inflated(packed) if first.startswith(GZIP_START) else packed:
            self._on_progress()
            yield piece

    def _packed(self) -> Iterator[bytes]:
        for self.part_number, part in enumerate(self._parts):  # noqa: B020
            failure = f"{part.name} cannot be read"
            with as_machine_error(failure, "check its permissions, and the disk or the mount"):
                for block in blocks(part.path, _READ_BYTES):
                    self.packed_bytes += len(block)
                    yield block


def _inflated(packed: Iterator[bytes]) -> Iterator[bytes]:
    """A gzip file may be several, one after another, and be padded with zeros."""
    inflater = None
    for block in packed:
        while block or (inflater and not inflater.needs_input):
            if inflater is None:
                if not (block := block.lstrip(b"\0")):
                    break
                inflater = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
            try:
                piece, block = inflater.decompress(block, _PIECE_BYTES), b""
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise (ChecksumError if "checksum" in str(error) else BrokenError) from error
            yield piece
            if inflater.eof:
                block, inflater = inflater.unused_data, None
    if inflater:
        raise CutOffError
