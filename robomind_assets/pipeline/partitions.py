"""One partition for each HDF5 file, and `new` for every file that is not in the tables yet."""

import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

import dagster as dg

from robomind_assets.contract.robot import FILE_NAME
from robomind_assets.errors import SettingError
from robomind_assets.pipeline.event_log import partition_range
from robomind_assets.source.files import SourceFile

NEW = "new"
NAME = "hdf5_file"
# What Dagster reads as a range or a list, or cannot store.
_UNSAFE = re.compile(r"[%,|\[\]\x00-\x1f\x7f\udc80-\udcff]|\.(?=\.\.)")
_STATUS = re.compile(r"^(REJECTED|DUPLICATE|DELETED) ")
_USUAL_ENDING = f"/data/{FILE_NAME}"


def partition_key(source_key: str, status: str | None = None) -> str:
    """The UI shows only a key's two ends, so those have to tell files apart, and bad from good."""
    safe = _UNSAFE.sub(
        lambda found: "%2E" if found[0] == "." else quote(found[0], errors="surrogateescape"),
        source_key,
    )
    return f"{status.upper()} {_shortened(safe)}" if status else _shortened(safe)


def _shortened(path: str) -> str:
    short = path.removesuffix(_USUAL_ENDING)
    return path if short == NEW else short


def _file_of(key: str) -> str:
    """The same for each way of naming a file: by its whole path, or under any status."""
    return key if key == NEW else _shortened(_STATUS.sub("", key))


class _FilePartitions(dg.DynamicPartitionsDefinition):
    def has_partition_key(self, partition_key: str, *args: Any, **kwargs: Any) -> bool:
        """A fresh instance has none registered. The run refuses a key that has no file."""
        return True

    def get_partition_keys_in_range(self, span: dg.PartitionKeyRange) -> Sequence[str]:
        """A file's key changes with its status, and a run can be re-executed after that."""
        if span.start == span.end:
            return [span.start]
        keys = self.get_partition_keys()
        places = {_file_of(key): at for at, key in enumerate(keys)}
        ends = [places.get(_file_of(end)) for end in span]
        if ends[0] is None or ends[1] is None:
            if span.start == NEW:  # It stands for all the others.
                return [NEW]
            raise dg.DagsterInvalidInvocationError(
                f"There is no range from {span.start} to {span.end}. Pick `{NEW}`, or files that "
                "are in the partition list."
            )
        return keys[min(ends[0], ends[1]) : max(ends[0], ends[1]) + 1]


FILES = _FilePartitions(name=NAME)


@dg.resource(description="The run's partitions. A run that is launched with none takes `new`.")
def selection(context: dg.InitResourceContext) -> "Selection":
    assert context.instance
    if context.run is None:
        return Selection(context.instance, [NEW])
    with dg.partition_loading_context(dynamic_partitions_store=context.instance):
        span = partition_range(context.instance, context.run, default=NEW)
        return Selection(context.instance, FILES.get_partition_keys_in_range(span))


class Selection:
    """The files that some partitions stand for."""

    def __init__(self, instance: dg.DagsterInstance, keys: Iterable[str]) -> None:
        self._instance, self._files = instance, set(map(_file_of, keys))

    def among(self, files: Sequence[SourceFile], root: str) -> list[SourceFile]:
        """The picked files, and the archives of picked members. Refuses a key that never had one.

        A registered file that has gone is no error, or it would hold up a whole backfill.
        """
        if NEW in self._files:
            return list(files)
        picked, missing = [], set(self._files)
        for file in files:
            key = _file_of(partition_key(file.source_key))
            inside = (k for k in self._files if k.startswith(f"{key}/")) if file.is_archive else ()
            if keys := {*inside, *({key} & self._files)}:
                picked.append(file)
                missing -= keys
        for key in missing - set(map(_file_of, self._instance.get_dynamic_partitions(NAME))):
            raise SettingError(
                f"There is no file {key} below {root}. Give its path from there, or `{NEW}`."
            )
        return picked

    def __contains__(self, source_key: str) -> bool:
        return NEW in self._files or _file_of(partition_key(source_key)) in self._files
