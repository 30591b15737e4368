"""What the UI shows for the statistics and for a published version."""

import base64
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import dagster as dg

from robomind_assets.analysis.preview.glimpse import glimpse
from robomind_assets.analysis.summary import count_episodes, count_frames
from robomind_assets.contract.robot import Robot
from robomind_assets.errors import name_some
from robomind_assets.lake.history import normalization_shift
from robomind_assets.lake.version import Version
from robomind_assets.lake.write.ledger import Ledger
from robomind_assets.pipeline.mistakes import in_ui_terms

_LISTED = 25
_TASKS_LISTED = 200


def statistics_card(
    robot: Robot, stats: dict[str, Any], previous: Version | None
) -> dict[str, Any]:
    act = stats["act"]
    columns: dict[str, Any] = {
        name: stats[name] for name in ("min", "q01", "q99", "max") if name in stats
    }
    columns |= {"ACT mean": act["mean"], "ACT std": act["std"]}
    card: dict[str, Any] = {"train_frames": stats["count"], "act_frames": act["count"]}
    if previous:
        shift = normalization_shift(stats, previous.stats)
        columns["mean moved (std)"] = shift
        columns["std moved"] = [
            a - b for a, b in zip(act["std"], previous.stats["act"]["std"], strict=True)
        ]
        card |= {"largest_mean_shift": max(map(abs, shift)), "compared_with": previous.tag}
    rows = (
        (joint, *(f"{values[at]:.4f}" for values in columns.values()))
        for at, joint in enumerate(robot.action_names)
    )
    return card | {"joints": dg.MetadataValue.md(markdown_table(["joint", *columns], rows))}


def dataset_card(version: Version, ledger: Ledger) -> dict[str, Any]:
    episodes, frames = count_episodes(version), count_frames(version)
    rejected = ledger.listed("rejected")
    picture = io.BytesIO()
    glimpse(version).save(picture, "JPEG", quality=80)
    encoded = base64.b64encode(picture.getvalue()).decode()
    facets = {f"episode {by}": counts for by, counts in episodes.items()} | {
        "frame quality": frames
    }
    sections = [
        f"## {_as_text(version.tag)}",
        f"{version.info['total_episodes']:,} episodes and {version.info['total_frames']:,} frames, "
        f"in {_as_text(version.tables['info'].store.location)}",
        f"![Sample frames](data:image/jpeg;base64,{encoded})",
        markdown_table(["by", "count"], ((by, _listed(counts)) for by, counts in facets.items())),
        markdown_table(
            ["rejected file", "reason"], ((r.source_key, in_ui_terms(r.reason)) for r in rejected)
        ),
    ]
    return {
        "card": dg.MetadataValue.md("\n\n".join(filter(None, sections))),
        "episodes": version.info["total_episodes"],
        "frames": version.info["total_frames"],
        "flagged_episodes": len(version.episodes) - episodes["quality"].get("valid", 0),
        "flagged_frames": sum(frames.values()) - frames.get("valid", 0),
        "rejected_files": len(rejected),
        "duplicate_files": len(ledger.listed("duplicate")),
    }


def _listed(counts: dict[str, int]) -> str:
    return name_some([f"{name} ({count:,})" for name, count in counts.items()], _TASKS_LISTED)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [" | ".join(map(_as_text, row)) for row in rows]
    if not lines:
        return ""
    more = [f"\nand {len(lines) - _LISTED:,} more"] if len(lines) > _LISTED else []
    head = [" | ".join(header), " | ".join("---" for _ in header)]
    return "\n".join([*(f"| {line} |" for line in head + lines[:_LISTED]), *more])


def _as_text(value: object) -> str:
    """Markdown shows any ASCII punctuation literally after a backslash."""
    text = " ".join(str(value).split()).encode(errors="replace").decode()
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
