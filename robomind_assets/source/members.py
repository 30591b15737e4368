"""Going through an archive once, with each wanted member in a scratch file for a while."""

import os
import tarfile
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import IO, Any, cast

import xxhash

from robomind_assets.contract.stamp import Stamp
from robomind_assets.errors import (
    ArchiveError,
    DamagedArchiveError,
    MachineError,
    counted,
    name_some,
)
from robomind_assets.source.files import SourceFile
from robomind_assets.source.inflating import (
    GZIP_START,
    BrokenError,
    ChecksumError,
    CutOffError,
    Stream,
)
from robomind_assets.source.layout import MAX_FILE_BYTES
from robomind_assets.source.parts import Archive, Part, is_part
from robomind_assets.source.places import as_machine_error, open_binary, using_scratch


class Members:
    """Iterating ends with an ArchiveError unless the archive is whole and sound.

    A member's bytes are there until `kept` more have been asked for, and are then written over.
    """

    def __init__(
        self,
        file: SourceFile,
        is_wanted: Callable[[str], bool],
        on_progress: Callable[[], None],
        kept: int = 1,
    ) -> None:
        with as_machine_error("its folder cannot be listed", "check the disk or the mount"):
            archive = Archive.at(file.path)
        if archive is None:
            raise MachineError("it is gone; restore it")
        self._file, self._archive, self._is_wanted, self._kept = file, archive, is_wanted, kept
        self._stream = Stream(archive.readable, on_progress)
        self._sound_up_to = 0
        """The part that had the last header."""
        self._stack = ExitStack()

    def __enter__(self) -> "Members":
        # They have no names, so nothing is left of them after a kill.
        with using_scratch():
            made = (tempfile.TemporaryFile(buffering=0) for _ in range(self._kept))  # noqa: SIM115
            files = list(map(self._stack.enter_context, made))
        self._scratch = cycle(files)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def packed_bytes(self) -> int:
        """How far it has got."""
        return self._stream.packed_bytes

    def __iter__(self) -> Iterator[SourceFile]:
        count, waiting = 0, None
        try:
            # A member waits for the header after it, which shows that no wrong part ran into it.
            for spool in self._headers():
                if waiting:
                    yield waiting
                    count, waiting = count + 1, None
                waiting = spool()
            self._stream.finish()
        except CutOffError:
            if waiting:
                yield waiting
            raise self._cut_off(count + bool(waiting)) from None
        except (BrokenError, tarfile.TarError) as error:
            raise self._broken(count, isinstance(error, ChecksumError)) from error

    def _headers(self) -> Iterator[Callable[[], SourceFile | None]]:
        """For each, and for the end, a call that takes its member if that is wanted."""
        names: Counter[str] = Counter()
        with tarfile.open(fileobj=cast(Any, self._stream), mode="r:", encoding="utf-8") as tar:
            while header := tar.next():
                cast(Any, tar).members.clear()
                self._sound_up_to = self._stream.part_number
                name = "/".join(p for p in header.name.split("/") if p not in ("", ".", ".."))
                if not header.isdir() and self._is_wanted(name):
                    names[name] += 1  # `tar` would keep only the last of one name.
                    name += f"~{names[name]}" if names[name] > 1 else ""
                    yield partial(self._spool, tar, header, name)
                else:
                    yield lambda: None
        if any(self._stream.last_read):  # `tarfile` takes any bad header for the end.
            raise BrokenError
        yield lambda: None

    def _spool(self, tar: tarfile.TarFile, header: tarfile.TarInfo, name: str) -> SourceFile:
        unread = self._file.member(name, Stamp(header.size, 1, 0))
        if not header.isreg():
            return replace(unread, refusal="it is a link, or no file at all; unpack its archive")
        if is_part(name.rpartition("/")[2]):
            return replace(unread, refusal="it is an archive in an archive; unpack the outer one")
        if header.size > MAX_FILE_BYTES:
            return unread
        pieces: Iterable[bytes | memoryview] = self._stream.pieces(header.size)
        if header.issparse():
            pieces = iter(partial(cast(IO[bytes], tar.extractfile(header)).read, 2**19), b"")
        scratch, digest = next(self._scratch), xxhash.xxh3_64()
        with using_scratch():
            scratch.seek(0)
            for piece in pieces:
                digest.update(piece)
                while piece:
                    piece = piece[scratch.write(piece) :]
            scratch.truncate()
        # Its time in the archive would not show that a second download has other bytes.
        member = self._file.member(name, Stamp(header.size, digest.intdigest(), 0))
        return replace(member, scratch=f"/proc/{os.getpid()}/fd/{scratch.fileno()}")

    def _cut_off(self, count: int) -> ArchiveError:
        archive, taken = self._archive, f"after {counted(count, 'whole recording')}"
        if self._is_no_archive():
            return self._broken(count, False)
        if archive.missing:
            return ArchiveError(f"it lacks {name_some(archive.missing)}, {taken}; download that")
        return ArchiveError(
            f"it ends early in {archive.parts[-1].name}, {taken}; download the rest"
        )

    def _is_no_archive(self) -> bool:
        is_packed = self._archive.name.lower().endswith("gz") and self.packed_bytes > 2
        return is_packed and self._stream.tell() <= 512 and not _starts_gzip(self._archive.parts[0])

    def _broken(self, count: int, is_checksum: bool) -> ArchiveError:
        archive, at = self._archive, self._stream.part_number
        suspects = archive.parts[self._sound_up_to : at + 1]
        if is_checksum:
            return DamagedArchiveError(
                f"gzip's checksum in {archive.parts[at].name} is wrong; download all of it again"
            )
        if short := next(filter(archive.is_short, suspects[:-1]), None):
            return ArchiveError(
                f"{short.name} is shorter than the other parts, so it stops there after "
                f"{counted(count, 'whole recording')}; download that again, or check their order"
            )
        start = next(filter(_starts_gzip, archive.parts), archive.parts[0])
        if start != archive.parts[0]:
            return DamagedArchiveError(f"its start is in {start.name}; check the parts' order")
        if self._is_no_archive():
            return ArchiveError(
                f"{start.name} is not gzip, but maybe an error page; download it again"
            )
        names = name_some([part.name for part in suspects])
        if len(suspects) > 1:
            return DamagedArchiveError(
                f"one of {names} is damaged or out of order; check that, or download them again"
            )
        return DamagedArchiveError(f"{names} is damaged; download it again")


def _starts_gzip(part: Part) -> bool:
    with suppress(OSError), open_binary(part.path, part.stamp.size) as file:
        return file.read(3) == GZIP_START + b"\x08"
    return False
