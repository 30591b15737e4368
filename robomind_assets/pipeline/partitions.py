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


def unregistered(instance: dg.DagsterInstance, keys: Iterable[str]) -> list[str]:
    known = set(instance.get_dynamic_partitions(NAME))
    return [key for key in dict.fromkeys((NEW, *keys)) if key not in known]


class Selection:
    """The files that a run's partitions stand for."""

    def __init__(self, context: dg.AssetExecutionContext) -> None:
        self._instance = context.instance
        span = context.partition_key_range
        self.keys = {span.start} if span.start == span.end else set(context.partition_keys)

    def register(self, source_keys: Iterable[str], root: Path) -> None:
        """Give each file that was found a partition, and refuse a picked key that never had one.

        A registered file that has gone is no error, or it would hold up a whole backfill.
        """
        found = [partition_key(key) for key in source_keys]
        for key in self.keys - {NEW, *found}:
            if not self._instance.has_dynamic_partition(NAME, key):
                raise SettingError(
                    f"There is no file {key} below {root}. Give its path from there, or `{NEW}`."
                )
        if not self._instance.is_ephemeral and (keys := unregistered(self._instance, found)):
            self._instance.add_dynamic_partitions(NAME, keys)

    def __contains__(self, source_key: str) -> bool:
        return NEW in self.keys or partition_key(source_key) in self.keys
