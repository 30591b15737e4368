"""A tree of recordings, packed as RoboMIND's download is."""

import os
import tarfile
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any, cast

from isal import igzip

from robomind_assets.contract.field_maps import DEFAULT
from robomind_assets.errors import SettingError
from robomind_assets.sample.layouts import LAYOUTS, Layout
from robomind_assets.sample.tree import write_sample

_PARTS = 3


def write_download(
    folder: str | os.PathLike[str], *, layout: Layout = LAYOUTS[DEFAULT], **options: Any
) -> list[Path]:
    """What `write_sample` draws, as a split archive for each task if the real thing comes so."""
    if not layout.archive_folder:
        return write_sample(folder, layout=layout, **options)
    target = Path(folder).expanduser() / layout.archive_folder
    from_task = layout._replace(path=layout.path.removeprefix(f"{layout.archive_folder}/"))
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        write_sample(scratch, layout=from_task, **options)
        parts = []
        for task in sorted(Path(scratch).iterdir()):
            files = sorted(task.rglob("*.hdf5"), reverse=True)  # The real ones are in no order.
            part_bytes = sum(file.stat().st_size for file in files) // _PARTS
            parts += pack(files, task.parent, target / f"{task.name}.tar.gz", part_bytes)
    return parts


def pack(
    files: Sequence[Path], root: Path, archive: str | os.PathLike[str], part_bytes: int
) -> list[Path]:
    """Write the files, named from `root`, as the parts of a .tar.gz."""
    with (
        _Parts(Path(archive), part_bytes) as parts,
        igzip.IGzipFile(fileobj=cast(Any, parts), mode="wb", compresslevel=1, mtime=0) as packed,  # type: ignore[no-untyped-call]
        tarfile.open(fileobj=packed, mode="w|", bufsize=2**20, copybufsize=2**20) as tar,  # type: ignore[call-overload]
    ):
        for file in files:
            tar.add(file, file.relative_to(root))
    return parts.paths


class _Parts(ExitStack):
    """Does to what is written to it what `split -b` does."""

    def __init__(self, whole: Path, part_bytes: int) -> None:
        super().__init__()
        self.paths: list[Path] = []
        endings = map("".join, product(ascii_lowercase, repeat=2))
        self._names = (whole.with_name(f"{whole.name}.part-{ending}") for ending in endings)
        self._part_bytes, self._room = part_bytes, 0

    def write(self, data: bytes) -> None:
        while data:
            if not self._room:
                self._begin(next(self._names))
            written = self._file.write(data[: self._room])
            data, self._room = data[written:], self._room - written

    def _begin(self, path: Path) -> None:
        self.close()
        if path.exists():
            raise SettingError(f"{path} exists already. Choose another folder.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file, self._room = self.enter_context(path.open("xb")), self._part_bytes
        self.paths.append(path)
