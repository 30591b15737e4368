"""GR00T's `modality.json`: its names for the parts of each array."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

_SIDE = re.compile("(?<![a-z])(left|right)(?![a-z])")
_HAND = re.compile("hand|finger|thumb")


def modality(state: Sequence[str], action: Sequence[str], videos: Sequence[str]) -> dict[str, Any]:
    return {
        "state": parts_of(state),
        "action": parts_of(action),
        "video": {key.rpartition(".")[2]: {"original_key": key} for key in videos},
        "annotation": {"human.task_description": {"original_key": "task_index"}},
    }


def parts_of(joints: Sequence[str]) -> dict[str, dict[str, int]]:
    """A part is one range, so one that comes again gets a number."""
    found, start, seen = {}, 0, Counter[str]()
    for part, own in groupby(map(str.lower, joints), _part_of):
        seen[part] += 1
        name = part if seen[part] == 1 else f"{part}_{seen[part]}"
        found[name] = {"start": start, "end": (start := start + len(list(own)))}
    return found


def _part_of(joint: str) -> str:
    part = "gripper" if "gripper" in joint else "hand" if _HAND.search(joint) else "arm"
    if side := _SIDE.search(joint):
        return f"{side[0]}_{part}"
    return "single_arm" if part == "arm" else part
