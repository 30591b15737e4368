"""What a version holds, in counts."""

from collections import Counter

import numpy as np

from robomind_assets.contract.paths import OUTCOME_NAMES
from robomind_assets.contract.tables import quality_name
from robomind_assets.lake.version import Version


def count_episodes(version: Version) -> dict[str, dict[str, int]]:
    """Episodes by split, task, outcome and quality."""
    facets = {
        "split": [episode.split for episode in version.episodes],
        "task": [episode.task or "unknown" for episode in version.episodes],
        "outcome": [OUTCOME_NAMES[episode.success] for episode in version.episodes],
        "quality": [quality_name(episode.quality_status) for episode in version.episodes],
    }
    return {facet: dict(Counter(values).most_common()) for facet, values in facets.items()}


def count_frames(version: Version) -> dict[str, int]:
    """Frames by quality."""
    counts: Counter[str] = Counter()
    for rows in version.scan_frames(["quality_status"]):
        for code, count in zip(*np.unique(rows[0].to_numpy(), return_counts=True), strict=True):
            counts[quality_name(code)] += int(count)
    return dict(counts.most_common())
