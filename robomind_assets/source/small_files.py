"""Files that are read whole."""

import os
from pathlib import Path

from robomind_assets.errors import SettingError
from robomind_assets.s3.address import is_uri


def expanded(path: str | os.PathLike[str]) -> Path:
    if is_uri(path):
        raise SettingError(
            "Sheets and annotations are read from this machine. Download them first."
        )
    # Path.expanduser raises for a name such as Excel's ~$labels.csv.
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_bytes(path: str | os.PathLike[str], limit: int) -> bytes:
    try:
        with expanded(path).open("rb") as file:
            data = file.read(limit + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise SettingError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise SettingError(f"{path} is over {limit >> 20} MiB. Split it.")
    return data
