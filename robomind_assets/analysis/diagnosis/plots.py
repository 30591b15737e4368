"""The report's pictures, as SVG. The browser draws their text, so any script shows."""

import base64
import io
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from robomind_assets.analysis.batch import EpisodeArrays
from robomind_assets.analysis.diagnosis.coverage import BINS, Coverage
from robomind_assets.analysis.diagnosis.labels import labelled_frames
from robomind_assets.analysis.diagnosis.layout import Layout
from robomind_assets.analysis.diagnosis.track import Range, Track, as_ranges
from robomind_assets.contract.vectors import Array
from robomind_assets.errors import printable

_BLUE, _ORANGE, _RED, _GREY = "#1f6ac4", "#e67e22", "#c0392b", "#5b6470"
_WIDTH = 3.7
_LEAST_HEIGHT = 0.2


class Picture(NamedTuple):
    address: str
    caption: str


class Plotter:
    """Draws plot after plot on the same axes, since making axes is half of the work."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._figure = Figure((_WIDTH, 1.6))
        self._axes = axes = self._figure.add_axes((0.165, 0.25, 0.8, 0.68))
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)

    def joint(
        self, episode: EpisodeArrays, rows: Sequence[int], frames: Sequence[Range]
    ) -> Picture:
        """The first of `rows`, or else the joint that moves most, in the action and the state."""
        layout, track = self._layout, Track.of(episode, self._layout)
        values, joints = np.where(np.isfinite(track.values), track.values, np.nan), layout.kinds[0]
        travel = np.nansum(np.abs(np.diff(values[joints])), axis=1)
        row = rows[0] if len(rows) else joints[travel.argmax()]
        for at in sorted({row, layout.partners[row]}):
            self._line(track.frames, values[at], _BLUE if at < layout.action_width else _ORANGE)
        # Stretched to fill the plot, a joint's noise or creep would look like motion.
        (low, high), least = self._axes.get_ylim(), _LEAST_HEIGHT * layout.usual_span[row]
        if high - low < least:
            self._axes.set_ylim((low + high - least) / 2, (low + high + least) / 2)
        return Picture(self._over_frames(episode, frames, "source units"), layout.names[row])

    def clock(self, episode: EpisodeArrays, frames: Sequence[Range]) -> Picture:
        assert episode.timestamps is not None
        times = np.where(np.isfinite(episode.timestamps), episode.timestamps, np.nan)
        steps = np.diff(times) / np.diff(episode.frame_indices).clip(1)
        self._line(episode.frame_indices[1:], steps, _GREY)
        return Picture(self._over_frames(episode, frames, "seconds"), "Time since the last frame")

    def histogram(self, title: str, values: Array) -> Picture:
        counts, edges = np.histogram(values, BINS)
        # At least a sliver for any count, since the rare ones are what is being looked for.
        heights = np.where(counts, np.maximum(counts, 0.02 * counts.max()), 0)
        self._axes.stairs(heights, edges, fill=True, color=_BLUE)
        return Picture(self._finish(title, "episodes", counted="y"), title)

    def _line(self, frames: Array, values: Array, colour: str) -> None:
        gaps = np.flatnonzero(np.diff(frames) > 1) + 1  # No line crosses deleted frames.
        x, y = (np.insert(axis.astype(float), gaps, np.nan) for axis in (frames, values))
        self._axes.plot(x, y, color=colour, linewidth=1.1)

    def _over_frames(self, episode: EpisodeArrays, marked: Sequence[Range], unit: str) -> str:
        axes, frames = self._axes, episode.frame_indices
        for ranges, colour in (
            (as_ranges(frames[labelled_frames(episode)]), _GREY),
            (marked, _RED),
        ):
            shade = PolyCollection(
                [[(start, 0), (start, 1), (stop, 1), (stop, 0)] for start, stop in ranges],
                transform=axes.get_xaxis_transform(),
                facecolor=(colour, 0.15),
                edgecolor=(colour, 0.4),
            )
            axes.add_collection(shade, autolim=False)
        axes.set_xlim(frames.min(initial=0), frames.max(initial=0) + 1)
        return self._finish("frame", unit, counted="x")

    def _finish(self, across: str, up: str, counted: str) -> str:
        axes = self._axes
        for name, axis, label in (("x", axes.xaxis, across), ("y", axes.yaxis, up)):
            ticks = 5 if name == "x" else 3
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5], integer=name == counted))
            axis.set_major_formatter("{x:g}")  # There is no room for a multiplier.
            axis.set_label_text(label, fontsize=8)
        axes.xaxis.set_label_coords(0.5, -0.22)
        axes.yaxis.set_label_coords(-0.16, 0.5)
        address = _address(self._figure)
        for artist in (*axes.lines, *axes.collections, *axes.patches):
            artist.remove()
        axes.relim()
        axes.autoscale()
        return address


def plot_coverage(coverage: Coverage, names: Sequence[str]) -> Picture:
    figure = Figure((_WIDTH, 0.7 + 0.17 * len(names)), layout="constrained")
    axes = figure.add_subplot()
    shares = coverage.histograms / coverage.histograms.max(axis=1, keepdims=True)
    box = (0, 100, len(names) - 0.5, -0.5)
    axes.imshow(np.sqrt(shares), "Blues", vmin=0, aspect="auto", interpolation="none", extent=box)
    axes.set_yticks(range(len(names)), [printable(n)[-28:] for n in names], parse_math=False)
    axes.set_xlabel("% of the way from min to max", fontsize=8)
    axes.tick_params(labelsize=8)
    return Picture(_address(figure), "Darker is more frames")


def _address(figure: Figure) -> str:
    svg = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
