"""A training run's output folder."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from robomind_assets.errors import SettingError
from robomind_assets.training.loss_plot import plot_losses

_STATE = "training_state.pt"
PROVENANCE = "robomind.json"


def load_state(folder: Path, resume: bool) -> dict[str, Any] | None:
    """The state to resume from, or None for a new run."""
    if not resume:
        if folder.exists() and any(folder.iterdir()):
            raise SettingError(f"{folder} is not empty. Add --resume, or choose another --output.")
        return None
    if not (folder / _STATE).exists():
        raise SettingError(f"{folder} has no run to resume. Start one without --resume.")
    return torch.load(folder / _STATE, map_location="cpu", weights_only=True)


def save_checkpoint(
    folder: Path, state: dict[str, Any], save_policy: Callable[[Path], None]
) -> None:
    """Each file is replaced whole, and resuming needs only one, so a kill loses no earlier save."""
    unfinished = folder / ".unfinished"
    unfinished.mkdir(parents=True, exist_ok=True)
    save_policy(unfinished)
    torch.save(state, unfinished / _STATE)
    (unfinished / PROVENANCE).write_text(json.dumps(state["provenance"], indent=2))
    (unfinished / "losses.json").write_text(json.dumps(state["losses"]))
    plot_losses(state["losses"]).save(unfinished / "loss.png")
    for file in sorted(unfinished.iterdir(), key=lambda file: file.name != _STATE):
        file.replace(folder / file.name)
    shutil.rmtree(unfinished)
