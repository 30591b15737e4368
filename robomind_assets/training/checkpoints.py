"""A training run's output folder."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from robomind_assets.contract.field_maps import DEFAULT
from robomind_assets.errors import SettingError
from robomind_assets.training.plots import plot_losses

_STATE = "training_state.pt"
PROVENANCE = "robomind.json"
_UNFINISHED, _FINISHED = ".unfinished", ".finished"


def load_state(folder: Path, resume: bool) -> dict[str, Any] | None:
    """The state to resume from, or None for a new run."""
    _move_into_place(folder)
    if (folder / _STATE).exists():
        if not resume:
            raise SettingError(f"{folder} holds a run. Add --resume, or choose another --output.")
        return torch.load(folder / _STATE, map_location="cpu", weights_only=True)
    if folder.exists() and any(path.name != _UNFINISHED for path in folder.iterdir()):
        raise SettingError(f"{folder} is not empty, and holds no run. Choose another --output.")
    if resume:
        raise SettingError(f"{folder} has no run to resume. Start one without --resume.")
    return None


def read_provenance(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / PROVENANCE).read_text())
    except (OSError, ValueError) as error:
        raise SettingError(
            f"{folder} has no readable {PROVENANCE}. Give a folder that `robomind train` wrote."
        ) from error


def robot_of(provenance: dict[str, Any]) -> str:
    """Checkpoints from before there was a choice name none."""
    return provenance.get("robot", DEFAULT)


def save_checkpoint(
    folder: Path, state: dict[str, Any], save_policy: Callable[[Path], None]
) -> None:
    """One rename makes it count. After a kill, the next start has all of this save or the last."""
    unfinished = folder / _UNFINISHED
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    save_policy(unfinished)
    torch.save(state, unfinished / _STATE)
    (unfinished / PROVENANCE).write_text(json.dumps(state["provenance"], indent=2))
    (unfinished / "losses.json").write_text(json.dumps(state["losses"]))
    plot_losses(state["losses"], unfinished / "loss.png")
    unfinished.rename(folder / _FINISHED)
    _move_into_place(folder)


def _move_into_place(folder: Path) -> None:
    if (finished := folder / _FINISHED).is_dir():
        for file in sorted(finished.iterdir()):
            file.replace(folder / file.name)
        finished.rmdir()
