"""One partition for each HDF5 file, and `new` for every file that is not in the tables yet."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import quote

import dagster as dg

from robomind_assets.errors import SettingError
from robomind_assets.source.discovery import is_recording

NEW = "new"
NAME = "hdf5_file"
# What Dagster reads as a range or a list, or cannot store.
_UNSAFE = re.compile(r"[%,|\[\]\x00-\x1f\x7f\udc80-\udcff]|\.(?=\.\.)")


def partition_key(source_key: str) -> str:
    return _UNSAFE.sub(
        lambda found: "%2E" if found[0] == "." else quote(found[0], errors="surrogateescape"),
        source_key,
    )


class _FilePartitions(dg.DynamicPartitionsDefinition):
    def has_partition_key(self, partition_key: str, *args: Any, **kwargs: Any) -> bool:
        """The CLI refuses a key that is not registered, and a fresh instance has none."""
        return (
            partition_key == NEW
            or is_recording(partition_key.rpartition("/")[2])
            or super().has_partition_key(partition_key, *args, **kwargs)
        )


FILES = _FilePartitions(name=NAME)


def unregistered(instance: dg.DagsterInstance, source_keys: Iterable[str]) -> list[str]:
    known = set(instance.get_dynamic_partitions(NAME))
    return [key for key in (NEW, *map(partition_key, source_keys)) if key not in known]


class Selection:
    """The files that a run's partitions stand for."""

    def __init__(self, context: dg.AssetExecutionContext) -> None:
        span = context.partition_key_range
        self.keys = {span.start} if span.start == span.end else set(context.partition_keys)

    def check_known(self, found: Iterable[str], instance: dg.DagsterInstance, root: Path) -> None:
        """A registered file that has gone is no error, or it would hold up a whole backfill."""
        for key in self.keys - {NEW, *map(partition_key, found)}:
            if not instance.has_dynamic_partition(NAME, key):
                raise SettingError(
                    f"There is no file {key} below {root}. Give its path from there, or `{NEW}`."
                )

    def __contains__(self, source_key: str) -> bool:
        return NEW in self.keys or partition_key(source_key) in self.keys
