"""Z-scores from a version's ACT statistics."""

from dataclasses import dataclass
from typing import Any

import torch

from robomind_assets.lake.publish.statistics import compute_statistics
from robomind_assets.lake.version import Version


@dataclass(frozen=True)
class Normalization:
    mean: torch.Tensor
    std: torch.Tensor
    """Already raised to the floor."""

    def normalize(self, values: torch.Tensor) -> torch.Tensor:
        return (values - self.mean.to(values.device)) / self.std.to(values.device)

    def denormalize(self, values: torch.Tensor) -> torch.Tensor:
        """Back to source units."""
        return values * self.std.to(values.device) + self.mean.to(values.device)


def read_normalizations(version: Version) -> tuple[Normalization, Normalization]:
    """For the state and for the action."""
    act = version.stats["act"]
    # pypaimon's importer publishes no state moments.
    tables = version.tables["episode"], version.tables["frame"]
    state = act.get("state") or compute_statistics(version.robot, *tables)["act"]["state"]

    def floored(moments: dict[str, Any]) -> Normalization:
        std = [max(value, act["std_floor"]) for value in moments["std"]]
        return Normalization(*torch.tensor([moments["mean"], std], dtype=torch.float32))

    return floored(state), floored(act)
