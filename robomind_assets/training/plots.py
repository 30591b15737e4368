"""Pictures of a run's losses, and of a policy's actions over the recorded ones."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robomind_assets.contract.vectors import Array
from robomind_assets.errors import SettingError, printable
from robomind_assets.training.replay import Replay

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GREY, _BLUE, _ORANGE = "#9aa5b1", "#1f6ac4", "#e67e22"
_CURVES = {
    "train": {"label": "train loss (L1 + KL)", "color": _GREY},
    "train_l1": {"label": "train L1", "color": _BLUE},
    "eval_l1": {"label": "eval L1", "color": _ORANGE},
}
_POINTS = 400
_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise SettingError(f"Cannot draw to {path}. End its name with {', '.join(_SUFFIXES)}.")


@contextmanager
def _figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """Without pyplot, which would keep the figure and look for a display."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    yield figure
    path.parent.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings():
        # A name may be in any script. What the font lacks is drawn as a box.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(path, dpi=100)


def plot_losses(losses: dict[str, list[tuple[int, float]]], path: Path) -> None:
    """`losses` has each curve's (step, loss) points."""
    with _figure(path, 9, 4.8) as figure:
        axes = figure.add_subplot(xlabel="step", yscale="log")
        for name, points in losses.items():
            if points:
                (line,) = axes.plot(*_thinned(points).T, marker="o", markevery=[-1])
                line.set(**_CURVES[name])
        axes.set_xlim(left=0)
        axes.locator_params("x", integer=True)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False)


def _thinned(points: list[tuple[int, float]]) -> Array:
    parts = np.array_split(np.array(points), min(len(points), _POINTS))
    return np.array([part.mean(axis=0) for part in parts]).clip(1e-9)


def plot_replay(replay: Replay, joint_names: Sequence[str], path: Path) -> None:
    """A panel for each joint, in two columns, which gives each arm its own."""
    rows = -(-len(joint_names) // 2)
    gaps = np.flatnonzero(np.diff(replay.frames) > 1) + 1
    frames, recorded, predicted = (
        np.insert(values.astype(float), gaps, np.nan, axis=0)  # No line crosses flagged frames.
        for values in (replay.frames, replay.recorded, replay.predicted)
    )
    with _figure(path, 12, 1.5 * rows + 1) as figure:
        panels = figure.subplots(rows, 2, sharex=True, squeeze=False).T.flat
        for joint, (error, holding) in enumerate(replay.errors().T):
            axes = panels[joint]
            axes.plot(frames, recorded[:, joint], color=_GREY, linewidth=3, label="recorded")
            axes.plot(frames, predicted[:, joint], color=_BLUE, linewidth=1.2, label="predicted")
            axes.ticklabel_format(axis="y", useOffset=False)
            title = f"{joint_names[joint]}: error {error:.3g}, holding still {holding:.3g}"
            axes.set_title(title, loc="left", fontsize=10, parse_math=False)
        if len(joint_names) % 2:
            panels[-1].set_axis_off()
        figure.suptitle(f"Episode {printable(replay.key)}", parse_math=False)
        figure.supxlabel("frame", fontsize=10)
        figure.supylabel("source units", fontsize=10)
        figure.legend(handles=panels[0].lines, loc="outside lower right", ncols=2, frameon=False)
