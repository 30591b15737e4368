"""What a LeRobot dataset's metadata counts, against what its files hold."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.errors import name_some

_SPLIT_NAMES = {"val": "eval", "validation": "eval"}
_EPISODES = re.compile(r"([0-9]{1,9}):([0-9]{1,9})")


def positive(info: Mapping[str, Any], name: str) -> float:
    """0 unless info.json has a usable number there."""
    value = info.get(name)
    return value if isinstance(value, int | float) and 0 < value < 2**63 else 0


def declared_splits(info: Mapping[str, Any]) -> dict[range, str]:
    splits = info.get("splits")
    return {
        range(int(ends[1]), int(ends[2])): _SPLIT_NAMES.get(name) or name
        for name, text in (splits.items() if isinstance(splits, dict) else ())
        if (ends := _EPISODES.fullmatch(str(text)))
    }


def shortfalls(
    folder: Path, info: Mapping[str, Any], episodes: Sequence[EpisodeArrays]
) -> Iterator[str]:
    held = {episode.episode_index: len(episode.actions) for episode in episodes}
    counts = {"episodes": len(held), "frames": sum(held.values())}
    if (folder / "videos").is_dir():  # People leave all of them out on purpose.
        counts["videos"] = sum(1 for _ in (folder / "videos").rglob("*.mp4"))
    lacking = [
        f"{count:,} of the {total:,.0f} {name}"
        for name, count in counts.items()
        if count < (total := positive(info, f"total_{name}"))
    ]
    if not lacking:
        return
    reason = f"it holds only {' and '.join(lacking)} that meta/info.json counts"
    if len(held) < (total := int(positive(info, "total_episodes"))):
        gaps = [(a + 1, b - 1) for a, b in pairwise([-1, *held, total]) if b - a > 1]
        reason += "; missing episodes: "
        reason += name_some([str(a) if a == b else f"{a} to {b}" for a, b in gaps], 10)
    if short := [
        str(at) for at, length in _lengths(folder).items() if held.get(at, length) < length
    ]:
        reason += f"; episodes cut short: {name_some(short, 10)}"
    yield reason


def _lengths(folder: Path) -> dict[int, int]:
    """They only add detail, so a list that is missing or damaged too is passed over."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (lines := folder / "meta/episodes.jsonl").exists():
            rows = list(map(json.loads, filter(bytes.strip, lines.read_bytes().splitlines())))
        else:
            tables = sorted(folder.glob("meta/episodes/*/*.parquet"))
            columns = ["episode_index", "length"]
            rows = [row for t in tables for row in pq.ParquetFile(t).read(columns).to_pylist()]
        return {int(row["episode_index"]): int(row["length"]) for row in rows}
    return {}
