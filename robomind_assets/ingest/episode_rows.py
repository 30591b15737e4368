"""A file's row in the episode table."""

import json
from pathlib import Path
from typing import Any

from robomind_assets.contract.paths import PathLabels
from robomind_assets.contract.tables import Quality
from robomind_assets.ingest.tasks import Inspection
from robomind_assets.lake.write.ledger import EpisodeRecord, Shapes
from robomind_assets.source.instructions import Instructions


def episode_row(
    record: EpisodeRecord,
    found: Inspection,
    labels: PathLabels,
    group_shapes: Shapes,
    instructions: Instructions | None,
) -> dict[str, Any]:
    instruction = found.instruction
    if not (instruction or "").strip() and instructions and labels.task:
        instruction = instructions.for_task(labels.task) or instruction
    doubts = _doubts(found, group_shapes)
    metadata = {
        "source": {"uri": Path(record.path).as_uri()},
        "source_key": record.source_key,
        "instruction_embedding": None if found.embedding is None else found.embedding.tolist(),
        "hdf5": found.flags,
        "task": labels.task,
    }
    occasional = {"quality_reason": "; ".join(doubts), "array_shapes": found.array_shapes}
    return {
        "episode_index": record.index,
        "frame_count": record.frame_count,
        "dataset_from_index": record.first_index,
        "dataset_to_index": record.first_index + record.frame_count,
        "split": labels.split,
        "success": labels.success,
        "quality_status": Quality.REVIEW if doubts else Quality.VALID,
        "instruction": instruction,
        "source_episode_key": record.key,
        "metadata": json.dumps(metadata | {k: v for k, v in occasional.items() if v}),
    }


def _doubts(found: Inspection, group_shapes: Shapes) -> list[str]:
    doubts = ["both arms are stuck for the whole episode"] if found.is_stuck else []
    for column, shape in found.shapes.items():
        usual = group_shapes.get(column)
        if shape is None:
            doubts.append(f"{column} has no whole image")
        elif usual and shape[:2] != usual[:2]:
            doubts.append(
                f"{column} has the image size {shape[1]}x{shape[0]}, "
                f"unlike the group's {usual[1]}x{usual[0]}"
            )
    return doubts
