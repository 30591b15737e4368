"""What differs between LeRobot's formats: which episodes share a file, and the metadata."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from robomind_assets.export.lerobot.modality import modality
from robomind_assets.export.lerobot.statistics import Statistics
from robomind_assets.files import drafting, write_text

STATE, ACTION = "observation.state", "action"
CHUNK_FILES = 1000
# LeRobot 0.4 compares times in float32, which is too coarse from 1,000 s on.
_VIDEO_SECONDS = 500
_VIDEO_FRAMES = 15_000


class Written(NamedTuple):
    """An episode whose frames are in their files."""

    episode_index: int
    pack: int
    """The number of its files."""
    first_row: int
    first_in_pack: int
    length: int
    tasks: list[str]
    statistics: dict[str, Statistics]


class Layout(Protocol):
    def pack_frames(self, fps: int) -> int:
        """The most that episodes which share their files may have together."""

    def data_path(self, pack: int) -> str: ...

    def video_path(self, pack: int, key: str) -> str: ...

    def info(self, packs: int, cameras: int) -> dict[str, Any]: ...

    def write_meta(
        self, meta: Path, info: Mapping[str, Any], tasks: Sequence[str], episodes: Iterable[Written]
    ) -> None:
        """All but `info.json` and `stats.json`."""


def _video_keys(info: Mapping[str, Any]) -> list[str]:
    return [key for key, feature in info["features"].items() if feature["dtype"] == "video"]


class Version3:
    _DATA = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    _VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"

    def pack_frames(self, fps: int) -> int:
        return min(_VIDEO_SECONDS * fps, _VIDEO_FRAMES)

    def data_path(self, pack: int) -> str:
        return self._DATA.format(**self._place(pack))

    def video_path(self, pack: int, key: str) -> str:
        return self._VIDEO.format(video_key=key, **self._place(pack))

    def _place(self, pack: int, prefix: str = "") -> dict[str, int]:
        chunk, file = divmod(pack, CHUNK_FILES)
        return {f"{prefix}chunk_index": chunk, f"{prefix}file_index": file}

    def info(self, packs: int, cameras: int) -> dict[str, Any]:
        return {
            "codebase_version": "v3.0",
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "data_path": self._DATA,
            "video_path": self._VIDEO,
        }

    def write_meta(
        self, meta: Path, info: Mapping[str, Any], tasks: Sequence[str], episodes: Iterable[Written]
    ) -> None:
        numbered = pa.table({"task_index": range(len(tasks)), "task": tasks})
        # A sample's `task` is pandas' index. Without this it would silently be a number.
        text = {"name": "task", "pandas_type": "unicode", "numpy_type": "object"}
        as_index = {"index_columns": ["task"], "columns": [text]}
        with drafting(meta / "tasks.parquet") as draft:
            pq.write_table(
                numbered.replace_schema_metadata({"pandas": json.dumps(as_index)}), draft
            )

        rows = (self._row(episode, info) for episode in episodes)
        batches = map(pa.Table.from_pylist, iter(lambda: list(islice(rows, 256)), []))
        first = next(batches)
        with (
            drafting(meta / "episodes/chunk-000/file-000.parquet") as draft,
            pq.ParquetWriter(draft, first.schema) as writer,
        ):
            for batch in chain([first], batches):
                writer.write_table(batch)

    def _row(self, episode: Written, info: Mapping[str, Any]) -> dict[str, Any]:
        row = {
            "episode_index": episode.episode_index,
            "tasks": episode.tasks,
            "length": episode.length,
            **self._place(episode.pack, "data/"),
            "dataset_from_index": episode.first_row,
            "dataset_to_index": episode.first_row + episode.length,
        }
        first, stop = episode.first_in_pack, episode.first_in_pack + episode.length
        for key in _video_keys(info):
            row |= self._place(episode.pack, f"videos/{key}/")
            row[f"videos/{key}/from_timestamp"] = first / info["fps"]
            row[f"videos/{key}/to_timestamp"] = stop / info["fps"]
        for key, statistics in episode.statistics.items():
            row |= {f"stats/{key}/{name}": value for name, value in statistics.items()}
        return row | self._place(0, "meta/episodes/")


class Version21:
    _DATA = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    _VIDEO = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"

    def pack_frames(self, fps: int) -> int:
        return 0

    def data_path(self, pack: int) -> str:
        return self._DATA.format(episode_chunk=pack // CHUNK_FILES, episode_index=pack)

    def video_path(self, pack: int, key: str) -> str:
        chunk = pack // CHUNK_FILES
        return self._VIDEO.format(episode_chunk=chunk, episode_index=pack, video_key=key)

    def info(self, packs: int, cameras: int) -> dict[str, Any]:
        return {
            "codebase_version": "v2.1",
            "total_videos": packs * cameras,
            "total_chunks": -(-packs // CHUNK_FILES),
            "data_path": self._DATA,
            "video_path": self._VIDEO,
        }

    def write_meta(
        self, meta: Path, info: Mapping[str, Any], tasks: Sequence[str], episodes: Iterable[Written]
    ) -> None:
        listed = []

        def statistics() -> Iterator[dict[str, Any]]:
            for one in episodes:
                listed.append(
                    {"episode_index": one.episode_index, "tasks": one.tasks, "length": one.length}
                )
                yield {"episode_index": one.episode_index, "stats": one.statistics}

        _write_lines(meta / "episodes_stats.jsonl", statistics())
        _write_lines(meta / "episodes.jsonl", listed)
        numbered = ({"task_index": index, "task": task} for index, task in enumerate(tasks))
        _write_lines(meta / "tasks.jsonl", numbered)
        state, action = (info["features"][key]["names"] for key in (STATE, ACTION))
        described = modality(state, action, _video_keys(info))
        write_text(meta / "modality.json", json.dumps(described, indent=2))


def _write_lines(path: Path, records: Iterable[Mapping[str, Any]]) -> None:
    with drafting(path) as draft, draft.open("w") as file:
        file.writelines(f"{json.dumps(record)}\n" for record in records)


LAYOUTS: dict[str, Layout] = {"lerobot-v3": Version3(), "lerobot-v2.1": Version21()}
