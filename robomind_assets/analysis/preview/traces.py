"""A plot of each joint over the frames, with flagged frames shaded and the steps above."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import style as matplotlib_style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import RcStyleType
from PIL import Image

from robomind_assets.analysis.preview import style
from robomind_assets.analysis.preview.excerpt import Excerpt
from robomind_assets.contract.robot import Robot
from robomind_assets.contract.vectors import Array

_DPI, _MOST_ROWS = 100, 9
_LEFT, _RIGHT, _TOP, _BOTTOM, _BETWEEN, _STEPS = 128, 20, 26, 40, 6, 20
"""In pixels."""
_LEAST_SPAN = 0.05  # So that the noise of an idle joint is drawn flat.
_DOTS_UP_TO = 60
_LOOK: RcStyleType = {
    "font.size": 9,
    "text.color": style.INK,
    "text.parse_math": False,
    "axes.edgecolor": "#b8bec7",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "x",
    "axes.axisbelow": True,
    "grid.color": style.RULE,
    "xtick.color": style.FAINT,
    "xtick.labelcolor": style.INK,
    "ytick.color": style.FAINT,
    "ytick.labelsize": 7.5,
    "ytick.major.size": 2,
    "ytick.major.pad": 2,
}


class Column(NamedTuple):
    """Where a column of plots has its frames, in pixels of the image."""

    left: int
    top: int
    right: int
    bottom: int


class Traces(NamedTuple):
    image: Image.Image
    columns: list[Column]


def draw_traces(excerpt: Excerpt, width: int, row_height: int) -> Traces:
    joints = _joints(excerpt)
    across = -(-len(joints) // _MOST_ROWS)
    down = -(-len(joints) // across)
    top = _TOP + _STEPS * bool(excerpt.steps)
    height, column_width = top + down * row_height + _BOTTOM, width // across
    plot_width, names, columns = column_width - _LEFT - _RIGHT, list(joints), []
    shaded = _shaded(excerpt, plot_width)

    def add_axes(left: int, top: int, plot_height: int) -> Axes:
        bottom = 1 - (top + plot_height) / height
        axes = figure.add_axes((left / width, bottom, plot_width / width, plot_height / height))
        axes.set_xlim(excerpt.frames.start - 0.5, excerpt.frames.stop - 0.5)
        return axes

    # From the defaults, since a user's matplotlibrc could ask for LaTeX or a black page.
    with matplotlib_style.context(_LOOK, after_reset=True):
        figure = Figure((width / _DPI, height / _DPI), _DPI)
        for column in range(across):
            left, own = column * column_width + _LEFT, names[column * down :][:down]
            if excerpt.steps:
                _draw_steps(add_axes(left, _TOP, _STEPS - 2), excerpt, plot_width)
            for row, name in enumerate(own):
                axes = add_axes(left, top + row * row_height, row_height - _BETWEEN)
                _draw_backdrop(axes, excerpt, shaded)
                _draw_joint(axes, name, excerpt.frames, joints[name])
                _draw_frame_axis(axes, plot_width, is_labelled=name == own[-1])
            bottom = top + len(own) * row_height - _BETWEEN
            columns.append(Column(left, _TOP, left + plot_width, bottom))
        _draw_legend(figure, excerpt.episode.robot, list(shaded))
        (canvas := FigureCanvasAgg(figure)).draw()  # type: ignore[no-untyped-call]
    pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    return Traces(Image.fromarray(pixels).convert("RGB"), columns)


def _joints(excerpt: Excerpt) -> dict[str, dict[str, Array]]:
    """Name -> colour -> values. An action and a state share a plot if they share a name."""
    episode, robot = excerpt.episode, excerpt.episode.robot
    joints: dict[str, dict[str, Array]] = {}
    for colour, names, values in (
        (style.ACTION, robot.action_names, episode.actions),
        (style.STATE, robot.state_names, episode.observations["state"]),
    ):
        finite = excerpt.per_frame(np.where(np.isfinite(values), values, np.nan), np.nan)
        for name, trace in zip(names, finite.T, strict=True):
            joints.setdefault(name, {})[colour] = trace
    return joints


def _draw_joint(axes: Axes, name: str, frames: range, traces: dict[str, Array]) -> None:
    for colour, trace in traces.items():
        is_there = np.pad(~np.isnan(trace), 1)
        # A line needs two points, so a value between gaps gets a dot.
        is_alone = ~is_there[:-2] & ~is_there[2:]
        dots = np.flatnonzero(is_there[1:-1] & (is_alone | (len(frames) <= _DOTS_UP_TO)))
        thickness = 1.9 if colour == style.ACTION else 1.1  # Both show where they agree.
        axes.plot(frames, trace, ".-", color=colour, lw=thickness, ms=3 * thickness, markevery=dots)
    values = np.concatenate(list(traces.values()))
    if len(values := values[~np.isnan(values)]):
        middle = (values.min() + values.max()) / 2
        reach = 0.6 * max(np.ptp(values), _LEAST_SPAN, abs(middle) * 1e-3)
        axes.set_ylim(middle - reach, middle + reach)
    axes.yaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
    label = textwrap.fill(name.replace("_", " "), 13, max_lines=3, placeholder="…")
    axes.annotate(
        label, (0, 0.5), (6 - _LEFT, 0), "axes fraction", "offset pixels", va="center", fontsize=8.5
    )


def _draw_frame_axis(axes: Axes, width: int, is_labelled: bool) -> None:
    def ticks(pixels_apart: int) -> MaxNLocator:
        return MaxNLocator(width // pixels_apart, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)

    axes.xaxis.set_major_locator(ticks(42))
    axes.tick_params("x", bottom=is_labelled, labelbottom=is_labelled)
    if is_labelled:
        axes.xaxis.set_minor_locator(ticks(8))
        axes.set_xlabel("frame", labelpad=1, color=style.FAINT)


def _shaded(excerpt: Excerpt, width: int) -> dict[int, list[tuple[float, float]]]:
    """Status -> starts and lengths. Ranges less than a pixel apart are drawn as one."""
    pixel, shaded = len(excerpt.frames) / width, dict[int, list[tuple[float, float]]]()
    for start, stop, status, _ in filter(lambda label: label.status, excerpt.labels):
        bars, left = shaded.setdefault(status, []), start - 0.5
        if bars and left - sum(bars[-1]) < pixel:
            left, _ = bars.pop()
        bars.append((left, stop - 0.5 - left))
    return dict(sorted(shaded.items()))


def _draw_backdrop(
    axes: Axes, excerpt: Excerpt, shaded: dict[int, list[tuple[float, float]]]
) -> None:
    upright = axes.get_xaxis_transform()
    for status, bars in shaded.items():
        # The edge keeps one frame among thousands visible.
        axes.broken_barh(bars, (0, 1), color=style.shade(status), lw=1.2, transform=upright)
    edges = sorted({at - 0.5 for step in excerpt.steps.values() for at in (step.start, step.stop)})
    axes.vlines(edges, 0, 1, style.STEP_EDGE, "dashed", lw=0.8, transform=upright, zorder=1.8)


def _draw_steps(axes: Axes, excerpt: Excerpt, width: int) -> None:
    axes.set_axis_off()
    axes.set_ylim(0, 1)
    axes.annotate("step", (0, 0.5), (6 - _LEFT, 0), "axes fraction", "offset pixels", va="center")
    for number, step in excerpt.steps.items():
        shown = excerpt.overlap(step.start, step.stop)
        axes.axvspan(shown.start - 0.5, shown.stop - 0.5, color=style.STEPS[number % 2], lw=0)
        if width * len(shown) / len(excerpt.frames) > 8 * len(str(number)):
            axes.text((shown.start + shown[-1]) / 2, 0.45, str(number), ha="center", va="center")


def _draw_legend(figure: Figure, robot: Robot, statuses: Sequence[int]) -> None:
    def arms(columns: Sequence[str]) -> str:
        return ", ".join(dict.fromkeys(robot.datasets[c].partition("/")[0] for c in columns))

    handles = [
        Line2D([], [], color=style.ACTION, label=f"action ({arms(robot.action_columns)})"),
        Line2D([], [], color=style.STATE, label=f"state ({arms(robot.state_columns)})"),
        *(Patch(color=style.shade(s), label=style.status_text(s)) for s in statuses),
    ]
    figure.legend(
        handles=handles, loc="upper right", ncols=len(handles), frameon=False, borderaxespad=0
    )
