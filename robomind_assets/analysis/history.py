"""The versions of a warehouse, and what changed from one to the next."""

from collections.abc import Iterator
from typing import Any

from robomind_assets.analysis.summary import normalization_shift
from robomind_assets.lake.group import TableGroup
from robomind_assets.lake.table import Block
from robomind_assets.lake.version import Version, list_versions

_COMPARED = ("episode_index", "quality_status", "split", "success")


def version_history(group: TableGroup) -> Iterator[dict[str, Any]]:
    """Oldest first."""
    group.require()  # An error, not an empty list, if this is no warehouse.
    previous: Version | None = None
    before: dict[Block, set[tuple[Any, ...]]] = {}
    for version in reversed(list(list_versions(group))):
        # Versions share most of their blocks, and only the others can differ.
        table = version.tables["episode"]
        now = {}
        for block in table.blocks:
            known = before.get(block)
            columns = () if known else table.read_block(block, _COMPARED).to_pydict().values()
            now[block] = known or set(zip(*columns, strict=True))
        came = set().union(*(now[key] for key in now.keys() - before.keys()))
        went = set().union(*(before[key] for key in before.keys() - now.keys()))
        came_indices, went_indices = (
            {row[0] for row in rows} for rows in (came - went, went - came)
        )
        shift = normalization_shift(version.stats, previous.stats) if previous else [0.0]
        act_frames = version.stats["act"]["count"]
        yield {
            "tag": version.tag,
            "published_at": version.tables["info"].committed_at.isoformat(timespec="seconds"),
            "episodes": version.info["total_episodes"],
            "frames": version.info["total_frames"],
            "act_frames": act_frames,
            "changes": {
                "episodes_added": len(came_indices - went_indices),
                "episodes_removed": len(went_indices - came_indices),
                "episodes_relabelled": len(came_indices & went_indices),
                "act_frames": act_frames - (previous.stats["act"]["count"] if previous else 0),
                "largest_mean_shift": round(max(map(abs, shift)), 12),
            },
        }
        previous, before = version, now


def describe_changes(changes: dict[str, Any]) -> str:
    phrases = {
        "episodes_added": "{:+,} episodes",
        "episodes_removed": "{:,} removed",
        "episodes_relabelled": "{:,} relabelled",
        "act_frames": "{:+,} ACT frames",
        "largest_mean_shift": "means moved up to {:.2g} std",
    }
    return (
        ", ".join(phrases[name].format(value) for name, value in changes.items() if value) or "none"
    )
